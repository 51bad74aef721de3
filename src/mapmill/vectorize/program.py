"""What a function is compiled to: instructions on named columns, each assigned by one pure call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mapmill.vectorize.outside import Outside

KEY, VALUE = "<key>", "<value>"
#: The channel of yielded pairs. That of each `context.count` call starts with COUNTS.
PAIRS, COUNTS = "<pairs>", "<counts>"
#: Labels to exit to: the end of the function, and the original function.
END, DEFER = "<end>", "<defer>"


@dataclass(frozen=True)
class Apply:
    """target = function(*arguments). `operation` names the column operations that mean the same."""

    target: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    operation: str | None


@dataclass(frozen=True)
class Copy:
    target: str
    source: str


@dataclass(frozen=True)
class Emit:
    channel: str
    source: str


@dataclass(frozen=True)
class Exit:
    label: str


@dataclass(frozen=True)
class Block:
    """Rows that exit to `label` go on after it."""

    label: str
    body: Body


@dataclass(frozen=True)
class Branch:
    test: str
    body: Body
    otherwise: Body


@dataclass(frozen=True)
class Attempt:
    """A row that raises is deferred, so only analyses read `otherwise`, which is the handlers."""

    body: Body
    otherwise: Body


@dataclass(frozen=True)
class Loop:
    """Every item of every row at once. Afterwards each of `channels` names a list of what it was sent."""

    item: str
    source: str
    body: Body
    channels: tuple[str, ...]


Instruction = Apply | Copy | Emit | Exit | Block | Branch | Attempt | Loop
Body = Sequence[Instruction]


@dataclass
class Program:
    body: Body = ()
    constants: dict[str, Any] = field(default_factory=dict)
    outside: dict[str, Outside] = field(default_factory=dict)
    #: Whether it could change a list, set or dict that it was given.
    may_mutate: bool = False
    #: The columns that start as a set, or as something that makes sets.
    sets: set[str] = field(default_factory=set)


def walk(body: Body) -> Iterator[Instruction]:
    for instruction in body:
        yield instruction
        yield from walk(_inside(instruction))


def may_show_set_order(program: Program) -> bool:
    """Whether it does more with a set than ask for its size, its members or their sorted list."""
    sets = set(program.sets)
    for instruction in walk(program.body):
        match instruction:
            case Apply(target, _, _, "set" | "fold_set"):
                sets.add(target)
            case Copy(target, source) if source in sets:
                sets.add(target)
            case Emit(_, source) if source in sets:
                return True
            case Apply(_, _, arguments, name) if not sets.isdisjoint(arguments):
                if name not in ("len", "bool", "contains", "sorted"):
                    return True
    return False


def depth(body: Body) -> int:
    return max((1 + depth(_inside(instruction)) for instruction in body), default=0)


def _inside(instruction: Instruction) -> Body:
    return [*getattr(instruction, "body", ()), *getattr(instruction, "otherwise", ())]


def targets(body: Body) -> set[str]:
    return {instruction.target for instruction in walk(body) if isinstance(instruction, Apply | Copy)}
