"""A step's copy of the user's code behaves as the original would, in this process and in workers."""

import collections
import dataclasses
import decimal
import enum
import functools
import itertools
import time
from random import getrandbits

import numpy as np
import pytest
from support import python, words, write

from mapmill import Job, JobError, Mapper, Mean, Reducer, Sum
from mapmill.usercode.fingerprint import fingerprint

anywhere = pytest.mark.parametrize("workers", [1, 2])
FILES = {f"f{n:02}": [f"f{n:02}"] for n in range(30)}
RATES, CURRENT = {}, None


@dataclasses.dataclass
class Sale:
    amount: int

    def in_dollars(self):
        return self.amount * RATES.get("EUR", 1)

    def __add__(self, other):
        assert isinstance(other, Sale)
        return Sale(self.amount + other.amount)


class Planet(enum.Enum):
    EARTH = (5, 6)

    def __init__(self, mass, radius):
        self.mass = mass


@anywhere
@pytest.mark.parametrize("wrap", [lambda sale: sale, lambda sale: [sale]], ids=["by field", "pickled"])
def test_a_values_methods_see_what_the_reducer_set_up(workers, wrap):
    class Total(Reducer):
        def setup(self):
            RATES["EUR"] = 2

        def reduce(self, key, values):
            yield key, sum(sale.in_dollars() for value in values for sale in np.ravel(value))

    job = Job(mapper=lambda _, line: [("k", wrap(Sale(10)))], reducer=Total)
    assert job.collect(FILES, workers=workers) == [("k", 600)]
    assert RATES == {}


@anywhere
def test_values_from_many_copies_are_of_one_class(workers):
    class Sales(Mapper):
        def map(self, offset, line):
            yield "k", Sale(1)

    assert Job(mapper=Sales, reducer=Sum).collect(FILES, workers=workers) == [("k", Sale(30))]


@anywhere
def test_no_state_passes_between_copies_by_class_or_global(workers):
    class Named(Mapper):
        def setup(self):
            global CURRENT
            CURRENT = self.context.input_file.name
            Named.uses = getattr(Named, "uses", 0) + 1

        def map_batch(self, keys, lines):
            time.sleep(0.002)
            yield lines, [(CURRENT, Named.uses)]

    assert Job(mapper=Named).collect(FILES, workers=workers) == [(name, (name, 1)) for name in FILES]


@anywhere
def test_enums_cached_properties_and_dispatchers_are_shipped(workers):
    @functools.singledispatch
    def kind(value):
        return "other"

    kind.register(str, lambda value: "text")

    class Facts(Mapper):
        @functools.cached_property
        def mass(self):
            return Planet.EARTH.mass

        def map(self, offset, line):
            yield (kind(line), kind(offset), self.mass), Planet.EARTH

    assert Job(mapper=Facts).collect(["a"], workers=workers) == [(("text", "other", 5), Planet.EARTH)]


@anywhere
def test_the_scripts_decimal_rounding_holds(workers):
    job = Job(mapper=lambda _, line: [(line, str(decimal.Decimal(line).quantize(decimal.Decimal("0.01"))))])
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        assert job.collect(["2.665"], workers=workers) == [("2.665", "2.67")]


def test_pieces_do_not_repeat_random_numbers():
    assert len(set(Job(mapper=lambda *_: [(getrandbits(64), None)]).collect(FILES))) == len(FILES)


def test_hash_is_the_same_wherever_a_task_runs():
    job = Job(mapper=words, reducer=Sum, reducers=7, partitioner=lambda word, reducers: hash(word) % reducers)
    lines = {name: ["a b c d e f g h"] for name in FILES}
    pairs = job.collect(lines, workers=2)
    assert sorted(pairs) == [(word, len(FILES)) for word in "abcdefgh"]
    assert job.collect(lines, workers=1) == job.collect(lines) == pairs


def test_a_module_and_its_functions_share_their_globals(tmp_path):
    write(tmp_path / "rules.py", "LIMIT = 0\ndef big(n): return n > LIMIT\n")
    script = """
import rules
from mapmill import Job, Mapper
class Big(Mapper):
    def setup(self): rules.LIMIT = 5
    def map(self, offset, line): yield line, rules.big(int(line))
print(Job(mapper=Big).collect(["3", "7"]), rules.LIMIT)
"""
    assert python(write(tmp_path / "script.py", script)).stdout == "[('3', False), ('7', True)] 0\n"


