import dataclasses
import datetime
import time
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pyarrow.compute as pc
import pytest
from support import FRAMEWORK, output_text, parts, total, words, write

from mapmill import (
    Count,
    InputError,
    Job,
    Join,
    Mapper,
    Max,
    Mean,
    OutputError,
    Reducer,
    Sum,
    Top,
    UsageError,
)
from mapmill.model.events import PhaseStarted
from mapmill.runtime.planning import memory
from mapmill.runtime.tasks import map_output

WORDCOUNT = Job(mapper=words, combiner=total, reducer=total)
Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Visit:
    page: str


def yielding(*pairs, **job):
    return Job(mapper=lambda *_: list(pairs), **job)


def test_run_writes_hadoops_output_and_counters(tmp_path):
    source = write(tmp_path / "in.txt", "hello tom\n\nhello jim\n")
    result = WORDCOUNT.run(source, tmp_path / "out")
    assert sorted(path.name for path in result.path.iterdir()) == ["_SUCCESS", "part-r-00000"]
    assert output_text(result.path) == "hello\t2\njim\t1\ntom\t1\n"
    assert list(result.pairs()) == [("hello", "2"), ("jim", "1"), ("tom", "1")]
    counters = result.counters[FRAMEWORK]
    names = "MAP_INPUT_RECORDS MAP_OUTPUT_RECORDS COMBINE_OUTPUT_RECORDS REDUCE_INPUT_GROUPS"
    assert [counters[name] for name in (*names.split(), "REDUCE_OUTPUT_RECORDS")] == [3, 4, 3, 3, 3]
    assert counters["Map input records"] == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out"]


def test_a_mapper_gets_every_line_with_its_byte_offset():
    assert Job().collect({"a": ["é", "", "x"], "b": ["y\n"]}, reducers=0) == [
        (0, "é"),
        (3, ""),
        (4, "x"),
        (0, "y"),
    ]


def test_how_values_are_written(tmp_path):
    pairs = [
        (None, "v"),
        (None, None),
        ("k", None),
        (1, (2.5, ["a", b"\xff"])),
        (datetime.date(2020, 1, 2), True),
    ]
    result = yielding(*pairs, reducers=0).run(write(tmp_path / "in", "x"), tmp_path / "out")
    assert parts(result.path) == {"part-m-00000": b"v\nk\n1\t2.5\ta\t\xff\n2020-01-02\tTrue\n"}


def test_keys_go_to_the_parts_that_hadoop_picks(tmp_path):
    source = write(tmp_path / "in", "x")
    result = yielding(("hello", 1), ("é", 1), (-1, 1), (9, 1), reducers=7).run(source, tmp_path / "out")
    found = {
        line.split(b"\t")[0]: int(name[-5:])
        for name, part in parts(result.path).items()
        for line in part.splitlines()
    }
    low = 0x7FFFFFFF
    assert found == {b"hello": 127791473 % 7, "é".encode(): (-1017 & low) % 7, b"-1": low % 7, b"9": 2}
    assert len(parts(result.path)) == 7


def test_a_partitioner_picks_the_part(tmp_path):
    job = Job(mapper=words, reducer=Sum, reducers=2, partitioner=lambda word, reducers: int(word < "c"))
    result = job.run(write(tmp_path / "in", "a b c d"), tmp_path / "out")
    assert parts(result.path) == {"part-r-00000": b"c\t1\nd\t1\n", "part-r-00001": b"a\t1\nb\t1\n"}


def test_a_number_written_in_the_job_wins_with_a_notice(tmp_path, capsys):
    result = Job(reducers=2).run(write(tmp_path / "in", "a"), tmp_path / "out", reducers=5)
    assert len(parts(result.path)) == 2
    assert "--reducers 5 is ignored" in capsys.readouterr().err


@pytest.mark.parametrize("workers", [None, 2])
def test_values_are_taken_as_they_were_and_keep_their_types(workers):
    class Local:
        def __eq__(self, other):
            return type(other) is Local

    def mapper(_, line):
        growing = []
        for word in line.split():
            growing.append(word)
            yield Point(1, 2), growing
        yield from [("v", Visit("/")), ("v", Local()), ("v", Decimal("1.10")), ("v", (1, {2}))]

    pairs = Job(mapper=mapper).collect(["a b"], workers=workers)
    values = [Visit("/"), Local(), Decimal("1.10"), (1, {2}), ["a"], ["a", "b"]]
    assert [value for _, value in pairs] == values
    assert type(pairs[-1][0]) is Point


