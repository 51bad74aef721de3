"""The mistakes that people make in their first jobs, and what they are told."""

import asyncio
import statistics
import sys

import numpy as np
import pytest
from support import MAPMILL, mapmill, run, write

from mapmill import Job, JobError, Mapper, Reducer
from mapmill.columns import Lists, Numbers, Tuples, column


def numbers(offset, line):
    yield "key", int(line)


def failure(job, lines=("1", "2"), **options):
    with pytest.raises(JobError) as caught:
        job.collect(lines, **options)
    assert "collector.py" not in str(caught.value)
    return str(caught.value)


def sorted_in_place(key, amounts):
    amounts.sort()
    yield key, amounts


class Spread(Reducer):
    def reduce(self, key, amounts):
        yield key, max(amounts) - min(amounts)


def first_after_counting(key, amounts):
    count = sum(1 for _ in amounts)
    yield count, next(amounts)


NOT_A_LIST = "Hint: `amounts` is an iterator, not a list. Start with `amounts = list(amounts)`."
ONLY_ONCE = (
    "Hint: `amounts` can be read only once, and is empty the second time. "
    "Start with `amounts = list(amounts)`."
)


@pytest.mark.parametrize("count", [2, 300], ids=["short group", "streamed group"])
@pytest.mark.parametrize(
    ("reducer", "hint"),
    [
        (lambda key, amounts: [(key, len(amounts))], NOT_A_LIST),
        (lambda key, amounts: [(key, amounts[0])], NOT_A_LIST),
        (lambda key, amounts: [(key, reversed(amounts))], NOT_A_LIST),
        (sorted_in_place, NOT_A_LIST),
        (lambda key, amounts: [(key, sum(amounts) / len(list(amounts)))], ONLY_ONCE),
        (lambda key, amounts: [(sum(amounts), statistics.median(amounts))], ONLY_ONCE),
        (Spread, ONLY_ONCE),
        (first_after_counting, ONLY_ONCE),
        (sum, "Sum, Min and Max are ready made."),
    ],
)
def test_values_taken_for_a_list(tiny_limits, reducer, hint, count):
    assert failure(Job(numbers, reducer=reducer), ["1"] * count).endswith(hint)


def test_the_hint_comes_from_a_worker_and_from_a_step_on_columns(tmp_path):
    def mean(key, amounts):
        yield key, sum(amounts) / len(amounts)

    assert failure(Job(numbers, combiner=mean), workers=2).endswith(NOT_A_LIST)
    assert failure(Job(numbers, reducer=mean), ["1234567"] * 150_000).endswith(NOT_A_LIST)


@pytest.mark.parametrize(
    "reducer",
    [
        lambda key, amounts: [(key, sum(amounts) / 0)],
        lambda key, amounts: [(key, len(5))],
        lambda key, amounts: [(next(amounts) / 0, next(amounts))],
    ],
)
def test_another_error_gets_no_hint(reducer):
    assert "Hint" not in failure(Job(numbers, reducer=reducer))


class EarlyContext(Mapper):
    def __init__(self):
        self.limit = self.context.conf["limit"]

    def map(self, offset, line):
        yield line, self.limit


class NoSelf(Mapper):
    def map(offset, line):
        yield line, 1


@pytest.mark.parametrize(
    ("job", "hint"),
    [
        (Job(lambda line, key: [(line.split(), 1)]), "`line` is the line's offset, and `key` the line."),
        (Job(reducer=lambda key, texts: [(key, sum(texts))]), "yield int(...) or float(...) there."),
        (Job(EarlyContext), "self.context is there from setup() on, not in __init__()."),
        (Job(NoSelf), "a method takes self first."),
    ],
)
def test_other_mistakes_get_their_hints(job, hint):
    assert (message := failure(job)).endswith(hint)
    assert "contextlib" not in message


def cancelled(*_):
    raise asyncio.CancelledError


class Exiting:
    def __str__(self):
        sys.exit(0)


class Printing:
    def __str__(self):
        print("text")


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(cancelled), "CancelledError"),
        (Job(numbers, reducers=2, partitioner=lambda *_: sys.exit(0)), "SystemExit"),
        (Job(lambda *_: [("key", Exiting())]), "SystemExit"),
        (Job(lambda *_: [("key", Printing())]), "for the key 'key': a Printing has no text"),
    ],
)
def test_whatever_the_users_code_raises_fails_the_job(tmp_path, job, message, workers):
    with pytest.raises(JobError, match=message):
        job.run(write(tmp_path / "in.txt", "1"), tmp_path / "out", workers=workers)


def test_a_job_file_that_exits_is_no_success(tmp_path):
    write(tmp_path / "job.py", "import sys\nsys.exit()")
    done = mapmill("run", "job.py", write(tmp_path / "in.txt", "1"), "out", cwd=tmp_path, expect=1)
    assert "job.py exited while it was being loaded, so no job ran" in done.stderr


@pytest.mark.parametrize(
    ("wrap", "value"),
    [
        (lambda array: array, lambda n: n),
        (column, lambda n: n),
        (lambda array: Tuples(column(array)), lambda n: (n,)),
        (lambda array: Lists(np.array([0, 1]), Numbers(array)), lambda n: [n]),
    ],
)
def test_an_array_may_be_filled_again_after_its_yield(wrap, value):
    class Refilling(Mapper):
        def map_batch(self, keys, lines):
            array = np.zeros(1, np.int64)
            for array[0] in range(3):
                yield ["key"], wrap(array)

    assert Job(Refilling).collect(["a"]) == [("key", value(n)) for n in range(3)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("arguments", "code", "stdout", "stderr"),
    [
        ("- out <&-", 1, "", "mapmill: the input is -, but there is no standard input\n"),
        ("in.txt - >&-", 1, "", "mapmill: the output is -, but there is no standard output\n"),
        ("in.txt - 2>&-", 0, "a\t1\n", ""),
    ],
)
def test_a_closed_standard_stream(tmp_path, arguments, code, stdout, stderr):
    write(tmp_path / "in.txt", "a")
    done = run(["sh", "-c", f'"$@" wordcount {arguments}', "sh", *MAPMILL], code, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (stdout, stderr)
