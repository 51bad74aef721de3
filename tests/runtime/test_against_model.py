"""The engine against the sequential model, with spills, merge passes and long groups forced."""

import random
from collections import Counter

import pytest
from model import KINDS, key_maker, order, sequential
from support import FRAMEWORK, output_text, parts, total, words, write

from mapmill import Count, Job, Join, Max, Mean, Min, Reducer, Sum, Top
from mapmill.kernels import kernel
from mapmill.model.events import PhaseStarted, TaskFinished

pytestmark = pytest.mark.usefixtures("tiny_limits")


def listed(key, values):
    yield key, list(values)


def run_table(table, workers=1, listeners=(), **job):
    """Run a job whose mapper yields table[i] for line i. Returns its pairs and the model's records."""

    def mapper(_, line):
        return table[int(line)]

    lines = list(map(str, range(len(table))))
    return Job(mapper=mapper, **job).collect(lines, split_size=60, workers=workers, listeners=listeners)


def modelled(table, reducer, **options):
    return sequential(enumerate(table), lambda _, pairs: pairs, reducer, **options)


def random_table(rng, draw_key, draw_value):
    hot = draw_key()
    return [
        [(rng.choice([hot, draw_key()]), draw_value()) for _ in range(rng.randrange(7))] for _ in range(90)
    ]


@pytest.mark.parametrize("seed", range(40))
def test_any_keys_and_values(seed):
    rng, events = random.Random(seed), []
    table, sort_values = random_table(rng, key_maker(rng), key_maker(rng)), seed % 2 == 1
    pairs = run_table(table, 2 if seed < 2 else 1, [events.append], reducer=listed, sort_values=sort_values)
    assert repr(pairs) == repr(modelled(table, listed, sort_values=sort_values))
    assert any(isinstance(event, PhaseStarted) and event.phase == "merge" for event in events)
    assert sum(
        event.counters[FRAMEWORK]["SPILLED_RECORDS"] for event in events if isinstance(event, TaskFinished)
    )


@pytest.mark.parametrize("seed", range(12))
def test_partitions_share_out_whole_sorted_groups(seed):
    rng = random.Random(seed)
    table = random_table(rng, key_maker(rng), rng.random)

    class Listed(Reducer):
        independent_keys = seed % 2 == 0

        def reduce(self, key, values):
            yield key, (self.context.partition, list(values))

    pairs = run_table(table, reducer=Listed, reducers=5)
    assert repr(pairs) == repr(sorted(pairs, key=lambda pair: (pair[1][0], order(pair[0]))))
    merged = sorted(((key, values) for key, (_, values) in pairs), key=lambda pair: order(pair[0]))
    assert repr(merged) == repr(modelled(table, listed))