def test_the_first_of_equal_keys_stands_for_all():
    assert (
        repr(yielding((1.0, "a"), (True, "b"), (1, "c"), reducer=Join("")).collect(["x"])) == "[(1.0, 'abc')]"
    )


def test_sum_adds_decimals_and_arrays():
    assert yielding(("k", Decimal("0.1")), ("k", 2), reducer=Sum).collect(["x", "y"]) == [
        ("k", Decimal("4.2"))
    ]
    [(_, vector)] = yielding(("k", np.array([1, 2])), reducer=Sum).collect(["x", "y"])
    assert vector.tolist() == [2, 4]


@pytest.mark.parametrize("workers", [None, 2])
def test_each_piece_gets_a_fresh_mapper_that_knows_its_file(workers):
    class Lines(Mapper):
        seen = []  # noqa: RUF012

        def setup(self):
            yield self.context.input_file.name, self.context.conf["greeting"]

        def map(self, offset, line):
            self.seen.append(line)

        def cleanup(self):
            yield self.context.input_file.name, "+".join(self.seen)

    job = Job(mapper=Lines, reducer=Join(" "), conf={"greeting": "no"})
    files = {f"dir/{n:02}.txt": ["x", str(n)] for n in range(20)}
    for _ in range(2):
        assert job.collect(files, conf={"greeting": "hi"}, workers=workers) == [
            (f"{n:02}.txt", f"hi x+{n}") for n in range(20)
        ]
    assert Lines.seen == []


def test_a_class_sees_a_variable_changed_between_runs():
    factor = 2

    class Scaled(Mapper):
        def map(self, offset, line):
            yield line, factor

    assert Job(mapper=Scaled).collect(["a"]) == [("a", 2)]
    factor = 3
    assert Job(mapper=Scaled).collect(["a"]) == [("a", 3)]


RANK = 0


def ranking(key, values):
    global RANK
    RANK += 1
    yield key, RANK


@pytest.mark.usefixtures("tiny_limits")
def test_only_reducers_without_state_share_a_partition():
    def reduce_tasks(reducer):
        events = []
        pairs = Job(mapper=words, reducer=reducer).collect(lines, listeners=[events.append], workers=1)
        return pairs, [e.tasks for e in events if isinstance(e, PhaseStarted) and e.phase == "reduce"]

    lines, seen = [f"w{n:03}" for n in range(400)], []

    def remembering(key, values):
        seen.append(key)
        yield key, len(seen)

    assert reduce_tasks(total)[1] > [1]
    for reducer in (ranking, ranking, remembering):
        assert reduce_tasks(reducer) == ([(line, n) for n, line in enumerate(lines, 1)], [1])


def test_context_counts_and_finds_side_files(tmp_path):
    class Filter(Mapper):
        def setup(self):
            self.stop = self.context.file("stop.txt").read_text().split()

        def map(self, offset, line):
            self.context.count("words", "stopped" if line in self.stop else "kept")

    job = Job(mapper=Filter, files=[write(tmp_path / "lists/stop.txt", "a b")])
    result = job.run(write(tmp_path / "in", "a\nb\nc\n"), tmp_path / "out")
    assert result.counters["words"] == {"stopped": 2, "kept": 1}
    assert result.counters["words"]["never"] == 0


def test_a_chain_passes_typed_pairs_and_no_file():
    class ByCount(Mapper):
        def map(self, word, count):
            assert self.context.input_file is None
            yield "top", (count, word)

    job = WORDCOUNT.then(Job(mapper=ByCount, reducer=Top(2)))
    assert job.collect(["a " * 10 + "b " * 9 + "c"]) == [("top", (10, "a")), ("top", (9, "b"))]
    assert len(WORDCOUNT.steps) == 1


def test_batch_steps_take_and_yield_columns():
    class Upper(Mapper):
        def map_batch(self, keys, values):
            upper = pc.utf8_upper(values.split().items.to_arrow())
            yield upper, np.ones(len(upper))

    class Lengths(Reducer):
        def reduce_batch(self, keys, groups):
            yield keys, groups.lengths()

        def cleanup(self):
            yield "end", None

    assert Job(mapper=Upper, reducer=Lengths).collect(["a b", "A"]) == [("A", 2), ("B", 1), ("end", None)]