@pytest.mark.parametrize("wrap", [lambda f: f, property, staticmethod, classmethod])
def test_the_fingerprint_sees_what_any_method_reads(wrap):
    def digest(limit):
        @dataclasses.dataclass
        class Limited(Mapper):
            planet: Planet = Planet.EARTH
            _limit = wrap(lambda *_: limit)

        return fingerprint(Limited, [])

    assert digest(1) == digest(1) != digest(2)


@pytest.mark.parametrize("value", [np.True_, np.uint8(200), np.int64(2**62)])
def test_numpy_integers_never_wrap(value):
    def run(reducer):
        return Job(mapper=lambda *_: [("k", value)], reducer=reducer).collect(["x"] * 4)

    assert (run(Sum), run(Mean)) == ([("k", 4 * int(value))], [("k", float(value))])


def test_a_subclass_reduce_is_not_bypassed_by_an_inherited_batch_method():
    class Frequent(Sum):
        def reduce(self, key, values):
            return [pair for pair in super().reduce(key, values) if pair[1] > 1]

    assert Job(mapper=words, reducer=Frequent).collect(["a a b"]) == [("a", 2)]


def test_errors_in_close_and_in_a_value_are_the_users(tmp_path):
    class Opens(Mapper):
        def setup(self):
            self.file = open(self.context.conf["path"])  # noqa: SIM115

        def map(self, offset, line): ...

        def close(self):
            self.file.close()
            raise OSError("late")

    class Unprintable:
        def __str__(self):
            raise KeyError("no text")

    source = write(tmp_path / "in", "a")
    with pytest.raises(JobError, match=r"(?s)in setup\(\).*FileNotFoundError"):
        Job(mapper=Opens, conf={"path": tmp_path / "missing"}).collect(["a"])
    with pytest.raises(JobError, match=r"(?s)in close\(\).*OSError: late"):
        Job(mapper=Opens, conf={"path": source}).collect(["a"])
    with pytest.raises(JobError, match=r"(?s)could not read, copy or write.*no text"):
        Job(mapper=lambda *_: [("k", Unprintable())]).run(source, tmp_path / "out")


@dataclasses.dataclass(slots=True)
class Slim:
    amount: int


@dataclasses.dataclass(slots=True, frozen=True)
class SlimAndFrozen:
    amount: int


class SlimByHand:
    __slots__ = ("__hidden", "__weakref__", "amount")

    def __init__(self, amount):
        self.amount = self.__hidden = amount

    def __eq__(self, other):
        return (self.amount, self.__hidden) == (other.amount, other.__hidden)


class WiderChild(SlimByHand):
    pass


@dataclasses.dataclass
class Cached:
    amount: int

    @functools.cached_property
    def twice(self):
        return 2 * self.amount


Row = collections.namedtuple("Row", "amount")


@anywhere
@pytest.mark.parametrize("explain", [False, True], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("kind", [Slim, SlimAndFrozen, SlimByHand, WiderChild, Row, Cached])
def test_values_with_slots_or_cached_properties_come_back_whole(kind, workers, explain):
    def largest(key, values):
        yield key, max(values, key=lambda value: value.amount)

    job = Job(mapper=lambda _, line: [("k", kind(int(line)))], reducer=largest)
    [(_, value)] = job.collect(map(str, range(5000)), workers=workers, explain=explain)
    assert type(value) is kind
    assert value == kind(4999)


@pytest.mark.parametrize("arguments", [(), (5,), (2**70, -3), (0.5, 0.25)])
def test_a_counter_reaches_a_worker_with_its_state(arguments):
    numbers = itertools.count(*arguments)
    next(numbers)
    job = Job(mapper=lambda _, line: [(line, next(numbers))])
    pairs = job.collect(["a", "b"], workers=2, task_timeout=60)
    assert [number for _, number in pairs] == list(itertools.islice(itertools.count(*arguments), 1, 3))
