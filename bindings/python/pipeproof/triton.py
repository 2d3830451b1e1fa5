"""Checks Triton's pipeliner on a kernel, with no GPU. It needs the extra `pipeproof[triton]`."""

import dataclasses
import importlib
import linecache
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import check as check_files
from ._result import Result, Results

__all__ = ["check"]

# The environment and standard error belong to the whole process.
_compiling = threading.Lock()


def check(
    kernel: Any,
    signature: Mapping[str, str | int | float | bool],
    *,
    target: str = "sm80",
    num_stages: int = 3,
    num_warps: int = 4,
    dump: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Results:
    """Compiles `kernel`, which has `@triton.jit`, and checks the IR after the pipeliner against that before.

    `signature` gives each parameter's type, such as "*fp16" or "i32", or its value if it is a constexpr.
    ":16" after a type says that the argument is a multiple of 16, as pointers are unless they have ":1".
    `target` is "sm80", "sm90", "gfx942", "gfx950" or the like. The log of the passes is kept at `dump`, if
    that is given. Other keywords, such as `noalias` and `assume`, are those of `pipeproof.check`.

    Each result's JSON has "python": the file and line of its fault, its notes, or its loops.
    """
    compile_kernel = _compiler(
        kernel, signature, target, {"num_stages": num_stages, "num_warps": num_warps}
    )
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, f"{kernel.__name__}.log") if dump is None else Path(dump)
        with _dumping(log):
            compile_kernel()
        lines = log.read_text(errors="replace").split("\n")
        return Results(_located(result, lines) for result in check_files(log, log, **options))


def _compiler(
    kernel: Any, signature: Mapping[str, object], name: str, options: dict[str, int]
) -> Callable[[], None]:
    """What runs Triton's stages as far as its GPU IR. They bypass its cache, which would skip the passes."""
    compiler = importlib.import_module("triton.compiler")
    ir = importlib.import_module("triton._C.libtriton").ir
    source, target = _source(compiler, kernel, signature), _target(name)
    backend = compiler.make_backend(target)
    parsed, context = backend.parse_options(options), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Callable[[Any, dict[str, Any]], Any]] = {}
    backend.add_stages(stages, parsed, source.language)
    metadata = {"target": target, **vars(parsed)}
    generated = source.make_ir(
        target,
        parsed,
        backend.get_codegen_implementation(parsed),
        backend.get_module_map(),
        context,
    )
    generated.context = context
    module = stages["ttir"](generated, metadata)
    return lambda: stages["ttgir"](module, metadata)


def _target(name: str) -> Any:
    make = importlib.import_module("triton.backends.compiler").GPUTarget
    if found := re.fullmatch(r"sm_?(\d+)", name):
        return make("cuda", int(found[1]), 32)
    if re.fullmatch(r"gfx[0-9a-f]+", name):
        return make("hip", name, 64 if name.startswith("gfx9") else 32)
    raise ValueError(f"{name!r} is no target: give one such as 'sm80' or 'gfx942'")


def _source(compiler: Any, kernel: Any, signature: Mapping[str, object]) -> Any:
    if not hasattr(kernel, "params"):
        raise TypeError(
            "the kernel must have @triton.jit outermost: for an autotuned one, pass kernel.fn"
        )
    if set(signature) != set(kernel.arg_names):
        raise ValueError(f"the signature must give exactly these: {', '.join(kernel.arg_names)}")
    types, constants, attributes = {}, {}, {}
    for position, param in enumerate(kernel.params):
        given = signature[param.name]
        if param.is_constexpr or not isinstance(given, str):
            types[param.name], constants[param.name] = "constexpr", given
            continue
        types[param.name], _, multiple = given.partition(":")
        divisor = int(multiple or (16 if given.startswith("*") else 1))
        if divisor > 1:
            attributes[(position,)] = [["tt.divisibility", divisor]]
    return compiler.ASTSource(kernel, types, constants, attributes)


@contextmanager
def _dumping(log: Path) -> Iterator[None]:
    """Has Triton print the IR before each pass, and sends that to `log`."""
    with _compiling, log.open("wb") as file:
        saved = {
            name: os.environ.pop(name, None) for name in ("MLIR_ENABLE_DUMP", "MLIR_DUMP_PATH")
        }
        os.environ["MLIR_ENABLE_DUMP"] = "1"
        sys.stderr.flush()
        stderr = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            del os.environ["MLIR_ENABLE_DUMP"]
            os.environ.update({name: value for name, value in saved.items() if value is not None})


def _python_place(lines: list[str], line: int) -> tuple[str, int] | None:
    """Where the operation on a line of the log comes from. Of a call, that is the outermost caller."""
    text = lines[line - 1]
    if text.endswith("{") or "scf.for" in text:
        # An operation with a region has its location after that.
        closer = re.compile(rf" {{{len(text) - len(text.lstrip())}}}\}}.*loc\(")
        text = next(filter(closer.match, lines[line:]), "")
    is_header = [it.startswith("// -----//") for it in lines]
    start = max(at for at in range(line) if is_header[at])
    end = next((at for at in range(line, len(lines)) if is_header[at]), len(lines))
    aliases = dict(it.split(" = ", 1) for it in lines[start:end] if it.startswith("#loc"))
    text = text.rpartition(" loc(")[2]
    while (names := re.findall(r"#loc\d*", text)) and names[-1] in aliases:
        text = aliases.pop(names[-1])
    found = re.search(r'"([^"]+)":(\d+)', text)
    return (found[1], int(found[2])) if found else None


def _located(result: Result, lines: list[str]) -> Result:
    fault = result.json.get("fault") or {}
    marks = [(it.get("line"), it["label"]) for it in (fault, *fault.get("notes", ())) if it]
    marks += [(result.json.get("line"), result.reason)]
    marks += [(loop.line, f"{loop.stages} stages") for loop in result.loops]
    places = [
        (place, label) for line, label in marks if line and (place := _python_place(lines, line))
    ]
    quoted = (
        f"\n{file}:{line}: {label}\n    {linecache.getline(file, line).strip()}"
        for (file, line), label in places
    )
    python = [{"file": file, "line": line, "label": label} for (file, line), label in places]
    diagnostic = result.diagnostic.rstrip("\n") + "".join(quoted)
    return dataclasses.replace(
        result, diagnostic=diagnostic, json={**result.json, "python": python}
    )