READY = {
    "sum": (Sum, lambda values: [sum(values)]),
    "count": (Count, lambda values: [len(values)]),
    "mean": (Mean, lambda values: [sum(values) / len(values)]),
    "min": (Min, lambda values: [min(values)]),
    "max": (Max, lambda values: [max(values)]),
    "top": (Top(3), lambda values: sorted(values, key=order, reverse=True)[:3]),
    "join": (Join("+"), lambda values: ["+".join(map(str, values))]),
}
VALUES = {
    "int": KINDS["int"],
    "overflowing": [2**62, 2**63 - 1, -5, 1, 1, 1, 1, 1, 1],
    "big": [1, 2, 3, 2**70],
    "float": [0.1, 0.2, 1e16, -0.0, 0.0, 3.3],
    "nan": [0.1, 0.2, 5.0, 7.5, -1.0, float("nan")],
    "bool": [True, False],
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("name", READY)
def test_aggregates_equal_their_plain_definitions(name, kind):
    rng, (ready, definition) = random.Random(name + kind), READY[name]
    table = random_table(rng, key_maker(rng), lambda: rng.choice(VALUES[kind]))

    def plain(key, values):
        return [(key, value) for value in definition(list(values))]

    expected = repr(modelled(table, plain))
    assert repr(run_table(table, reducer=ready)) == expected
    if name in ("sum", "min", "max"):
        assert repr(run_table(table, combiner=ready, reducer=plain)) == expected


@pytest.mark.parametrize("seed", range(16))
def test_descending_order_and_grouping_on_part_of_the_key(seed):
    rng = random.Random(seed)
    first, second = key_maker(rng), key_maker(rng)
    table = random_table(rng, lambda: (first(), second()), rng.random)
    down = [(False, True), (True, False), True, (True,)][seed % 4]
    flags = (True, True) if down is True else (*down, False)[:2]
    pairs = [pair for row in table for pair in row]
    for field in (1, 0):
        pairs.sort(key=lambda pair, field=field: order(pair[0][field]), reverse=flags[field])
    expected = {}
    for key, value in pairs:
        expected.setdefault(order(key[0]), []).append(value)
    found = run_table(table, reducer=listed, descending=down, group_by=1)
    assert [(order(key[0]), values) for key, values in found] == list(expected.items())
    spread = run_table(table, reducer=listed, descending=down, group_by=1, reducers=3)
    assert {order(key[0]): values for key, values in spread} == expected


@pytest.fixture
def text(tmp_path):
    rng = random.Random(0)
    lines = [" ".join(f"w{int(rng.paretovariate(0.3))}" for _ in range(8)) for _ in range(200)]
    return write(tmp_path / "in.txt", "\n".join(lines))


def test_a_total_order_does_not_depend_on_how_the_work_was_cut(text, tmp_path):
    job = Job(mapper=words, reducer=Sum, reducers=4, total_order=True)
    one = job.run(text, tmp_path / "one", workers=1)
    many = job.run(text, tmp_path / "many", workers=2, split_size=500)
    counts = Counter(text.read_text().split())
    assert output_text(one.path) == "".join(f"{word}\t{counts[word]}\n" for word in sorted(counts))
    assert parts(one.path) == parts(many.path)
    assert min(part.count(b"\n") for part in parts(one.path).values()) > len(counts) / 8


def test_spilling_with_a_combiner_changes_nothing_and_leaves_nothing(text, tmp_path, scratch):
    events = []
    result = Job(mapper=words, combiner=total, reducer=total).run(
        text, tmp_path / "out", listeners=[events.append]
    )
    assert dict(result.pairs()) == {word: str(n) for word, n in Counter(text.read_text().split()).items()}
    assert sum(event.spills for event in events if isinstance(event, TaskFinished)) > 0
    counters = result.counters[FRAMEWORK]
    assert counters["Combine input records"] == 1600 > counters["Combine output records"]
    assert counters["Combine output records"] == counters["Reduce input records"]
    assert not list(scratch.glob("*/*"))


@pytest.mark.parametrize("seed", range(6))
def test_a_chain_equals_its_steps_run_in_turn(seed):
    rng = random.Random(seed)
    table = random_table(rng, key_maker(rng), key_maker(rng))

    def swap(key, value):
        yield value, key

    def identity(key, values):
        return ((key, value) for value in values)

    job = Job(mapper=lambda _, line: table[int(line)]).then(Job(mapper=swap, reducer=listed))
    pairs = job.collect(map(str, range(len(table))), split_size=rng.choice([50, 700]), workers=1)
    assert repr(pairs) == repr(sequential(modelled(table, identity), swap, listed))


@pytest.mark.parametrize("mode", ["python", "compiled"])
@pytest.mark.parametrize("seed", range(3))
def test_word_counts_with_kernels_run_either_way(monkeypatch, mode, seed):
    monkeypatch.setattr(kernel, "mode", mode)
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("aé中😀", k=rng.randrange(1, 14))) for _ in range(30)]
    lines = [" ".join(rng.choices(vocabulary, k=5)) for _ in range(40)]
    pairs = Job(mapper=words, reducer=Sum, reducers=3).collect(lines, workers=1, split_size=900)
    assert sorted(pairs) == sorted(Counter(" ".join(lines).split()).items())


ODD_NUMBERS = {
    "integers": ([3, -7, 0, 2**40], [2**63 - 1, -(2**63), 2**62, 10**30, -(10**30)]),
    "floats": ([0.1, -0.0, 0.0, 1e16, -2.5], [float("nan"), float("inf")]),
}


@pytest.mark.parametrize("numbers", ODD_NUMBERS)
@pytest.mark.parametrize(
    ("aggregate", "fold"),
    [(Sum, sum), (Min, min), (Max, max), (Mean, lambda values: sum(values) / len(values))],
)
def test_aggregates_take_odd_numbers_among_plain_ones(aggregate, fold, numbers):
    rng, (plain, odd) = random.Random(1), ODD_NUMBERS[numbers]
    table = random_table(rng, lambda: rng.randrange(60), lambda: rng.choice(plain * 4 + odd))
    expected = modelled(table, lambda key, values: [(key, fold(list(values)))])
    assert repr(run_table(table, reducer=aggregate)) == repr(expected)


@pytest.mark.parametrize("seed", range(6))
def test_integer_keys_with_a_few_others(seed):
    rng = random.Random(seed)
    others = [(1.0, 2), (2**63 - 1, 0), (-(2**63), 0), "a"][: seed % 3 * 2]
    keys = [(a, b) for a in range(-3, 4) for b in range(4)] * 4 + others
    table = random_table(rng, lambda: rng.choice(keys), lambda: (rng.randrange(3), rng.randrange(-9, 9)))
    pairs = run_table(table, reducer=listed, sort_values=True, reducers=1 + seed // 3)
    assert repr(sorted(pairs, key=lambda pair: order(pair[0]))) == repr(
        modelled(table, listed, sort_values=True)
    )
