"""Python values come back from columns as pickle would bring them back, whatever stands beside them."""

import collections
import datetime
import gc
import pickle
import random
import sys
import weakref
from dataclasses import dataclass
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from mapmill.columns import (
    Dates,
    Datetimes,
    Dicts,
    Lists,
    Mixed,
    Numbers,
    Objects,
    Text,
    Timedeltas,
    Tuples,
    column,
    concat,
)
from mapmill.columns.building import snapshot
from mapmill.columns.instances import Instances
from mapmill.columns.ops.key_encoding import encode_key, encode_keys
from mapmill.columns.pickling import dumps
from mapmill.runtime.tasks.collector import Collector

pytestmark = pytest.mark.usefixtures("every_kernel_mode")
Point = collections.namedtuple("Point", "x y")


@dataclass(frozen=True)
class Sale:
    item: object
    price: object


@dataclass(slots=True)
class Slotted:
    item: object


class Custom(Sale):
    def __reduce__(self):
        return Sale, ("reduced", 0)


class Name(str):
    def __repr__(self):
        return f"Name({self!s})"


MOMENT = datetime.datetime(2024, 10, 27, 2, 30, 1, 7)
EAST = datetime.timedelta(hours=5, microseconds=1)
TIMES = [
    *(datetime.date.min, datetime.date.max, datetime.datetime.min, datetime.datetime.max, MOMENT),
    *(
        moment.replace(tzinfo=datetime.timezone(sign * EAST))
        for moment in (datetime.datetime.min, datetime.datetime.max)
        for sign in (-1, 0, 1)
    ),
    MOMENT.replace(fold=1),
    MOMENT.replace(tzinfo=datetime.timezone(EAST, "named")),
    *(datetime.timedelta.min, datetime.timedelta.max, -EAST, datetime.timedelta(99_999_999, 86_399)),
]
LEAVES = [
    *(None, True, False, 0, -1, 2**63 - 1, -(2**63), 2**63, -(10**30), 1.0, -0.0, float("nan")),
    *("", "a\0", "中文", "\ud800", "x" * 5000, b"", b"\xff", bytearray(b"a"), Name("n"), Slotted(1)),
    *(Decimal("-0.10"), Decimal("1E+5"), Decimal("NaN"), np.float32(0.1), np.int64(3), np.bool_(True)),
    *(np.arange(6.0).reshape(2, 3), np.arange(4, dtype=">i2"), np.array(["a"]), np.array(1), np.empty(0)),
    *TIMES,
]


def draw(rng, leaves, depth):
    def items():
        return [draw(rng, leaves, depth - 1) for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 4, 5, 6]))]

    makers = [
        lambda: tuple(items()),
        items,
        lambda: dict(zip(rng.sample(["a", "b", "c", "é", 1, None, (1, 2)], 6), items())),
        lambda: dict(zip("ab", items())),
        lambda: Sale(draw(rng, leaves, depth - 1), 1),
        lambda: Point(draw(rng, leaves, depth - 1), "y"),
        lambda: rng.choice([set, frozenset, collections.Counter])(rng.sample(range(0, 800, 8), 5)),
        lambda: collections.defaultdict(rng.choice([list, int, None]), a=items()),
    ]
    return rng.choice(makers)() if depth and rng.random() < 0.7 else rng.choice(leaves)


def collected(function, records, whole_records=False, failed=None):
    batches = []
    collector = Collector(lambda *columns: batches.append(columns), False, whole_records)
    collector.call_each(function, list(records), records, failed)
    collector.flush()
    return [pair for keys, values in batches for pair in zip(keys, values)]


@pytest.mark.parametrize("seed", range(12))
def test_any_values_survive_every_operation(seed):
    rng = random.Random(seed)
    leaves = rng.sample(LEAVES, rng.choice([1, 3, len(LEAVES)]))
    lists = [[draw(rng, leaves, 2) for _ in range(rng.choice([1, 3, 30]))] for _ in range(6)]
    values = [pickle.loads(pickle.dumps(value, 5)) for values in lists for value in values]
    joined = concat([column(values) for values in lists])
    rows = rng.choices(range(len(values)), k=len(values))
    moved = pickle.loads(dumps(joined.take(np.array(rows))[1:].pack()))
    assert repr(moved.to_list()) == repr([values[row] for row in rows][1:])
    assert repr(moved[0]) == repr(values[rows[1]])
    assert moved.sizes().sum() == moved.nbytes


def test_each_leaf_survives_alone_and_among_the_others():
    assert repr(column(LEAVES).to_list()) == repr(LEAVES)
    assert repr([column([leaf]).to_list()[0] for leaf in LEAVES]) == repr(LEAVES)
    assert repr(column(list(map(snapshot, LEAVES))).to_list()) == repr(LEAVES)


