"""Proves that a function means the same before and after software pipelining, or refutes it."""

import json
import os
from collections.abc import Iterable, Mapping

from . import _solver as _solver  # It has to be loaded before the native module.

# isort: split
from . import _native, _result
from ._result import Difference, Fault, Loop, Result, Results, Verdict, Witness

__all__ = ["Difference", "Fault", "Loop", "Result", "Results", "Verdict", "Witness", "check"]
__version__ = _native.version

_Path = str | os.PathLike[str]
_Words = str | Iterable[str]


def check(
    before: str | os.PathLike[str],
    after: str | os.PathLike[str],
    *,
    format: str | None = None,
    function: _Words = (),
    noalias: _Words = (),
    returns: _Words | None = None,
    assume: _Words = (),
    include_dirs: _Path | Iterable[_Path] = (),
    defines: _Words | Mapping[str, object] = (),
    target: str | None = None,
    llvm_mc: _Path | None = None,
    assume_pure: _Words = (),
    vector_bits: int | None = None,
    timeout: float = 60,
    jobs: int | None = None,
    prove_unchanged: bool = False,
    no_shortcuts: bool = False,
    certify: bool = False,
    report: _Path | None = None,
    emit_smt: _Path | None = None,
    certificates: _Path | None = None,
) -> Results:
    """Checks each function of `before` against `after`, as `pipeproof check` does.

    A `Path` is a file, and a `str` is what a file would hold. `format` is the extension that text would
    have, such as "mir" or "S", where it does not show. The other keywords are the program's flags, with
    `include_dirs` for -I and `defines` for -D.

    Input that cannot be read gives a verdict of "error". ValueError is raised for a wrong option, and
    if there is no function to check. Other threads run meanwhile, and Ctrl-C stops it.
    """
    for side in (before, after):
        if isinstance(side, str) and "\n" not in side and os.path.isfile(side):
            raise ValueError(f"a str is taken for text: to check the file, pass Path({side!r})")
    if isinstance(defines, Mapping):
        defines = [name if value is None else f"{name}={value}" for name, value in defines.items()]
    options = {
        "format": format,
        "function": function,
        "noalias": noalias,
        "returns": returns,
        "assume": assume,
        "include_dirs": include_dirs,
        "defines": defines,
        "target": target,
        "llvm_mc": llvm_mc,
        "assume_pure": assume_pure,
        "vector_bits": vector_bits,
        "timeout": timeout,
        "jobs": jobs,
        "prove_unchanged": prove_unchanged,
        "no_shortcuts": no_shortcuts,
        "certify": certify,
        "report": report,
        "emit_smt": emit_smt,
        "certificates": certificates,
    }
    answer = _native.check(before, after, json.dumps(options, default=_plain, allow_nan=False))
    return Results(map(_result.read, json.loads(answer)))


def _plain(value: os.PathLike[str] | Iterable[object]) -> str | list[object]:
    return os.fspath(value) if isinstance(value, os.PathLike) else list(value)
