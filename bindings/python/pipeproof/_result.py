"""What a check gives, with the names that its JSON has."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

Verdict = Literal["proved", "unchanged", "refuted", "unknown", "error"]


@dataclass(frozen=True)
class Loop:
    """How AFTER runs one loop of BEFORE."""

    header: str
    line: int | None
    kernel: str | None
    stages: int
    unroll: int
    fallback: str | None


@dataclass(frozen=True)
class Difference:
    """Something observable that AFTER does otherwise than BEFORE."""

    kind: str
    description: str
    expected: str | None
    actual: str | None


@dataclass(frozen=True)
class Witness:
    """An input on which the two functions differ."""

    trip_count: int
    arguments: dict[str, str]
    difference: Difference


@dataclass(frozen=True)
class Fault:
    """The place in AFTER that seems to be to blame. This is advice."""

    kind: str
    line: int | None
    operand: str | None
    label: str


@dataclass(frozen=True)
class Result:
    """The verdict on one function. It prints as the program's diagnostic, and is true if it passes."""

    function: str | None
    """None if a whole file is at fault."""
    verdict: Verdict
    reason: str | None
    hint: str | None
    assumptions: tuple[str, ...] = field(repr=False)
    loops: tuple[Loop, ...] = field(repr=False)
    witness: Witness | None = field(repr=False)
    fault: Fault | None = field(repr=False)
    json: dict[str, Any] = field(repr=False)
    """All that `pipeproof check --json` prints of it."""
    diagnostic: str = field(repr=False)

    @property
    def passes(self) -> bool:
        """Whether it vouches for AFTER, as the program's status 0 does."""
        return self.verdict in ("proved", "unchanged") and self.json.get("certified") is not False

    def __bool__(self) -> bool:
        return self.passes

    def __str__(self) -> str:
        return self.diagnostic


class Results(list[Result]):
    """A result for each function. It is true only if all pass, so `assert check(...)` is a test."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self)

    def __str__(self) -> str:
        return "\n".join(map(str, self))


_Part = TypeVar("_Part", Loop, Difference, Fault)


def _part(kind: type[_Part], json: Any) -> _Part:
    return kind(**{it.name: json.get(it.name) for it in fields(kind)})


def _witness(json: dict[str, Any]) -> Witness:
    arguments = {it["name"]: it["value"] for it in json["arguments"]}
    return Witness(json["trip_count"], arguments, _part(Difference, json["difference"]))


def read(json: dict[str, Any]) -> Result:
    return Result(
        diagnostic=json.pop("diagnostic"),
        function=json["function"],
        verdict=json["verdict"],
        reason=json.get("reason"),
        hint=json.get("hint"),
        assumptions=tuple(json.get("assumptions", ())),
        loops=tuple(_part(Loop, it) for it in json.get("loops", ())),
        witness=_witness(json["witness"]) if json.get("witness") else None,
        fault=_part(Fault, json["fault"]) if json.get("fault") else None,
        json=json,
    )