def test_a_zone_with_rules_is_kept():
    if sys.platform == "win32":
        pytest.importorskip("tzdata")
    moment = MOMENT.replace(tzinfo=ZoneInfo("Europe/Oslo"))
    assert repr(column([moment]).to_list()) == repr([moment])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([Sale("a", [1]), Sale("b", 2.5)], Instances),
        ([Point(1, "a"), Point(2, None)], Instances),
        ([{"a": 1, "b": {"c": []}}, {"a": 2, "b": "y"}], Dicts),
        ([[], [1, "a"], [[None]]], Lists),
        ([("links", ["a"]), ("rank", 0.5)], Tuples),
        ([("node", 3, [1]), ("reached", 4)], Mixed),
        ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], Mixed),
        ([MOMENT.date()], Dates),
        ([MOMENT.replace(tzinfo=datetime.UTC)], Datetimes),
        ([EAST], Timedeltas),
        ([Slotted(1), ValueError("x")], Objects),
    ],
)
def test_values_get_a_column_of_their_kind(values, kind):
    assert type(stored := column(values)) is kind
    assert repr(stored.to_list()) == repr(values)


def test_an_odd_row_leaves_the_others_in_their_column():
    keys, numbers = column([("a", 1), ("b", 2**70), ("c", 3)]).fields
    assert isinstance(keys, Text)
    assert numbers.variants[0].array.tolist() == [1, 3]
    assert isinstance(numbers.take(np.array([2, 0])), Numbers)


def test_mixed_takes_its_rows_from_any_positions():
    mixed = Mixed(
        np.array([1, 0, 1, 1]), np.array([2, 0, 0, 2]), [column(["a", "b"]), column([[5], [6], [7]])]
    )
    assert (values := mixed.to_list()) == [[7], "a", [5], [7]]
    assert values[0] is not values[3]


def test_many_shapes_make_few_variants():
    values = [{f"name {n}": n, "other": None} for n in range(40)] + [(0,) * n for n in range(40)]
    joined = concat([column([value]) for value in values])
    assert joined.to_list() == values
    assert len(joined.variants) == 2


def test_an_object_that_a_value_holds_twice_is_still_one_object():
    looped, members, sale = [], {1}, Sale(1, 2)
    looped.append(looped)
    values = column([looped, (members, [members]), {"a": sale, "b": sale}, [members], [members]]).to_list()
    assert values[0][0] is values[0]
    assert values[1][0] is values[1][1][0]
    assert values[2]["a"] is values[2]["b"]
    assert values[3][0] is not values[4][0]


def test_a_class_that_pickles_itself_and_values_that_are_deep_or_wide():
    assert column([Custom("a", 1)]).to_list() == [Sale("reduced", 0)]
    deep = []
    for _ in range(100):
        deep = [deep]
    values = [deep, [[n] for n in range(1500)], list(range(3000)), ["x" * 10**6] * 1000]
    assert (stored := column(values)).to_list() == values
    assert stored.nbytes < 2 * 10**6


@pytest.mark.parametrize("seed", range(4))
def test_columns_of_keys_are_encoded_as_single_keys_are(seed):
    rng = random.Random(seed)
    large = [sign * (2**bits + step) for sign in (1, -1) for bits in (53, 62) for step in (-1, 0, 1, 513)]
    scalars = [
        *TIMES,
        *large,
        2**63 - 1,
        -(2**63),
        float("nan"),
        0.5,
        "a",
        "\1",
        np.float32(0.1),
        Point(1, 2),
    ]
    keys = [rng.choice([tuple, list])(rng.choices(scalars, k=rng.randrange(7))) for _ in range(60)] + scalars
    assert encode_keys(column(keys), lists=True).to_list() == [encode_key(key, lists=True) for key in keys]
    spans = sorted(time for time in TIMES if isinstance(time, datetime.timedelta))
    assert sorted(set(spans), key=encode_key) == spans


def test_a_pair_is_taken_as_it_is_when_it_is_yielded():
    def mapper(count, _):
        seen, members, vector = [], set(), np.zeros(1)
        for number in range(count):
            seen.append(number)
            members.add(number)
            vector += 1
            yield number, ({"seen": seen}, members, vector)

    expected = [(n, ({"seen": [*range(n + 1)]}, {*range(n + 1)}, np.array([n + 1.0]))) for n in range(60)]
    assert collected(mapper, [60]) == expected


def test_a_record_that_fails_gives_no_pairs_and_the_next_one_does():
    def mapper(number, _):
        yield from [(number, "x")] * 700
        if number % 2:
            yield (number, lambda: 0, 0) if number == 1 else (number, (n for n in "ab"))

    failures = []
    pairs = collected(mapper, range(5), True, lambda row, error: failures.append((row, str(error))))
    assert pairs == [(number, "x") for number in (0, 2, 4) for _ in range(700)]
    assert [row for row, _ in failures] == [1, 3]
    assert "not a pair" in failures[0][1]
    assert "cannot be pickled" in failures[1][1]


def test_stop_iteration_from_a_function_is_a_failure():
    failures = []
    pairs = collected(
        lambda n, _: [(n, next(iter(range(n))))], range(2), True, lambda *both: failures.append(both)
    )
    assert pairs == [(1, 0)]
    assert isinstance(failures[0][1], StopIteration)


def test_no_reference_is_kept_or_lost():
    shared, watched = "shared " + str(random.random()), []

    def mapper(number, _):
        watched.append(weakref.ref(sale := Sale({shared}, Decimal(number))))
        yield [shared, (sale, {shared: shared})]

    before = sys.getrefcount(shared)
    assert len(collected(mapper, range(50))) == 50
    gc.collect()
    assert not any(reference() for reference in watched)
    assert sys.getrefcount(shared) == before
