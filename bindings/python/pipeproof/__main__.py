"""The `pipeproof` program, which the wheel holds beside the library."""

import os
import signal
import sys
from pathlib import Path

from ._solver import FOLDER


def main() -> None:
    folders = filter(None, [str(FOLDER), os.environ.get("LD_LIBRARY_PATH")])
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(folders)}
    # Python ignores this, and the program's own children would inherit that.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = Path(__file__).parent / "bin" / "pipeproof"
    os.execve(program, ["pipeproof", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
