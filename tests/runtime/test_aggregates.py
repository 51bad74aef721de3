"""Sum and Mean item by item, and Top by a key."""

import itertools
import operator
import random
from collections import namedtuple

import numpy as np
import pytest
from support import FRAMEWORK, write

from mapmill import Job, JobError, Mean, Sum, Top, UsageError

Point = namedtuple("Point", "x y")


def reduced(reducer, values, keys=1, **options):
    def emit(offset, line):
        yield int(line) % keys, values[int(line)]

    pairs = Job(mapper=emit, reducer=reducer).collect(
        list(map(str, range(len(values)))), workers=1, **options
    )
    return [value for _, value in pairs]


@pytest.fixture(params=["roomy", "tight"])
def any_limits(request):
    if request.param == "tight":
        request.getfixturevalue("tiny_limits")


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: (1, rng.uniform(-1e9, 1e9)),
        lambda rng: (rng.randrange(2**62), True, -3),
        lambda rng: (rng.randrange(9), 1),
        lambda rng: [rng.uniform(0, 1e9), rng.random(), 0.1],
        lambda rng: [rng.randrange(9), 2],
        lambda rng: Point(rng.random(), 2**70),
    ],
)
def test_each_item_gets_what_sum_gives(make, any_limits):
    rng = random.Random(1)
    values = [make(rng) for _ in range(300)]
    totals = reduced(Sum, values, keys=3, split_size=200)
    assert list(map(list, totals)) == [list(map(sum, zip(*values[key::3]))) for key in range(3)]
    assert {type(total) for total in totals} == {type(values[0])}


def test_nested_values_and_their_mean():
    assert reduced(Sum, [(1, [0.5, 2.0]), (1, [1.5, 1.0])]) == [(2, [2.0, 3.0])]
    assert reduced(Mean, [(1, [0.5, 2.0]), (2, [1.5, 1.0])]) == [(1.5, [1.0, 1.5])]
    [(count, total)] = reduced(Sum, [(1, np.array([0.5, 2.0]))] * 2)
    assert (count, total.tolist()) == (2, [1.0, 4.0])


@pytest.mark.parametrize(
    ("item", "kind"), [(100, np.int8), (True, bool), (2**62, np.int64), (0.5, np.float32)]
)
def test_arrays_never_wrap(item, kind):
    assert reduced(Sum, [np.full((1, 2), item, kind)] * 3)[0].tolist() == [[3 * item] * 2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([(1, 2), (1, 2, 3)], r"cannot add \(1, 2, 3\) to \(1, 2\) item by item"),
        ([[1], [1, 2]], "item by item"),
        ([(1, 2), 3], "item by item"),
        ([3, (1, 2)], "to a number"),
        ([(1, "a"), (1, "b")], "cannot add up 'a'"),
        ([np.ones(2), [1]], r"shapes \(2,\) and \(1,\)"),
        ([np.ones(2), np.ones(1)], r"shapes \(2,\) and \(1,\)"),
    ],
)
def test_what_cannot_be_added(values, message):
    with pytest.raises(JobError, match=f"at the key 0: .*{message}"):
        reduced(Sum, values)


@pytest.mark.parametrize(("dtype", "number"), [("uint8", 200), ("int64", 2**62)])
def test_an_array_plus_an_integer_does_not_wrap(dtype, number):
    job, values = Job(mapper=lambda _, value: [(0, value)], reducer=Sum), [np.array([number], dtype), number]
    assert job.collect(values)[0][1].tolist() == [2 * number]
    assert job.collect([(value,) for value in values])[0][1][0].tolist() == [2 * number]


@pytest.mark.parametrize("key", [len, operator.itemgetter(0), lambda word: (word[1:], -len(word))])
def test_top_by_a_key_is_a_stable_sort(key, any_limits):
    rng = random.Random(2)
    values = ["".join(rng.choices("abc", k=rng.randrange(1, 6))) for _ in range(300)]
    expected = [word for start in (0, 1) for word in sorted(values[start::2], key=key, reverse=True)[:4]]
    assert reduced(Top(4, key=key), values, keys=2, split_size=200) == expected


def test_only_harmless_work_starts_on_the_map_side(tmp_path):
    source, turns = write(tmp_path / "in.txt", "a\nccc\nbb\n"), itertools.count()

    def outcome(reducer, value=lambda line: line):
        job = Job(mapper=lambda _, line: [(None, value(line))], reducer=reducer)
        result = job.run(source, tmp_path / "out", overwrite=True)
        return list(result.pairs()), result.counters[FRAMEWORK]["Reduce input records"]

    assert outcome(Top(1, key=lambda word: len(word))) == ([("ccc", "")], 1)
    assert outcome(Top(1, key=len)) == ([("ccc", "")], 1)
    assert outcome(Top(1, key=lambda word: next(turns))) == ([("bb", "")], 3)
    assert outcome(Sum, lambda line: (1, len(line)))[1] == 1


def test_a_bad_key():
    with pytest.raises(JobError, match=r"(?s)Top failed at the key 0.*ZeroDivisionError"):
        reduced(Top(1, key=lambda n: 1 / n), [1, 0])
    with pytest.raises(UsageError, match="must be a function"):
        Top(1, key="price")
