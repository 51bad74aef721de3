"""Every format writes all of a value, the same in every run, or refuses it and names its key."""

import array
import dataclasses
import datetime
import types
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import read_back, values, written
from support import mapmill, output_text, python, write

from mapmill import Job, JobError, Join, Mapper
from mapmill.compat.mrjob.protocol import ReprProtocol

FORMATS = ["text", "csv", "jsonl", "parquet", "sequencefile"]
LONG = list(range(2000))
MOMENT = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
Pair = namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    v: object
    cv: object = None


class Bare:
    pass


class Own:
    def __init__(self, part, show):
        self.part, self.show = part, show

    def __str__(self):
        return f"Own of {self.show(self.part)}"


ARRAYS = {
    "long": (np.arange(2000), LONG),
    "digits": (np.array([1 / 3, 1e-12]), [1 / 3, 1e-12]),
    "rows": (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
    "no dimensions": (np.array(7), 7),
    "text": (np.array(["a b", "中"]), ["a b", "中"]),
    "masked": (np.ma.array([1, 2], mask=[False, True]), [1, None]),
    "nanoseconds": (np.array([MOMENT, None], "M8[ns]"), [MOMENT, None]),
    "records": (np.array([(MOMENT, LONG)], "M8[ns], (2000,)i8"), [(MOMENT, LONG)]),
    "array": (array.array("q", LONG), LONG),
    "deque": (deque([np.arange(2)]), [[0, 1]]),
    "Arrow": (pa.chunked_array([LONG]), LONG),
    "pandas": (pd.Series(["a", "b", "a"]).unique(), ["a", "b"]),
}
HOLDERS = {
    "dataclass": lambda value: Point(value, [value]),
    "named tuple": lambda value: {"p": Pair(value, 1)},
    "namespace": lambda value: types.SimpleNamespace(a={"b": Point(value)}),
    "ordered": lambda value: OrderedDict(a=value),
    "defaultdict": lambda value: defaultdict(list, a=value),
    "own repr": lambda value: Own(value, repr),
}
TABLES = [
    pd.DataFrame({"n": LONG}),
    pd.Series([1]),
    pl.DataFrame({"n": [1]}),
    pl.Series(LONG),
    pa.table({"n": [1]}),
]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_is_written_as_its_list(name, form):
    for hold in lambda v: v, lambda v: ("a", [v]), lambda v: {"a": {"b": v}}:
        found, expected = (written(form, [("k", hold(value))]) for value in ARRAYS[name])
        assert found == expected or (name, form) == ("no dimensions", "sequencefile")
    found, expected = (written(form, [(None, {"a": value})]) for value in ARRAYS[name])
    assert found == expected


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_array_inside_an_object_is_written_as_its_list(holder):
    for value, items in ARRAYS.values():
        assert written("text", [("k", HOLDERS[holder](value))]) == f"k\t{HOLDERS[holder](items)}\n".encode()


def test_arrays_that_would_look_alike_are_not_mixed_up():
    other = [*LONG[:999], -1, *LONG[1000:]]
    assert (
        written("text", [(None, Point(np.array(LONG), np.array(other)))])
        == f"{Point(LONG, other)}\n".encode()
    )
    unlabelled = Own([np.array(LONG), np.array(other)], lambda arrays: " ".join(map(repr, arrays)))
    for value in unlabelled, Own(np.array(LONG), str):
        with pytest.raises(JobError, match="the key 'k': the text of this Own leaves values out"):
            written("text", [("k", value)])


def test_text_that_is_whole_stays_as_str_gives_it():
    hidden = Own(TABLES[0], lambda frame: f"{len(frame)} rows... {{0x}}")
    for value in hidden, Counter("abb"), {10, 3}, range(5), Point("..."), {"a": np.float64(1.5), "b": MOMENT}:
        assert written("text", [("k", value)]) == f"k\t{value}\n".encode()


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("value", "advice"),
    [
        *((table, "Yield its rows") for table in TABLES),
        (Bare(), "Yield its fields"),
        (iter([1]), "Write list"),
        (map(str, [1]), "Write list"),
        (written, "Yield its fields"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_has_no_whole_text_is_refused_with_its_key(value, advice, form):
    for held in value, {"a": [value]}:
        with pytest.raises(JobError, match=f"the key 'bad': .*{advice}"):
            written(
                form,
                [("good", None), ("bad", held), ("later", None)]
                if form != "sequencefile"
                else [("bad", held)],
            )
    with pytest.raises(JobError, match="the key 'bad'"):
        written(form, [("bad", Point(value))])


def test_other_values_that_text_cannot_show():
    loop = {}
    loop["self"] = [loop]
    for value, message in (loop, "holds itself"), (10**5000, "digits"), (defaultdict(lambda: 0), "dict"):
        with pytest.raises(JobError, match=f"the key 'k': .*{message}"):
            written("text", [("k", value)])


def test_a_generator_is_refused_with_its_key_and_the_fix():
    job = Job(reducer=lambda key, lines: [(key, (line for line in lines))])
    with pytest.raises(JobError, match=r"at the key 0: .* Write list\(...\) around it"):
        job.collect(["a"])


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_two_keys_that_json_writes_alike_are_refused(form):
    assert b"true" in written(form, [("k", {2024: 1, "all": 2, True: 3})])
    with pytest.raises(JobError, match=r"the key 'k': two of the keys \[2024, '2024'\] are one name"):
        written(form, [("k", [{"by year": {2024: 1, "2024": 2}}])])


def test_a_set_of_strings_is_the_same_in_every_run(tmp_path):
    script = """from mapmill import Job
Job(lambda _, line: [(None, (set(line), {"k": frozenset(line)}))]).run("in", "-")"""
    write(tmp_path / "in", "dcabe")
    items = "{'a', 'b', 'c', 'd', 'e'}"
    for seed in "12":
        done = python("-c", script, cwd=tmp_path, env={"PYTHONHASHSEED": seed})
        assert done.stdout == f"{items}\t{{'k': frozenset({items})}}\n"


class ArrayAside(Mapper):
    def map(self, offset, line):
        self.context.write("aside", line, np.arange(2000))
        yield line, np.arange(2000)


def test_join_side_outputs_and_rejected_records_are_whole(tmp_path):
    source, fields = write(tmp_path / "in", "k"), "\t".join(map(str, LONG))
    result = Job(ArrayAside, reducer=Join(";")).run(source, tmp_path / "out")
    assert list(result.pairs()) == list(result.pairs("aside")) == [("k", fields)]
    failing = Job(ArrayAside).then(Job(lambda key, value: [(key, 1 / 0)]))
    rejected = failing.run(source, tmp_path / "bad", max_bad_records=1).path / "_rejected"
    assert values(rejected, "jsonl")[0]["record"] == repr(("k", LONG))
    with pytest.raises(JobError, match="at the key 'k': the text of a Bare is only its address"):
        Job(lambda _, line: [(line, (1, Bare()))], reducer=Join(";")).collect(["k"])


def test_mrjobs_repr_protocol_gives_an_array_back_as_its_list():
    assert ReprProtocol().read(ReprProtocol().write("k", {"a": np.arange(2000)})) == ("k", {"a": LONG})


@pytest.mark.parametrize(
    ("form", "value", "message"),
    [
        ("parquet", pd.Timestamp(1), "in microseconds"),
        ("parquet", pd.Timedelta(1), "in microseconds"),
        ("parquet", np.array([1], "M8[ns]"), "in microseconds"),
        ("parquet", datetime.time(1, tzinfo=datetime.UTC), "cannot have a zone"),
        ("parquet", np.uint64(2**63), "64 bits"),
        ("jsonl", np.timedelta64(1, "ns"), "JSON has no timedelta64"),
        ("sequencefile:value_class=FloatWritable", 1e300, "as large as this"),
        ("sequencefile:value_class=DoubleWritable", 10**400, "as large as this"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_value_is_not_cut_to_fit(form, value, message):
    with pytest.raises(JobError, match=f"the key 'k': .*{message}"):
        written(form, [("k", value)])


def test_the_times_of_numpy_and_pandas(tmp_path):
    rows = list(
        enumerate([pd.Timestamp(MOMENT), np.datetime64(MOMENT, "ns"), pd.NaT, np.datetime64("NaT", "s")])
    )
    assert read_back("parquet", rows, tmp_path) == list(enumerate([MOMENT, MOMENT, None, None]))
    exact = "1970-01-01T00:00:00.000000001"
    for form in "text", "csv", "jsonl":
        assert exact.encode() in written(form, [("k", np.array([1], "M8[ns]"))])


@pytest.mark.parametrize("separator", ["\t", ",", " → "])
@pytest.mark.parametrize(
    "rows",
    [
        [(("a", "b"), 1), (("a", "c"), 2)],
        [(("a", "b"), (1, 2)), (("a", "c"), (3, 4))],
        [("total", 3), (("a", "b"), 1), (("a", "b", ""), 2)],
        [(("a", "b"), []), (("a", "c"), [1, 2, 3]), (("a", "d"), None)],
        [("a\tb, c → d", "x"), ("e", "y")],
        [(("a", datetime.date(2024, 1, 2)), None), ("b", None)],
    ],
)
def test_text_is_read_back_with_whole_keys(rows, separator, tmp_path):
    def text(side):
        return (
            "\t".join(map(str, side)) if isinstance(side, tuple | list) else "" if side is None else str(side)
        )

    for size in 1, 9:
        found = read_back(f"text:separator={separator}", rows, tmp_path, chunk_rows=size)
        assert found == [(text(key), text(value)) for key, value in rows]


class PairsAside(Mapper):
    def map(self, offset, line):
        self.context.write("aside", line[0], (line[2], 1))
        yield (line[0], line[2]), 1


def test_each_output_has_its_own_keys_and_an_unclear_line_is_refused(tmp_path):
    source = write(tmp_path / "in", "a b\na c\n")
    result = Job(PairsAside, reducers=2).run(source, tmp_path / "out", workers=2)
    assert dict(result.pairs()) == {"a\tb": "1", "a\tc": "1"}
    assert list(result.pairs("aside")) == [("a", "b\t1"), ("a", "c\t1")]
    mixed = Job(lambda *_: [("a", (1, 2)), (("a", 1), 2)]).run(source, tmp_path / "mixed")
    with pytest.raises(Exception, match="part-r-00000:1: cannot tell where the key ends"):
        list(mixed.pairs())


def halves(offset, line):
    yield "k\ud83c", "v\udc00"
    yield "whole", "🌳"


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("reducer", [None, Join("")])
def test_half_an_emoji_is_kept_refused_or_replaced(form, reducer, tmp_path):
    job, source = Job(halves, reducer=reducer, output_format=form), write(tmp_path / "in", "x")
    first = "k\ud83c", "v\udc00"
    if form != "jsonl":
        first = "k\ufffd", "v\ufffd"
        with pytest.raises(JobError, match=r"the key 'k\\ud83c' holds .* --errors replace"):
            job.run(source, tmp_path / "strict")
    assert list(job.run(source, tmp_path / "out", errors="replace").pairs()) == [first, ("whole", "🌳")]


def test_halves_in_json_input_are_replaced_before_they_are_counted(tmp_path):
    notes = [r"\ud83c", r"\uDC00", r"\ud83c\udf33", r"\\ud83c", r"\ud83c\ud83c\udf33"]
    source = write(tmp_path / "in", "".join(f'{{"note": "{note}"}}\n' for note in notes))
    job = write(
        tmp_path / "job.py",
        "from mapmill import Job, Sum\njob = Job(lambda _, row: [(row['note'], 1)], reducer=Sum)",
    )
    mapmill("run", job, source, tmp_path / "out", "--input-format", "jsonl", "--errors", "replace")
    assert output_text(tmp_path / "out") == "\\ud83c\t1\n\ufffd\t2\n\ufffd🌳\t1\n🌳\t1\n"