@pytest.mark.usefixtures("tiny_limits")
def test_a_long_group_streams_and_may_be_left_unread(tmp_path):
    def first_two(key, values):
        yield key, (next(values), next(values))

    job = Job(mapper=lambda _, line: [(key, n) for n in range(500) for key in "ab"], reducer=first_two)
    result = job.run(write(tmp_path / "in", "x"), tmp_path / "out")
    assert output_text(result.path) == "a\t0\t1\nb\t0\t1\n"
    assert result.counters[FRAMEWORK]["Reduce input records"] == 1000


def test_empty_input_gives_an_empty_part(tmp_path):
    result = WORDCOUNT.then(Job(reducer=Max)).run(write(tmp_path / "in", ""), tmp_path / "out")
    assert parts(result.path) == {"part-r-00000": b""}
    assert list(result.pairs()) == WORDCOUNT.collect([]) == []


def test_print_in_a_step_goes_to_stderr(capsys):
    Job(mapper=lambda _, line: print("seen", line)).collect(["a"])
    captured = capsys.readouterr()
    assert (captured.out, captured.err.splitlines()[0]) == ("", "seen a")
    assert "read 1 record, but its mapper emitted no pairs" in captured.err


class Misspelt(Mapper):
    def mapper(self, key, value): ...


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"combiner": Count}, "Count cannot be a combiner"),
        ({"combiner": Mean}, "Mean cannot be a combiner"),
        ({"combiner": Top(1)}, "Top cannot be a combiner"),
        ({"reducer": Join}, r"pass reducer=Join\(...\)"),
        ({"mapper": lambda line: None}, "must take two arguments"),
        ({"mapper": Misspelt}, r"neither map\(\) nor map_batch\(\)"),
        ({"mapper": Sum}, "must be a subclass of mapmill.Mapper"),
        ({"reducer": total, "reducers": 0}, "would never run"),
        ({"reducers": -1}, "whole number"),
    ],
)
def test_a_job_written_wrongly_is_refused_at_once(arguments, message):
    with pytest.raises(UsageError, match=message):
        Job(**arguments)


def test_a_combiner_that_adds_floats_gives_one_answer_under_any_budget(monkeypatch):
    def amounts(offset, line):
        yield int(line) % 7, 1 / (int(line) + 1)

    def add(key, values):
        yield key, sum(values)

    job, lines = Job(mapper=amounts, combiner=add, reducer=add), list(map(str, range(20_000)))
    roomy = job.collect(lines, workers=1)
    limits = memory.plan_limits
    monkeypatch.setattr(
        memory, "plan_limits", lambda *given: dataclasses.replace(limits(*given), buffer_bytes=1500)
    )
    assert job.collect(lines, workers=1) == roomy
    monkeypatch.setattr(map_output, "COMBINER_LOT", 100)
    in_small_lots = job.collect(lines, workers=1)
    assert in_small_lots != roomy
    assert dict(in_small_lots) == pytest.approx(dict(roomy), rel=1e-12)


def test_a_resume_that_starts_afresh_keeps_the_steps_of_an_earlier_run(tmp_path):
    job, steps = Job().then(Job()), tmp_path / "steps"
    job.run(write(tmp_path / "a.txt", "a\n"), tmp_path / "first", keep_steps=steps)
    with pytest.raises(OutputError, match="step-1 already exists"):
        job.run(write(tmp_path / "b.txt", "b\n"), tmp_path / "second", keep_steps=steps, resume=True)
    assert (steps / "step-1/part-r-00000").read_text() == "0\ta\n"


def test_of_several_failing_records_the_first_is_shown(tmp_path):
    class Late(Mapper):
        def map_batch(self, keys, values):
            time.sleep(0.2 if keys[0] == 0 else 0)
            raise InputError(f"bad record at {keys[0]}")

    with pytest.raises(InputError, match=r"at 0$"):
        Job(mapper=Late).run(
            write(tmp_path / "a.txt", "a\n" * 99), tmp_path / "out", workers=2, split_size=20
        )
