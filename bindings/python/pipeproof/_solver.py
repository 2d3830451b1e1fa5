"""Loads Z3 from the `z3-solver` wheel, so that the native module finds it wherever that lies."""

import ctypes
import importlib.metadata
from pathlib import Path

FOLDER = Path(str(importlib.metadata.distribution("z3-solver").locate_file("z3/lib")))

ctypes.CDLL(str(FOLDER / "libz3.so"))
