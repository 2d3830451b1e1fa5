#!/usr/bin/env python3
"""Have GCC pipeline random loops, and hold each of pipeproof's verdicts against QEMU."""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import Program, verdicts

FLAGS = "-S -O2 -fmodulo-sched -fmodulo-sched-allow-regmoves -fno-tree-vectorize -fwrapv"
FLAGS += " -fno-tree-loop-distribute-patterns -fno-ipa-icf -fno-strict-aliasing"
TYPES = ["unsigned char", "short", "int", "unsigned", "long", "unsigned long", "float", "double"]
LOOPS = [
    "for (long i = 0; i < n; i++)",
    "for (long i = 0; i < n; i++)",
    "for (int i = 0; i < (int)n; i++)",
    "for (unsigned long i = 0; i != n; i++)",
    "for (long i = n - 1; i >= 0; i--)",
    "for (long i = 0; i < 17; i++)",
    "for (long i = 0; i < n; i += 2)",
]
BATCH = 100


def expression(rng: random.Random, is_float: bool, depth: int) -> str:
    if depth == 0:
        leaves = ["a[i]", "a[i]", "b[i]", "b[i]", "a[i + 1]", "b[2 * i]", "o[i]", "c", "3", "last"]
        return rng.choice(leaves + ([] if is_float else ["i", "a[b[i] & 15]"]))
    left, right = (expression(rng, is_float, rng.randrange(depth)) for _ in range(2))
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} * {})"]
    integer = ["({} ^ {})", "({} & {})", "(({} >> 3) | {})", "({0} < {1} ? {0} : {1})"]
    return rng.choice(forms + (["({} / {})"] if is_float else integer)).format(left, right)


def function(rng: random.Random, name: str) -> tuple[str, str]:
    """A function in C, and its contract."""
    kind, restrict = rng.choice(TYPES), rng.choice(["restrict", "restrict", ""])
    values = [expression(rng, kind in ("float", "double"), rng.randint(2, 4)) for _ in range(2)]
    bodies = ["o[i] = {};", "o[i] = {};", "sum += {};", "o[i] = {}; last = a[i];"]
    bodies += ["o[i] = {}; sum += {};", "o[2 * i] = {}; o[2 * i + 1] = {};", "o[i + 2] = {};"]
    pointers = ", ".join(f"{kind} *{restrict} {pointer}" for pointer in "oab")
    text = f"""long {name}({pointers}, long n, long k) {{
        {kind} c = k, sum = 0, last = 1;
        {rng.choice(LOOPS)} {{ {rng.choice(bodies).format(*values)} }}
        union {{ {kind} value; long bits; }} result = {{.bits = 0}};
        result.value = sum + last;
        return result.bits;
    }}\n"""
    return text, "// pipeproof: returns x0\n" + (
        "// pipeproof: noalias x0, x1, x2\n" if restrict else ""
    )


def compile_pair(folder: Path, functions: dict[str, tuple[str, str]]) -> list[str]:
    """Writes before.s and after.s, and gives the functions whose loop GCC says it has pipelined."""
    (folder / "loops.c").write_text("".join(text for text, _ in functions.values()))
    for side, flag in (("before", "-fdisable-rtl-sms"), ("after", "-fdump-rtl-sms=sms.txt")):
        command = ["aarch64-linux-gnu-gcc", *FLAGS.split(), flag, "loops.c", "-o", f"{side}.s"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    before = (folder / "before.s").read_text()
    labelled = re.sub(r"^(f\d+):\n", lambda it: it[0] + functions[it[1]][1], before, flags=re.M)
    (folder / "before.s").write_text(labelled)
    dumps = (folder / "sms.txt").read_text().split(";; Function ")
    return [dump.split()[0] for dump in dumps if "SMS succeeded" in dump]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True)
    parser.add_argument("--count", type=int, default=300, help="how many pipelined loops")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--decided", type=float, default=0.98, help="least share that is decided")
    args = parser.parse_args()
    rng, total = random.Random(args.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        while total.total() < args.count:
            functions = {f"f{i}": function(rng, f"f{i}") for i in range(BATCH)}
            names = compile_pair(folder, functions)[: args.count - total.total()]
            if not names:
                continue
            names = compile_pair(folder, {name: functions[name] for name in names})
            sides = folder / "before.s", folder / "after.s"
            found = verdicts(args.bin, *sides, args.timeout)
            programs = [Program(side, names) for side in sides]
            for name in names:
                (text, contract), verdict = functions[name], found[name]["verdict"]
                before, after = (program.run(name, contract) for program in programs)
                agrees = (before == after) == (verdict != "refuted") and "status" not in before
                outcome = verdict if agrees or verdict == "unknown" else "contradicted"
                total[outcome] += 1
                if outcome not in ("proved", "unchanged"):
                    print(f"{outcome}: {found[name].get('reason', verdict)}\n{text}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in total.most_common()))
    undecided = total["unknown"] + total["error"]
    sys.exit(bool(total["contradicted"]) or undecided > (1 - args.decided) * total.total())


if __name__ == "__main__":
    main()
