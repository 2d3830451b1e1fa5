#!/usr/bin/env python3
"""Edits the AFTER of pairs at random. No mutant that pipeproof passes may differ under mlir-runner."""

import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from runner import Tools, options, passes, tools

ALTERNATIVES = [
    ["addi", "subi", "muli", "xori", "maxsi", "minsi", "divsi", "remui"],
    ["slt", "sle", "sgt", "sge", "ult", "eq", "ne"],
]
VALUE = r"%[\w-]+(?:#\d+)?"


def mutant(text: str, rng: random.Random) -> str:
    """Changes a number, an operation or an operand, or moves, repeats or drops a line."""
    rows = text.splitlines(keepends=True)
    at = rng.randrange(2, len(rows) - 3)
    if rng.random() < 0.25:
        rows[at : at + 2] = rng.choice(
            ([rows[at + 1], rows[at]], [rows[at + 1]], [rows[at], *rows[at : at + 2]])
        )
        return "".join(rows)
    edits = [
        (it, str(int(it[0]) + rng.choice((-1, 1, 2))))
        for it in re.finditer(r"(?<=constant )-?\d+", rows[at])
    ]
    for words in ALTERNATIVES:
        edits += [
            (it, rng.choice(words)) for it in re.finditer(rf"\b({'|'.join(words)})\b", rows[at])
        ]
    earlier = re.findall(VALUE, "".join(rows[:at]))
    edits += [
        (it, rng.choice(earlier[-12:]))
        for it in re.finditer(rf"(?<!^){VALUE}(?![\w:#]| =)", rows[at])
    ]
    if edits:
        match, new = rng.choice(edits)
        rows[at] = rows[at][: match.start()] + new + rows[at][match.end() :]
    return "".join(rows)


def valid(tool: Tools, texts: list[str]) -> list[str]:
    """Those that pass MLIR's verifier."""
    command = [str(tool.llvm / "bin/mlir-opt"), "--mlir-disable-threading", "--split-input-file"]
    done = subprocess.run(
        command, input="// -----\n".join(texts), capture_output=True, text=True, check=False
    )
    return [
        text
        for text, output in zip(texts, done.stdout.split("// -----\n"), strict=True)
        if output.strip()
    ]


def main() -> int:
    parser = options(__doc__)
    parser.add_argument(
        "folder", type=Path, help="of pairs with the signature that runner.py gives"
    )
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tool, rng = tools(arguments), random.Random(arguments.seed)
    paths = sorted(arguments.folder.glob("*.before.mlir"))
    originals = [
        (it.read_text(), Path(str(it).replace(".before.", ".after.")).read_text()) for it in paths
    ]
    befores: dict[str, str] = {}
    while len(befores) < arguments.count:
        drawn = {
            mutant(after, rng): (before, after)
            for before, after in rng.choices(originals, k=arguments.count)
        }
        befores |= {
            text: drawn[text][0] for text in valid(tool, list(drawn)) if text != drawn[text][1]
        }
    pairs = [(before, after) for after, before in befores.items()][: arguments.count]
    results = tool.check(pairs)
    passed = [pair for pair, result in zip(pairs, results, strict=True) if passes(result)]
    wrong = [pair for pair, differs in zip(passed, tool.differ(passed), strict=True) if differs]
    for before, after in wrong:
        print(f"this passes, and runs differently:\n{before}{after}")
    tally = Counter(result["verdict"] for result in results)
    print(f"{dict(tally)}; {len(wrong)} of the {len(passed)} that pass differ")
    return bool(wrong) or tally["error"] > 0


if __name__ == "__main__":
    sys.exit(main())
