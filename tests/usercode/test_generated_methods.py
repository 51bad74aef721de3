"""The effect analysis on methods that Python generates, which it does differently in each version."""

import collections
import dataclasses
import enum
import functools
import typing

import pytest

from mapmill.usercode.effects import effects_of

SEEN = []
Item = typing.TypeVar("Item")


@dataclasses.dataclass
class Plain:
    n: int


@dataclasses.dataclass(frozen=True, order=True)
class Frozen:
    n: int
    unit: str = "kg"


@dataclasses.dataclass(slots=True, unsafe_hash=True)
class Slotted:
    n: int
    notes: list[str] = dataclasses.field(default_factory=list, kw_only=True)


@dataclasses.dataclass(frozen=True, slots=True)
class FrozenSlotted:
    n: int


@dataclasses.dataclass
class Derived(Plain):
    double: int = dataclasses.field(init=False)

    def __post_init__(self):
        self.double = 2 * self.n


@dataclasses.dataclass
class Box(typing.Generic[Item]):
    n: Item


class Typed(typing.NamedTuple):
    n: int
    unit: str = "kg"


Untyped = collections.namedtuple("Untyped", "n unit", defaults=["kg"])
Made = dataclasses.make_dataclass("Made", ["n"])


class Extended(Untyped):
    def twice(self):
        return 2 * self.n


RECORDS = [Plain, Frozen, Slotted, FrozenSlotted, Derived, Box, Made, Typed, Untyped, Extended]
ENUMS = [
    base("Level", "LOW HIGH") for base in (enum.Enum, enum.IntEnum, enum.StrEnum, enum.Flag, enum.IntFlag)
]


@pytest.mark.parametrize("kind", RECORDS, ids=lambda kind: kind.__name__)
def test_generated_methods_of_a_record_are_harmless(kind):
    def step(key, value):
        record = kind(value)
        yield repr(record), (record == kind(key), record.n)

    assert effects_of(step, [kind]).obstacle is None


@pytest.mark.parametrize("kind", ENUMS, ids=lambda kind: kind.__base__.__name__)
def test_generated_methods_of_an_enum_are_harmless(kind):
    def step(key, value):
        yield str(kind(value)), (kind(key) is kind.LOW, kind.HIGH.name, kind.HIGH.value)

    assert effects_of(step, [kind]).obstacle is None


@pytest.mark.parametrize("base", [*RECORDS, enum.Enum, enum.IntEnum], ids=lambda kind: kind.__name__)
def test_a_method_written_in_place_of_a_generated_one_is_read(base):
    class Noting(base):
        def __repr__(self):
            SEEN.append(self)

    assert "may change SEEN" in effects_of(lambda key, value: repr(value), [Noting]).state.problem


def test_a_method_written_in_a_dataclass_is_read():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Noting:
        n: int

        def __eq__(self, other):
            SEEN.append(other)

    assert "may change SEEN" in effects_of(lambda key, value: key == value, [Noting]).state.problem


@pytest.mark.skipif(not hasattr(functools, "Placeholder"), reason="needs Python 3.14")
def test_a_placeholder_does_not_hide_a_change():
    def add(unused, item, items):
        items.append(item)

    add_one = functools.partial(add, functools.Placeholder, 1)
    assert effects_of(lambda key, value: add_one(key, SEEN)).state
