#!/usr/bin/env python3
"""Hold the meanings of Thumb's opcodes against QEMU's Cortex-M55.

Each line of meanings.txt runs on random registers, flags and memory. pipeproof must then prove it
equal to a function that only loads what QEMU left.
"""

import argparse
import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import verdicts

HEADER = ".syntax unified\n.thumb\n"
# These words of the stack are memory for a line to work on, and r7 points to their middle.
WORDS = 32
RESULTS = [f"r{n}" for n in (*range(7), 12)] + [f"s{n}" for n in range(32)]
EDGES = [0, 1, 31, 32, 0x7FFF, 0x8000, 0xFFFF0000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x80FF7F01]

START = """
.word 0x20010000, start
.thumb_func
start: ldr r0, =0xe000ed88; mov r1, #0xf00000; str r1, [r0]; b.w run; .ltorg
"""
FINISH = """
    adr r1, opening; movs r0, #1; bkpt 0xab
    ldr r2, =0x20020000; sub r3, r11, r2; push {r0, r2, r3}; mov r1, sp; movs r0, #5; bkpt 0xab
    ldr r1, =0x20026; movs r0, #0x18; bkpt 0xab
.p2align 2
opening: .word name, 5, 3
name: .asciz "out"
.ltorg
"""


def load(register: str, value: int) -> str:
    through = "r8" if register[0] == "s" else register
    move = f"vmov {register}, r8\n" if through != register else ""
    return f"movw {through}, #{value & 0xFFFF}; movt {through}, #{value >> 16}\n{move}"


def experiment(rng: random.Random, line: str) -> str:
    """The line amid code that sets all its inputs, and folds its flags and stores into r9 and r10."""

    def draw() -> int:
        return rng.choice(EDGES) if rng.random() < 0.3 else rng.getrandbits(32)

    text = f"sub sp, #{4 * WORDS}\n"
    text += "".join(f"{load('r8', draw())}str r8, [sp, #{4 * n}]\n" for n in range(WORDS))
    text += "".join(load(register, draw()) for register in RESULTS)
    text += f"uadd8 r8, r0, r1; cmp r2, r3; add r7, sp, #{2 * WORDS}\n{line}\n"
    text += "mov r9, #0; mov r8, #-1; sel r9, r8, r9; and r9, r9, #0x01010101\n"
    for bit, condition in enumerate(("mi", "eq", "cs", "vs"), 1):
        text += f"it {condition}; orr{condition} r9, r9, #{1 << bit}\n"
    text += "mov r8, sp; sub r10, r7, r8\n"
    text += "".join(f"ldr r8, [sp, #{4 * n}]; eor r10, r8, r10, ror #5\n" for n in range(WORDS))
    return text + f"add sp, #{4 * WORDS}; mov r7, #0; mov r8, #0\n"


def emulate(folder: Path, bodies: list[str], registers: list[str]) -> list[tuple[int, ...]]:
    """What each body leaves in the registers."""
    stores = [
        f"vstm r11!, {{{it}}}" if it[0] == "s" else f"str {it}, [r11], #4" for it in registers
    ]
    calls = "".join(f"{body}{'; '.join(stores)}\nb 9f; .ltorg; 9:\n" for body in bodies)
    source = f"{HEADER}{START}run: {load('r11', 0x20020000)}{calls}{FINISH}"
    (folder / "run.s").write_text(source)
    for command in (
        "llvm-mc-22 -triple=thumbv8.1m.main -mcpu=cortex-m55 -filetype=obj run.s -o run.o",
        "ld.lld-22 --omagic --image-base=0 -Ttext=0 -e 0 run.o -o run",
        "qemu-system-arm -M mps3-an547 -nographic -monitor none -serial none -semihosting -kernel run",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, timeout=120)
    return list(struct.iter_unpack(f"<{len(registers)}I", (folder / "out").read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True)
    parser.add_argument("--repeats", type=int, default=2, help="how often each line runs")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, registers = random.Random(args.seed), [*RESULTS, "r9", "r10"]
    lines = Path(__file__).with_name("meanings.txt").read_text().splitlines()
    lines = [line for line in lines if line and not line.startswith("#")]
    failures = 0
    for _ in range(args.repeats):
        bodies = [experiment(rng, line) for line in lines]
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            results = emulate(folder, bodies, registers)
            loads = ["".join(map(load, registers, values)) for values in results]
            ending = "mov r7, #0; mov r8, #0\n"
            for side, texts in (("before", bodies), ("after", [it + ending for it in loads])):
                functions = [
                    f".global f{n}\nf{n}: push {{r11, lr}}\n{text}pop {{r11, pc}}\n.ltorg\n"
                    for n, text in enumerate(texts)
                ]
                contract = f"// pipeproof: returns {', '.join(registers)}\n"
                (folder / f"{side}.s").write_text(contract + HEADER + "".join(functions))
            found = verdicts(args.bin, folder / "before.s", folder / "after.s", 60)
        for number, line in enumerate(lines):
            if (result := found[f"f{number}"])["verdict"] != "proved":
                difference = result.get("witness", {}).get("difference", {})
                print(f"{line}: {result.get('reason')} {difference.get('description', '')}")
                failures += 1
    print(f"{args.repeats * len(lines) - failures} runs agree, and {failures} do not")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
