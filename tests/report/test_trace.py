import io
import re

import pytest
from rich.cells import cell_len
from support import ROOT, mapmill, parts, total, words, write

from mapmill import Count, Job, JobError, Join, Mapper, Mean, Reducer, Sum
from mapmill.columns import Numbers
from mapmill.report import Trace

DATA = ROOT / "examples" / "data"


def traced(job, lines, **options):
    file = io.StringIO()
    job.collect(lines, listeners=[Trace(file)], **options)
    return file.getvalue()


def boxes(trace):
    """[(title, lines)], with single spaces between words."""
    found = re.findall(r"^\+-- (.*?) -*\n((?:\|.*\n)*)", trace, re.MULTILINE)
    return [(title, [" ".join(line[1:].split()) for line in body.splitlines()]) for title, body in found]


def box(trace, name):
    [lines] = [lines for title, lines in boxes(trace) if title.startswith(name)]
    return lines


def test_the_whole_drawing():
    job = Job(mapper=words, combiner=total, reducer=total, reducers=2)
    drawn = traced(job, {"a.txt": ["b a b", ""], "b.txt": ["a"]})
    assert re.sub("-{4,}", "----", drawn) == (
        "+-- MAP: words ----\n"
        "| task 0: a.txt\n"
        "|   (0, 'b a b') -> ('b', 1) ('a', 1) ('b', 1)\n"
        "|   (6, '')      -> nothing\n"
        "| task 1: b.txt\n"
        "|   (0, 'a')     -> ('a', 1)\n"
        "+----\n    |  4 pairs\n    v\n"
        "+-- COMBINE: total ----\n"
        "| Each map task combines its own pairs, so that fewer are shuffled.\n|\n"
        "| task 0: a.txt\n|   ('a', 1)\n|   ('b', 2)\n"
        "| task 1: b.txt\n|   ('a', 1)\n"
        "+----\n    |  3 pairs\n    v\n"
        "+-- SHUFFLE ----\n"
        "| Pairs are sorted by key, and each key's values are gathered.\n|\n"
        "| partition 0\n|   'a' -> [1, 1]\n"
        "| partition 1\n|   'b' -> [2]\n"
        "+----\n    |  2 groups\n    v\n"
        "+-- REDUCE: total ----\n"
        "| partition 0\n|   ('a', 2)\n"
        "| partition 1\n|   ('b', 2)\n"
        "+----\n\n"
    )


class Lengths(Mapper):
    """Each word with
    its length.

    This paragraph is not shown.
    """

    def map_batch(self, keys, values):
        found = values.split().items
        yield found, Numbers(found.lengths())


def plain_lengths(offset, line):
    for word in line.split():
        yield word, len(word)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("mapper", [Lengths, plain_lengths], ids=["batch on threads", "plain in processes"])
def test_a_chain_with_aggregates(mapper, workers):
    job = Job(mapper=mapper, reducer=Sum).then(Job(reducer=Mean, name="average"))
    trace = traced(job, ["ab c ab", "c"], workers=workers)
    titles, lines = zip(*boxes(trace))
    assert [title.split(":")[0] for title in titles] == ["MAP", "COMBINE", "SHUFFLE", "REDUCE"] * 2
    assert lines[0][-2:] == ["(0, 'ab c ab') -> ('ab', 2) ('c', 1) ('ab', 2)", "(8, 'c') -> ('c', 1)"]
    assert (lines[0][0] == "Each word with its length.") == (mapper is Lengths)
    assert lines[1][-2:] == lines[3][-2:] == ["('ab', 4)", "('c', 2)"]
    assert "Step 2 of 2: average" in trace
    assert "From here on, a value is (total, count)." in lines[5]
    assert lines[6][-2:] == ["'ab' -> [(4, 1)]", "'c' -> [(2, 1)]"]
    assert lines[7][-2:] == ["('ab', 4.0)", "('c', 2.0)"]


def test_join_is_not_said_to_combine():
    assert "COMBINE" not in traced(Job(mapper=words, reducer=Join(",")), ["a a"])


def test_pairs_from_setup_and_cleanup_and_skipped_records():
    class Totals(Mapper):
        def setup(self):
            self.sum = 0
            yield "start", None

        def map(self, offset, line):
            self.sum += int(line)

        def cleanup(self):
            yield "sum", self.sum

    trace = traced(Job(mapper=Totals, reducers=0), ["1", "x", "2"], max_bad_records=1)
    assert box(trace, "MAP")[1:] == [
        "setup() -> ('start', None)",
        "(0, '1') -> nothing",
        "(2, 'x') -> skipped as a bad record",
        "(4, '2') -> nothing",
        "cleanup() -> ('sum', 3)",
    ]
    assert "With no reducers" in trace


def test_a_mapper_may_have_its_values_shown_its_own_way():
    class Packed(Mapper):
        def map(self, offset, line):
            yield "k", 1002

        def value_for_trace(self, value):
            return self.context.input_names[0], value % 1000

    trace = traced(Job(mapper=Packed), ["x"])
    assert box(trace, "MAP")[-1] == "(0, 'x') -> ('k', ('input', 2))"
    assert box(trace, "SHUFFLE")[-1] == "'k' -> [('input', 2)]"
    assert box(trace, "REDUCE")[-1] == "('k', 1002)"


