#!/usr/bin/env python3
"""Edit the text of right pairs at random, and run under QEMU each mutant that pipeproof passes.

A pair's function is `f`, of three pointers, a count and a number; on Thumb, of two pointers, a number
and a count. QEMU cannot run Helium as a process, so those pairs are left out, as are those with data.
"""

import argparse
import difflib
import itertools
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness import Program, assemble, is_thumb, llvm_mc, verdicts

Lines = list[str]

LEFT_OUT = re.compile(r"\ble lr\b|\.data|\bbl\b|\bbr\b")
DROPPED = re.compile(r"\s*\.(cfi|file|ident|section|text|size|arch|cpu)")
REGISTER = re.compile(r"\b([xwvqdsr])(\d+)\b")
NUMBER = re.compile(r"(?<=[# ])-?\d+\b")
SIBLINGS = [
    "add sub adds subs eor orr and mul",
    "ldr str ldrb ldrh ldrsh strb strh ldur",
    "bne beq ble bgt blt bge bhi b",
    "b.ne b.eq b.gt b.hi",
    "cbz cbnz",
    "mov mvn neg movs",
    "fadd fsub fmul fmadd fmsub madd msub mla mls",
    "trn1 trn2 zip1 zip2 uzp1 uzp2",
    "uadd16 usub16 sadd16 ssub16 uadd8 sel",
    "push pop stp ldp cmp cmn",
]
INSERTED = {
    False: ["nop", ".p2align 4", ".inst 0x91000400", ".word 0xd503201f", ".balign 16, 0"]
    + ["cmp x5, #3", "mov x19, x1", "movi v9.2d, #0", "str xzr, [sp, #-16]", "sub sp, sp, #16"]
    + ["msr nzcv, xzr", "msr fpcr, x4", "mov x30, x0", "ldr x9, =7", "prfm pldl1keep, [x1]", "ret"],
    True: ["nop", ".p2align 3", ".inst.n 0x3001", ".short 0x3001", "it eq; moveq r5, r6", "bx lr"]
    + ["cmp r5, #3", "movs r4, r4", "vmov s16, r0", "str r0, [sp, #-4]", "sub sp, #8", "push {r0}"]
    + ["uadd8 r12, r2, r2", "msr APSR_nzcvq, r2", "mov lr, r0", "ldr r12, =0x12345"],
}
BATCH = 100


def mutate(rng: random.Random, original: Lines, thumb: bool) -> Lines:
    lines = original.copy()
    body = range(lines.index("f:") + 1, len(lines))
    at, other = rng.choice(body), rng.choice(body)
    registers = REGISTER.findall("\n".join(lines))

    def replace(pattern: re.Pattern[str], new: Callable[[re.Match[str]], str]) -> None:
        if matches := list(pattern.finditer(lines[at])):
            match = rng.choice(matches)
            lines[at] = lines[at][: match.start()] + new(match) + lines[at][match.end() :]

    def sibling(match: re.Match[str]) -> str:
        families = [family.split() for family in SIBLINGS if match[0] in family.split()]
        return rng.choice(families[0]) if families else match[0]

    match rng.randrange(11):
        case 0:
            del lines[at]
        case 1:
            lines.insert(other, lines[at])
        case 2:
            lines.insert(other, lines.pop(at))
        case 3 | 4:
            lines.insert(min(at + rng.randint(1, 2), len(lines) - 1), lines.pop(at))
        case 5:
            replace(REGISTER, lambda it: it[1] + rng.choice(registers)[1])
        # llvm-mc 22 never finishes with a list such as {s4-r11}.
        case 6 if "{" not in lines[at]:
            replace(REGISTER, lambda it: rng.choice("xwdsq") + it[2])
        case 7 if "align" not in lines[at]:
            replace(NUMBER, lambda it: str(int(it[0]) + rng.choice([-16, -4, -1, 1, 4, 16])))
        case 8:
            replace(re.compile(r"^[\w.]+"), sibling)
        case 9:
            lines.insert(at, rng.choice(INSERTED[thumb]))
        case _:
            (letter, old), new = rng.choice(registers), rng.randrange(13 if thumb else 31)
            bank = next(it for it in ("xw", "r", "vqds") if letter in it)
            start = rng.choice([body.start, at])
            pattern = re.compile(rf"\b([{bank}]){old}\b")
            lines[start:] = [pattern.sub(rf"\g<1>{new}", line) for line in lines[start:]]
    return lines


def read(path: Path) -> Lines:
    lines = (re.sub(r"//.*|@ .*", "", line).strip() for line in path.read_text().splitlines())
    return [line for line in lines if line and not DROPPED.match(line)]


