"""The warning about a combiner that changes the answer: when it comes, and that the check cannot be seen."""

import random
from collections import Counter

import pytest

from mapmill import Count, Job, Max, Mean, Reducer, Sum
from mapmill.model.events import Notice
from mapmill.runtime.tasks import combiner_check

RNG = random.Random(1)
FLOATS = [RNG.uniform(-1e9, 1e9) for _ in range(20)]


def mean(key, values):
    values = list(values)
    yield key, sum(values) / len(values)


def length(key, values):
    yield key, len(list(values))


def total(key, values):
    yield key, sum(values)


def shown_total(key, values):
    yield key, f"{sum(values):.9f}"


def distinct(key, values):
    for value in set(values):
        yield key, value


def listed(key, values):
    yield key, tuple(set(values))


def merged(key, counts):
    yield key, sum(counts, Counter())


def run(values, combiner, reducer):
    def emit(offset, line):
        yield "k", values[int(line)]

    seen = []
    job = Job(mapper=emit, combiner=combiner, reducer=reducer)
    pairs = job.collect(list(map(str, range(len(values)))), listeners=[seen.append])
    return pairs, [event.text for event in seen if isinstance(event, Notice)]


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(combiner_check, "_SECONDS", 0.3)


@pytest.mark.parametrize(
    ("values", "combiner", "reducer", "message"),
    [
        ([0, 3, 9], mean, mean, "gives 4.0 without the combiner, and 3.0 with it run on two lots"),
        ([1, 1, 1], length, length, "gives 3 without the combiner, and 1 with it."),
        ([1, 1, 1], Sum, length, "combiner Sum changes"),
        ([1, 1, 1], total, Count, "gives 3 without"),
        (FLOATS, mean, Mean, "combiner mean changes"),
        ([1, 2, 3], Max, Sum, "gives 6 without the combiner, and 3 with it."),
    ],
)
def test_a_wrong_combiner_is_named(values, combiner, reducer, message):
    [warning] = run(values, combiner, reducer)[1]
    assert message in warning


@pytest.mark.parametrize(
    ("values", "combiner", "reducer"),
    [
        ([1, 2, 3], total, total),
        ([*FLOATS, -sum(FLOATS)], total, total),
        (FLOATS, total, shown_total),
        ([1.0, float("nan"), 2.0], total, Sum),
        ([0, 8, 16, 24, 32, 8, 40], distinct, listed),
        ([Counter("ab"), Counter("bc"), Counter("c")], merged, merged),
        (["x", "y", "z"], length, total),
    ],
)
def test_a_right_one_is_not(values, combiner, reducer):
    assert run(values, combiner, reducer)[1] == []


def test_code_with_side_effects_is_not_repeated(capsys):
    def noisy(key, values):
        print("called")
        yield from mean(key, values)

    assert run([0, 3, 9], noisy, mean)[1] == run([0, 3, 9], mean, noisy)[1] == []
    assert capsys.readouterr().err.count("called") == 2


def test_the_check_counts_and_writes_nothing(tmp_path, capsys):
    class Counting(Reducer):
        def reduce(self, key, values):
            self.context.count("test", "calls")
            self.context.write("seen", key, 1)
            yield key, len(list(values))

    (tmp_path / "in.txt").write_text("a\na\n")
    job = Job(mapper=lambda _, line: [(line, 1)], combiner=Sum, reducer=Counting)
    result = job.run(tmp_path / "in.txt", tmp_path / "out")
    assert "changes the answer" in capsys.readouterr().err
    assert (result.counters["test"]["calls"], list(result.pairs("seen"))) == (1, [("a", "1")])


def test_code_that_would_never_end_on_the_sample_is_stopped():
    def only_one(key, values):
        values = list(values)
        while len(values) > 1:
            pass
        yield key, values[0]

    assert run([1, 2, 3], total, only_one) == ([("k", 6)], [])