def test_pairs_that_lag_are_not_matched_to_records():
    class OneBehind(Mapper):
        pairs_lag, held = True, ()

        def map(self, offset, line):
            earlier, self.held = self.held, [(line, 1)]
            return earlier

        def cleanup(self):
            return self.held

    trace = traced(Job(mapper=OneBehind), ["a", "b"])
    assert box(trace, "INPUT")[1:] == ["(0, 'a')", "(2, 'b')"]
    assert box(trace, "MAP")[1:] == ["('a', 1)", "('b', 1)"]


@pytest.mark.usefixtures("tiny_limits")
def test_a_large_input_is_cut_short_with_true_counts():
    lines = [f"hot w{n:03} " + "hot " * 20 for n in range(300)]
    trace = traced(Job(mapper=words, reducer=total), lines, workers=1)
    assert len(trace.splitlines()) < 70
    assert box(trace, "MAP")[-1] == "... and 291 more records"
    assert "... 16 more" in trace
    groups = box(trace, "SHUFFLE")
    assert groups[3:5] == ["'hot' -> [1, 1, 1, 1, 1, 1, ... 6,294 more]", "'w000' -> [1]"]
    assert groups[-1] == "... and 292 more groups"
    assert box(trace, "REDUCE")[1] == "('hot', 6300)"


def test_empty_partitions_of_many_are_summed_up():
    trace = traced(Job(mapper=words, reducer=Count, reducers=100), ["a"], workers=1)
    assert box(trace, "REDUCE")[-3:] == [
        "partition 28",
        "('a', 1)",
        "... and 99 more partitions, with 0 pairs",
    ]


def test_tracing_changes_no_output(tmp_path):
    class Numbered(Reducer):
        seen = 0

        def reduce(self, key, values):
            self.seen += 1
            yield key, (self.seen, *values)

    source = write(tmp_path / "in.txt", "".join(f"w{n % 7} w{n % 90}\n" for n in range(200)))
    job = Job(mapper=plain_lengths, reducer=Numbered, reducers=3)
    plain = job.run(source, tmp_path / "plain", quiet=True)
    watched = job.run(source, tmp_path / "watched", quiet=True, listeners=[Trace(io.StringIO())])
    assert parts(watched.path) == parts(plain.path)
    assert watched.counters["Map-Reduce Framework"]["Map output records"] == 400


def test_odd_values_stay_short_and_harmless():
    class Shouting:
        def __repr__(self):
            return "\x1b[2J\n+-- fake"

    class Broken:
        def __repr__(self):
            raise RuntimeError

    def odd(offset, line):
        yield from ((0, value) for value in (Shouting(), Broken(), 10**5000, "x" * 10**6))

    trace = traced(Job(mapper=odd), {"\x1b[31m.txt": ["\x07"]})
    assert all(line.isprintable() and len(line) < 120 for line in trace.split("\n"))
    assert len(boxes(trace)) == 3
    assert r"\x1b[2J\n+-- fake" in trace


def test_bytes_are_shown_as_text_where_they_are_text():
    trace = traced(Job(mapper=lambda offset, line: [(line.encode(), b"\xff")]), ["你好"])
    assert box(trace, "REDUCE")[-1] == r"(b'你好', b'\xff')"


def test_arrows_line_up_after_wide_characters():
    trace = traced(Job(mapper=words, reducer=total), ["你好 hello 世界上的人"])
    shuffle = trace[trace.index("SHUFFLE") :].splitlines()
    assert [cell_len(line.split("->")[0]) for line in shuffle if "->" in line] == [17] * 3


def test_a_failed_job_shows_how_far_it_came_and_the_trace_can_be_used_again():
    def failing(key, values):
        raise ValueError

    file = io.StringIO()
    trace = Trace(file)
    with pytest.raises(JobError):
        Job(mapper=words, reducer=failing).collect(["a"], listeners=[trace])
    assert box(file.getvalue(), "MAP")[-1] == "(0, 'a') -> ('a', 1)"
    assert "The job stopped in the reduce phase, after 0 of 1 task." in file.getvalue()
    Job(mapper=words, reducer=total).collect(["b"], listeners=[trace])
    assert len(boxes(file.getvalue())) == 4


@pytest.mark.parametrize(
    ("command", "source", "shown"),
    [
        ("wordcount", "words.txt", "('the', 1) ('mill', 1)"),
        ("index", "pages", "('grain', ('bread.txt', 1))"),
        ("friends", "friends.txt", "('Ann,Cai', 'Bo,Dee')"),
    ],
)
def test_built_in_jobs_trace_to_stderr_alone(command, source, shown):
    done = mapmill(command, DATA / source, "-", "--trace", "--quiet")
    assert shown in done.stderr
    assert done.stdout == mapmill(command, DATA / source, "-").stdout