def isolated(lines: Lines, number: int, labels: set[str]) -> Lines:
    """The function with labels and macros of its own, in a section of its own."""
    pattern = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, labels))})(?![\w.])")
    renamed = [pattern.sub(rf"\1_{number}", line) for line in lines]
    marks = [f".type f_{number}, %function", ".p2align 2"]
    return [f'.section .text.{number}, "ax"', *marks, *renamed, ".ltorg"]


def write(path: Path, header: str, functions: dict[int, Lines], labels: set[str]) -> list[int]:
    """Gives the function that each line belongs to."""
    parts = [(n, line) for n, lines in functions.items() for line in isolated(lines, n, labels)]
    path.write_text(header + "".join(f"{line}\n" for _, line in parts))
    return [-1] * header.count("\n") + [number for number, _ in parts]


def audit(
    args: argparse.Namespace, rng: random.Random, pair: Path, count: int, folder: Path
) -> Counter[str]:
    after_path = pair.with_name(pair.name.replace(".before.", ".after."))
    before, after, thumb = read(pair), read(after_path), is_thumb(pair.read_text())
    contract = "".join(re.findall(r"^(?://|@) pipeproof:.*\n", pair.read_text(), re.M))
    labels = set(re.findall(r"^([A-Za-z_.][\w.]*):", "\n".join(before + after), re.M))
    mutants: dict[int, Lines] = {}
    for number in range(4 * count):
        mutant = mutate(rng, after, thumb)
        if mutant != after and mutant not in mutants.values() and is_whole(mutant, after, labels):
            mutants[number] = mutant
    sides = folder / "before.s", folder / "after.s"
    for tool in (assemble, llvm_mc):
        while True:
            owners = write(sides[1], "", mutants, labels)
            errors = tool(sides[1], folder / "scratch.o").stderr
            wrong = {owners[int(n) - 1] for n in re.findall(r"s:(\d+):(?:\d+:)? [Ee]rror", errors)}
            if not wrong:
                break
            mutants = {n: lines for n, lines in mutants.items() if n not in wrong}
    mutants = dict(list(mutants.items())[:count])
    write(sides[0], contract, dict.fromkeys(mutants, before), labels)
    write(sides[1], "", mutants, labels)
    names = [f"f_{number}" for number in mutants]
    found = verdicts(args.bin, *sides, args.timeout)
    programs = [Program(side, names) for side in sides]
    expected, total = programs[0].run(names[0], contract), Counter[str]()
    if "status" in expected:
        raise RuntimeError(f"{pair} does not run: {expected}")
    for name, lines in zip(names, mutants.values(), strict=True):
        outcome = found[name]["verdict"]
        if outcome in ("proved", "unchanged") and programs[1].run(name, contract) != expected:
            outcome = "passed wrongly"
        elif outcome == "refuted" and args.refuted and programs[1].run(name, contract) == expected:
            outcome = "refuted, but ran the same"
        if outcome in args.show or outcome == "passed wrongly":
            changes = [
                it for it in difflib.unified_diff(after, lines, n=1) if it[:2] not in "--++@@"
            ]
            print(f"{outcome}: {after_path}: {found[name].get('reason')}", *changes, sep="\n  ")
        total[outcome] += 1
    return total


def is_whole(mutant: Lines, original: Lines, labels: set[str]) -> bool:
    """A label that is lost would be an error for the linker, and so for the whole batch."""
    return all(mutant.count(f"{it}:") == original.count(f"{it}:") for it in labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="where the pairs are")
    parser.add_argument("--bin", required=True)
    parser.add_argument("--count", type=int, default=5000, help="how many mutants")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=2)
    parser.add_argument("--refuted", action="store_true", help="run the refuted mutants too")
    parser.add_argument("--show", action="append", default=[], help="print those with this outcome")
    args = parser.parse_args()
    rng, total = random.Random(args.seed), Counter[str]()

    def is_usable(pair: Path) -> bool:
        text, after = pair.read_text(), pair.with_name(pair.name.replace(".before.", ".after."))
        if "\nf:" not in text or ".macro" in text or LEFT_OUT.search(text):
            return False
        return bool(verdicts(args.bin, pair, after, 60)["f"]["verdict"] == "proved")

    pairs = [it for folder in args.folders for it in sorted(folder.rglob("*.before.s"))]
    pairs = [pair for pair in pairs if is_usable(pair)]
    share = min(BATCH, -(-args.count // len(pairs)))
    with tempfile.TemporaryDirectory() as temporary:
        for pair in itertools.cycle(pairs):
            if total.total() >= args.count:
                break
            total += audit(args, rng, pair, min(share, args.count - total.total()), Path(temporary))
            print(f"{total.total()} of {args.count}: {dict(total)}", file=sys.stderr, flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in total.most_common()))
    sys.exit(bool(total["passed wrongly"]) or not total["proved"])


if __name__ == "__main__":
    main()
