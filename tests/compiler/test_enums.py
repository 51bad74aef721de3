"""Members of enums, in compiled code and in the shuffle."""

import enum

import pytest
from comparing import compare

from mapmill import Job


class Plain(enum.Enum):
    NOTHING = 0
    RED = "red"
    CRIMSON = "red"  # noqa: PIE796
    HALF = 0.5

    @property
    def label(self):
        return self.name.lower()

    def is_red(self):
        return self is Plain.RED


class Level(enum.IntEnum):
    OFF = 0
    LOW = 1
    HIGH = 5


class Word(str, enum.Enum):  # noqa: UP042
    EMPTY = ""
    RED = "red"

    def __str__(self):
        return f"<{self.value}>"


class Text(enum.StrEnum):
    RED = "red"
    A = "a"


class Planet(enum.Enum):
    EARTH = 5.9, "blue"
    MARS = 0.6, "red"

    def __init__(self, mass, colour):
        self.mass, self.colour = mass, colour


class Lenient(enum.Enum):
    RED = "red"

    @classmethod
    def _missing_(cls, value):
        return cls.RED


class Alike(enum.Enum):
    RED = "red"
    A = "a"

    def __eq__(self, other):
        return True

    __hash__ = None


class Bits(enum.Flag):
    ONE = 1
    TWO = 2
    BOTH = 3


MEMBERS = [*Plain, *Level, *Word, *Text]
SCALARS = ["red", "RED", "CRIMSON", "", "a", 0, 1, 5, 7, 0.5, 5.0, True, None]
WEIGHTS = {Plain.RED: 1, Level.LOW: 2, Word.RED: 3}


@pytest.mark.parametrize("kind", [Plain, Level, Word, Text])
def test_members_are_found_by_value_and_by_name(kind):
    def mapper(_, given):
        try:
            yield kind(given).name, kind(kind(given))
        except ValueError:
            yield "no such value", [member.value for member in kind]
        try:
            yield kind[str(given)].value, kind[str(given)]
        except KeyError:
            yield "no such name", None

    assert not any(compare(mapper, SCALARS))


def test_members_compare_and_hash_as_in_python():
    def mapper(_, pair):
        a, b = pair
        yield (a == b, a != b, a is b, bool(a)), (b in (a, None), len({a: 1, b: 2}), WEIGHTS.get(a))

    assert not any(compare(mapper, [(a, b) for a in MEMBERS for b in [*MEMBERS[::2], "red", 0, 1]]))


def test_members_that_are_numbers_or_text_are_ordered():
    def mapper(_, pair):
        yield pair[0] < pair[1], max(pair)

    pairs = [(Level.LOW, Level.HIGH), (Level.HIGH, 2), (Word.RED, "a"), (Text.A, Word.RED)]
    assert not any(compare(mapper, pairs))
    assert all(compare(mapper, [(Plain.RED, Plain.HALF)]))


def test_members_as_text_and_their_own_attributes():
    def shown(_, member):
        yield str(member), (f"{member}", isinstance(member, Level), isinstance(member, str))

    def formatted(_, member):
        yield repr(member), f"{member:>12}"

    def own(_, pair):
        yield (pair[0].label, pair[0].is_red()), (pair[1].mass, pair[1].colour, pair[1].value)

    assert not any(compare(shown, MEMBERS))
    assert not any(compare(formatted, [*Plain, *Level, *Text]))
    assert not any(compare(own, [(a, b) for a in Plain for b in Planet]))


def test_enums_with_rules_of_their_own_are_left_to_python():
    assert all(compare(lambda _, given: [(Lenient(given).name, 1)], ["red", "blue"]))
    assert all(compare(lambda _, given: [(given == Alike.A, 1)], [Alike.RED, Alike.A]))
    assert all(compare(lambda _, given: [(given is Bits.ONE, 1)], [Bits.ONE, Bits.ONE | Bits.TWO]))


@pytest.mark.parametrize("vectorize", [True, False])
def test_members_come_through_the_shuffle_as_themselves(vectorize):
    def mapper(_, line):
        yield line[0], (Level(int(line[1])), Bits(int(line[1]) & 3))

    def reducer(key, values):
        yield key, [(level, level is Level.LOW, bits) for level, bits in values]

    found = Job(mapper, reducer=reducer).collect(["a1", "b5", "a0"], explain=True, vectorize=vectorize)
    wanted = [
        ("a", [(Level.LOW, True, Bits.ONE), (Level.OFF, False, Bits(0))]),
        ("b", [(Level.HIGH, False, Bits.ONE)]),
    ]
    assert repr(found) == repr(wanted)
    assert found[0][1][0][0] is Level.LOW


def test_a_copy_of_an_enum_has_its_second_names():
    def mapper(_, line):
        yield line, (Plain.CRIMSON is Plain.RED, Plain[line].name, Bits.BOTH is Bits.ONE | Bits.TWO)

    assert Job(mapper).collect(["CRIMSON"]) == [("CRIMSON", (True, "RED", True))]


def test_only_a_member_is_looked_for_in_its_enum():
    assert not any(compare(lambda _, given: [(given in Plain, 1)], [Plain.RED]))
    assert all(compare(lambda _, given: [(given in Plain, 1)], ["red", Level.OFF]))
