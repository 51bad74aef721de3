"""Results that are kept in scratch, and results as inputs."""

import datetime
import gc
import os
from dataclasses import dataclass
from decimal import Decimal

import psutil
import pytest
from support import FRAMEWORK, output_text, parts, total, words, write

from mapmill import Job, JobError, Mapper, Sum, UsageError
from mapmill.compiler import function

COUNT = Job(mapper=words, reducer=total)


@dataclass
class Point:
    x: int


class Slotted:
    __slots__ = ("x",)

    def __init__(self, x):
        self.x = x


@pytest.fixture
def text(tmp_path):
    return write(tmp_path / "in.txt", "a b a\nc a\n")


def files_in(scratch):
    return [path for path in scratch.rglob("*") if path.is_file()]


def test_pairs_keep_their_types():
    values = [
        2**70,
        None,
        (1, [2.5]),
        datetime.date(2026, 3, 1),
        Decimal("1.10"),
        {3},
        b"\xff",
        Point(1),
        "\t\n",
    ]
    first = Job(reducers=3).run(values)
    assert first.path is None
    assert Job().collect(first) == sorted(Job(reducers=0).run(first).pairs()) == list(enumerate(values))


def test_scratch_is_removed_on_close_or_collection(text, scratch):
    with COUNT.run(text) as result:
        assert files_in(scratch)
        assert list(result.pairs()) == list(result.pairs()) == [("a", 3), ("b", 1), ("c", 1)]
    assert not files_in(scratch)
    for use in result.pairs, result.to_arrow, lambda: Job().run(result):
        with pytest.raises(UsageError, match="has been closed"):
            use()
    pairs = COUNT.run(text).pairs()
    gc.collect()
    assert len(list(pairs)) == 3
    assert not files_in(scratch)


@pytest.mark.parametrize("options", [{}, {"task_timeout": 60}])
def test_a_dropped_result_does_not_wait_for_the_cycle_collector(options, text, scratch):
    gc.disable()
    try:
        Job().run(COUNT.run(text), **options)
        assert not files_in(scratch)
    finally:
        gc.enable()


def test_a_failed_run_keeps_nothing_and_spares_its_input(text, scratch):
    counts = Job(mapper=lambda offset, line: [(7, line)]).run(text)
    before = files_in(scratch)
    with pytest.raises(JobError, match=r"(?s)a pair from the result of <lambda>.*\(7, 'a b a'\)"):
        Job(mapper=lambda key, line: [(key, 1 / 0)]).run(counts)
    assert files_in(scratch) == before


def test_side_outputs_of_every_step_are_kept(text, tiny_limits):
    class Noting(Mapper):
        def map(self, key, line):
            self.context.write("seen", key, len(line))
            yield key, line

    result = Job(mapper=Noting).then(Job()).then(COUNT).run(write(text, "a b\n" * 500))
    assert list(result.pairs("seen")) == [(4 * n, 3) for n in range(500)]
    assert list(result.pairs()) == [("a", 500), ("b", 500)]


@pytest.mark.parametrize("output_format", ["text", "csv", "jsonl", "parquet", "sequencefile"])
def test_a_folder_result_is_read_as_pairs_reads_it(output_format, text, tmp_path):
    result = COUNT.run(text, tmp_path / "out", output_format=output_format, reducers=2)
    again = Job(input_format="wholefile").run(result, skip_header=True, encoding="utf-16")
    assert list(again.pairs()) == sorted(result.pairs())
    assert again.counters[FRAMEWORK]["Map input records"] == 3


def test_results_and_files_in_one_list(text, tmp_path):
    inputs = [COUNT.run(text), write(tmp_path / "more.txt", "b\t10\n"), COUNT.run(text, tmp_path / "out")]
    job = Job(mapper=lambda word, count: [(word, int(count))], reducer=Sum, input_format="keyvalue")
    job.run(inputs, tmp_path / "sum")
    assert output_text(tmp_path / "sum") == "a\t6\nb\t12\nc\t2\n"
    with pytest.raises(UsageError, match="printed"):
        job.run(COUNT.run(text, "-"))


def test_pieces_do_not_depend_on_how_a_result_was_chunked(request, tmp_path):
    class Sizes(Mapper):
        seen = 0

        def map(self, key, value):
            self.seen += 1

        def cleanup(self):
            yield self.context.partition, self.seen

    whole = Job().run(range(250))
    request.getfixturevalue("tiny_limits")
    for name, result in ("whole", whole), ("cut", Job().run(range(250))):
        Job(mapper=Sizes, reducers=0).run(result, tmp_path / name, split_size=6400)
    assert parts(tmp_path / "whole") == parts(tmp_path / "cut")
    assert output_text(tmp_path / "cut") == "0\t100\n1\t100\n2\t50\n"


@pytest.mark.parametrize("workers", [1, 2])
def test_instances_belong_to_each_runs_classes(workers):
    def check(key, value):
        yield key, (isinstance(value, Slotted | Point), value)

    passed_on = Job().run(Job().run([Point(1), Slotted(2)]))  # These jobs know neither class.
    checked = Job(mapper=check).run(passed_on, workers=workers)
    assert [(is_own, type(value)) for _, (is_own, value) in checked.pairs()] == [
        (True, Point),
        (True, Slotted),
    ]


def test_rounds_share_workers_until_a_setting_changes(monkeypatch):
    class Where(Mapper):
        def map(self, key, value):
            yield key, (os.getpid(), os.environ.get("ROUND"), self.context.cached("first", lambda: value))

    job = Job(mapper=Where)
    seen = [next(job.run([n], workers=1, task_timeout=60).pairs())[1] for n in range(2)]
    monkeypatch.setenv("ROUND", "last")
    [(_, (other, setting, _))] = job.run([2], workers=1, task_timeout=60).pairs()
    assert seen == [(seen[0][0], None, 0), (seen[0][0], None, 1)]
    assert setting == "last"
    assert not psutil.pid_exists(seen[0][0])
    assert os.getpid() != other != seen[0][0]


def test_rounds_share_compiled_code_and_see_new_values(monkeypatch, capsys):
    compiled, original = [], function.compile_function
    monkeypatch.setattr(function, "compile_function", lambda *given: compiled.append(1) or original(*given))

    def shift(key, value):
        yield key, value * factor + table[0]

    job, result, expected = Job(mapper=shift), Job().run([1]), 1
    for factor in range(1, 13):
        table = [factor] * 20
        result, expected = job.run(result, explain=True), expected * factor + factor
    assert list(result.pairs()) == [(0, expected)]
    assert capsys.readouterr().err.count("runs natively on all") == 12
    assert len(compiled) <= 3
