"""Random loops with legal schedules, for mlir-opt's -test-scf-pipelining."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner import PARAMETERS, lines

CONTRACT = "// pipeproof: noalias %a, %b, %c\n" + lines(
    f"// pipeproof: assume %{name} >= {least}\n// pipeproof: assume %{name} <= 2147483647"
    for name, least in (("lb", 0), ("n", 0), ("s", 1))
)
ARITHMETIC = ("addi", "subi", "muli", "xori", "andi", "maxsi")

# An operand is the number of an earlier step, or this for the value that the loop carries.
CARRIED = -1


@dataclass(frozen=True)
class Step:
    kind: str
    operands: tuple[int, ...]
    stage: int
    array: str = ""

    def text(self, names: list[str]) -> str:
        first = names[0] if names else ""
        return {
            "load": f"memref.load %{self.array}[%i] SCHEDULE : memref<?xi32>",
            "store": f"memref.store {first}, %{self.array}[%i] SCHEDULE : memref<?xi32>",
            "index": "arith.index_cast %i SCHEDULE : index to i32",
        }.get(self.kind, f"arith.{self.kind} {', '.join(names)} SCHEDULE : i32")


@dataclass(frozen=True)
class Loop:
    steps: tuple[Step, ...]
    # The step whose value is carried into the next iteration, and returned.
    yielded: int | None
    bounds: tuple[str, str, str]
    is_peeled: bool
    is_late_first: bool

    def rank(self, at: int) -> tuple[int, int]:
        return (-self.steps[at].stage if self.is_late_first else 0, at)

    def is_legal(self) -> bool:
        """Whether each value is made before it is used. Only %c[i] is both read and written."""

        def precedes(first: int, second: int, distance: int = 0) -> bool:
            made = (self.steps[first].stage - distance, self.rank(first))
            return made < (self.steps[second].stage, self.rank(second))

        used = {self.yielded, *(it for step in self.steps for it in step.operands)}
        for at, step in enumerate(self.steps):
            # The test pass corrupts its heap if a step is folded away or dead.
            if len(set(step.operands)) < len(step.operands) or (
                step.kind != "store" and at not in used
            ):
                return False
            earlier = [
                it for it in range(at) if step.array and self.steps[it].array == step.array != "a"
            ]
            if not all(precedes(it, at) for it in (*step.operands, *earlier) if it != CARRIED):
                return False
            if CARRIED in step.operands and (
                self.yielded is None or not precedes(self.yielded, at, 1)
            ):
                return False
        return any(step.stage for step in self.steps)

    def text(self) -> str:
        order = sorted(range(len(self.steps)), key=self.rank)
        bounds = [f"%{it}" if it.isalpha() else f"%c{it}" for it in self.bounds]
        body = [
            f"  %c{it} = arith.constant {it} : index"
            for it in sorted(set(self.bounds))
            if it.isdigit()
        ]
        header = "scf.for %i = {} to {} step {}".format(*bounds)
        body += ["  %z = arith.constant 7 : i32"]
        body += [
            f"  {header} {{"
            if self.yielded is None
            else f"  %r = {header} iter_args(%t = %z) -> i32 {{"
        ]
        for at, step in enumerate(self.steps):
            schedule = f"{{__test_pipelining_stage__ = {step.stage}, __test_pipelining_op_order__ = {order.index(at)}}}"
            text = step.text(["%t" if it == CARRIED else f"%v{it}" for it in step.operands])
            body.append(
                ("    " if step.kind == "store" else f"    %v{at} = ")
                + text.replace("SCHEDULE", schedule)
            )
        body += [] if self.yielded is None else [f"    scf.yield %v{self.yielded} : i32"]
        body += [
            "  } {__test_pipelining_loop__}",
            f"  return {'%z' if self.yielded is None else '%r'} : i32",
        ]
        return CONTRACT + lines([f"func.func @f({PARAMETERS}) -> i32 {{", *body, "}"])

    def flag(self) -> str:
        return "--test-scf-pipelining" + ("" if self.is_peeled else "=no-epilogue-peeling")

    def without(self, gone: int) -> "Loop | None":
        """The loop without a step, whose uses take its first operand."""
        substitute = self.steps[gone].operands[:1]
        if not substitute and any(
            gone in it for it in (*(step.operands for step in self.steps), (self.yielded,))
        ):
            return None

        def moved(it: int) -> int:
            return substitute[0] if it == gone else it - (it > gone)

        kept = (step for at, step in enumerate(self.steps) if at != gone)
        steps = tuple(replace(step, operands=tuple(map(moved, step.operands))) for step in kept)
        yielded = None if self.yielded is None else moved(self.yielded)
        return None if yielded == CARRIED else replace(self, steps=steps, yielded=yielded)

    def smaller(self) -> Iterator["Loop"]:
        """Legal loops that are a little simpler."""
        found = [self.without(at) for at in reversed(range(len(self.steps)))]
        for least in sorted({step.stage for step in self.steps} - {0}):
            found.append(
                replace(
                    self,
                    steps=tuple(
                        replace(it, stage=it.stage - (it.stage >= least)) for it in self.steps
                    ),
                )
            )
        for at, plain in enumerate(("0", "n", "1")):
            bounds = [*self.bounds[:at], plain, *self.bounds[at + 1 :]]
            found.append(replace(self, bounds=(bounds[0], bounds[1], bounds[2])))
        return (it for it in found if it and it != self and it.is_legal())


def draw(seed: int) -> Loop:
    rng = random.Random(seed)
    while True:
        carries, steps = rng.random() < 0.6, [Step("load", (), 0, "a")]
        for _ in range(rng.randint(2, 7)):
            values = [at for at, step in enumerate(steps) if step.kind != "store"][-3:] + [
                CARRIED
            ] * carries
            kind = rng.choice(("load", "index", "store", "store", *ARITHMETIC))
            operands = tuple(
                rng.choices(values, k={"load": 0, "index": 0, "store": 1}.get(kind, 2))
            )
            ready = max((steps[it].stage for it in operands if it != CARRIED), default=0)
            array = {"load": rng.choice("ac"), "store": rng.choice("bc")}.get(kind, "")
            steps.append(Step(kind, operands, min(4, ready + rng.choice((0, 0, 1, 1, 2))), array))
        last = max(at for at, step in enumerate(steps) if step.kind != "store")
        bounds = (
            rng.choice(("0", "0", "2", "lb")),
            rng.choice(("n", "n", "n", str(rng.randint(3, 14)))),
            rng.choice("1123s"),
        )
        loop = Loop(
            tuple(steps), last if carries else None, bounds, rng.random() < 0.5, rng.random() < 0.5
        )
        if loop.is_legal() and (carries or any(step.kind == "store" for step in steps)):
            return loop
