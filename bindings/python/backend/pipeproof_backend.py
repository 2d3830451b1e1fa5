"""Builds the wheel with maturin, against the Z3 of `z3-solver` and with the program in it.

`pip wheel --config-settings profile=dev` chooses cargo's profile.
"""

import importlib
import importlib.metadata
import json
import os
import shutil
import subprocess
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
CARGO = os.environ.get("CARGO", "cargo")
PROGRAM = PACKAGE / "pipeproof" / "bin" / "pipeproof"


def find_z3() -> None:
    solver = importlib.metadata.distribution("z3-solver")
    os.environ["Z3_NO_PKG_CONFIG"] = "1"
    os.environ["Z3_SYS_Z3_VERSION"] = ".".join(solver.version.split(".")[:3])
    os.environ["Z3_LIBRARY_PATH_OVERRIDE"] = str(solver.locate_file("z3/lib"))


def build_program(profile: str) -> Path:
    # The module's features are asked for too, so that maturin finds the crates already built.
    packages = ["-p", "pipeproof", "-p", "pipeproof-python", "-F", "pipeproof-python/extension"]
    command = [CARGO, "build", "--locked", *packages, "--bin=pipeproof", f"--profile={profile}"]
    done = subprocess.run(
        [*command, "--message-format=json-render-diagnostics"],
        cwd=PACKAGE,
        check=True,
        stdout=subprocess.PIPE,
    )
    messages = (json.loads(line) for line in done.stdout.splitlines())
    return next(Path(it["executable"]) for it in messages if it.get("executable"))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if not shutil.which(CARGO):
        raise SystemExit(
            "building pipeproof needs Rust 1.88 or later, and cargo is not on the path"
        )
    profile = (config_settings or {}).get("profile", "release")
    find_z3()
    PROGRAM.parent.mkdir(exist_ok=True)
    try:
        shutil.copy(build_program(profile), PROGRAM)
        settings = {"maturin.build-args": f"--profile={profile}"}
        maturin = importlib.import_module("maturin")
        return str(maturin.build_wheel(wheel_directory, settings, metadata_directory))
    finally:
        shutil.rmtree(PROGRAM.parent)


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, str] | None = None
) -> str:
    maturin = importlib.import_module("maturin")
    return str(maturin.prepare_metadata_for_build_wheel(metadata_directory))
