"""What the audits share: pipeproof's verdicts on a file of functions, and their runs under QEMU."""

import json
import re
import resource
import struct
import subprocess
from pathlib import Path
from typing import Any

DRIVER = Path(__file__).with_name("driver.c")


def is_thumb(text: str) -> bool:
    return ".thumb" in text


def llvm_mc(source: Path, output: Path) -> subprocess.CompletedProcess[str]:
    thumb = ["-triple=thumbv7em", "-mattr=+fp-armv8d16"]
    target = thumb if is_thumb(source.read_text()) else ["-triple=aarch64"]
    command = ["llvm-mc-22", *target, "-filetype=obj", str(source), "-o", str(output)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assemble(source: Path, output: Path) -> subprocess.CompletedProcess[str]:
    """For AArch64 it is GNU's assembler, so that the reader's own is judged too."""
    if is_thumb(source.read_text()):
        return llvm_mc(source, output)
    command = ["aarch64-linux-gnu-as", str(source), "-o", str(output)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def verdicts(program: str, before: Path, after: Path, timeout: float) -> dict[str, Any]:
    """The JSON of each function, by its name."""
    command = [program, "check", "--json", "--jobs=1", f"--timeout={timeout}"]
    done = subprocess.run([*command, before, after], capture_output=True, text=True, check=False)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    if not results or any(result["function"] is None for result in results):
        raise RuntimeError(f"pipeproof cannot read {after}: {done.stdout}{done.stderr}")
    return {result["function"]: result for result in results}


class Program:
    """The functions of one file, linked with the driver."""

    def __init__(self, source: Path, names: list[str]) -> None:
        self.thumb, self.names, self.path = (
            is_thumb(source.read_text()),
            names,
            source.with_suffix(""),
        )
        table, code = source.with_suffix(".table.s"), source.with_suffix(".o")
        entries = "".join(f".dc.a {name}\n" for name in names)
        table.write_text(f".section .rodata\n.p2align 3\n.global table\ntable:\n{entries}")
        assemble(source, code).check_returncode()
        target = ["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m7"]
        target = target if self.thumb else ["--target=aarch64-linux-gnu"]
        driver = source.with_name(f"driver-{self.thumb}.o")
        if not driver.exists():
            flags = ["-O1", "-ffreestanding", "-c", str(DRIVER), "-o", str(driver)]
            subprocess.run(["clang-22", *target, *flags], check=True)
        flags = ["-nostdlib", "-static", "-fuse-ld=lld", "-o", str(self.path)]
        subprocess.run(["clang-22", *target, *flags, driver, table, code], check=True)

    def run(self, name: str, contract: str) -> str:
        """A hash of what the function does on inputs that keep `contract`, or how it failed."""
        least = re.search(r">= (\d+)", contract)
        step = re.search(r"% (\d+) == 0", contract)
        request = struct.pack(
            "<5i",
            self.names.index(name),
            int(least[1]) if least else 0,
            int(step[1]) if step else 1,
            "noalias" not in contract,
            "returns none" not in contract,
        )
        emulator = ["qemu-arm", "-cpu", "max"] if self.thumb else ["qemu-aarch64"]
        done = subprocess.run(
            [*emulator, self.path],
            input=request,
            capture_output=True,
            check=False,
            preexec_fn=limit,
        )
        return done.stdout.hex() if done.returncode == 0 else f"status {done.returncode}"


def limit() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
