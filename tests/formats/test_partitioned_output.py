"""partition_by writes folders that mapmill, DuckDB and PyArrow read back as the rows that were yielded."""

import datetime
import random
import re
from unicodedata import normalize

import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from support import words, write

from mapmill import Job, JobError, Mapper, OutputError, Sum, UsageError
from mapmill.formats import ParquetOutput
from mapmill.runtime.output import partitioned
from mapmill.runtime.scratch import paging
from mapmill.storage import hive

FORMATS = "parquet", "csv", "jsonl"
AWKWARD = [
    *("..", "../../x", "/etc", "C:\\x", "a.", "a ", " ", "", "a=b", "50%", "%41", "a+b", "x\0y", "a\nb"),
    *('<>|"?*', "CON", "北京", "Paris", "paris", "PARIS", "é", "e\u0301", "É", "ß", "ss", "[x]{y}", None),
    hive.NULL.lower(),
]


def written(tmp_path, rows, output_format, reducers=0, name="out", **options):
    def emit(offset, line):
        yield None, rows[int(line)]

    source = write(tmp_path / "in.txt", "".join(f"{n}\n" for n in range(len(rows))))
    job = Job(mapper=emit, reducers=reducers, output_format=output_format)
    return job.run(source, tmp_path / name, quiet=True, **{"workers": 1} | options)


def files_in(folder):
    found = (path for path in sorted(folder.rglob("*"), key=str) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def by_n(rows):
    return sorted(rows, key=lambda row: row["n"])


def read_by_mapmill(folder, input_format):
    job = Job(mapper=lambda _, row: [(None, row)], input_format=input_format, output_format="parquet")
    return by_n(row for _, row in job.run(folder, folder.parent / "again", quiet=True).pairs())


@pytest.mark.parametrize("name", FORMATS)
def test_any_text_stays_inside_and_reads_back(tmp_path, name):
    rows = [{"the city": city, "n": f"n{n:02}"} for n, city in enumerate(AWKWARD * 2)]
    result = written(tmp_path, rows, f"{name}:partition_by=the city")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out"]
    folders = [path.name for path in result.path.iterdir() if path.is_dir()]
    assert len({normalize("NFD", folder).casefold() for folder in folders}) == len(AWKWARD)
    assert not [folder for folder in folders if re.search(r'[\x00-\x1f<>:"/\\|?*]|[. ]\Z', folder)]

    assert by_n(row for _, row in result.pairs()) == rows
    assert read_by_mapmill(result.path, name) == rows
    dataset = ds.dataset(result.path, format=name.removesuffix("l"), partitioning="hive")
    assert by_n(dataset.to_table().to_pylist()) == rows
    duckdb = pytest.importorskip("duckdb")
    found = duckdb.sql(f"""select "the city", n from '{result.path}/*/*.{name}' order by n""").fetchall()
    assert found == [tuple(row.values()) for row in rows]


def test_the_escapes_are_those_of_hive():
    printable = "".join(map(chr, range(32, 128)))
    assert hive.escaped(printable) == (
        "%20!%22%23$%25&%27()%2A+,-.%2F0123456789%3A;%3C%3D%3E%3F@ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        "%5B%5C%5D%5E_`abcdefghijklmnopqrstuvwxyz%7B%7C}~%7F"
    )
    assert hive.spellings(["paris", "Paris"]) == {"Paris": "Paris", "paris": "%70aris", None: hive.NULL}


@pytest.mark.parametrize("name", FORMATS)
def test_a_column_keeps_as_much_of_its_type_as_the_format_would(tmp_path, name):
    day, hour = datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 9)
    rows = [{"n": "x", "year": -7, "paid": True, "day": day, "at": hour, "code": "007"}]
    result = written(tmp_path, rows, f"{name}:partition_by=year,paid,day,at,code", name="run=1")
    folder = "year=-7/paid=true/day=2026-03-01/at=2026-03-01%2009%3A00%3A00/code=007"
    assert list(files_in(result.path)) == ["_SUCCESS", hive.TYPES_FILE, f"{folder}/part-m-00000.{name}"]
    as_text = {"day": "2026-03-01", "at": "2026-03-01 09:00:00"}
    changed = {"parquet": {}, "jsonl": as_text, "csv": as_text | {"year": "-7", "paid": "true"}}[name]
    assert list(result.pairs()) == [(None, rows[0] | changed)]
    assert read_by_mapmill(result.path / "year=-7", name) == [rows[0] | changed | {"run": "1"}]


@pytest.mark.parametrize("reducers", [0, 2])
@pytest.mark.parametrize("name", FORMATS)
def test_the_bytes_depend_on_no_limit(tmp_path, name, reducers, request, monkeypatch):
    rng = random.Random(1)
    rows = [{"n": n, "a": rng.choice(["x", "y", None]), "b": rng.randrange(3), "v": "=1"} for n in range(90)]
    given = f"{name}:partition_by=a,b"
    roomy = written(tmp_path, rows, given, reducers, split_size=3)
    request.getfixturevalue("tiny_limits")
    monkeypatch.setattr(paging, "_CHUNKS_HELD", 3)
    tight = written(tmp_path, rows, given, reducers, "tight", split_size=3)
    assert files_in(tight.path) == files_in(roomy.path)
    in_one = [row for _, row in tight.pairs() if row["a"] == "x" and int(row["b"]) == 1]
    assert [(int(row["n"]), row["v"]) for row in in_one] == [
        (row["n"], "=1") for row in rows if (row["a"], row["b"]) == ("x", 1)
    ]
    assert [row["v"] for row in read_by_mapmill(tight.path, name)] == ["=1"] * 90


@pytest.mark.parametrize("name", FORMATS)
def test_rows_of_several_shapes_with_quotes_and_line_ends(tmp_path, name, request):
    rng = random.Random(2)
    rows = [
        {"n": f"n{n:03}", "c": rng.choice("xyz"), "v": rng.choice(['"', 'a\n"b"\n', ",", "é"])}
        for n in range(99)
    ]
    rows = [dict(reversed(row.items())) if rng.random() < 0.3 else row for row in rows]
    if name == "parquet":  # The columns come in the order in which they first appear.
        rows[0]["c"], rows[1]["c"], rows[98]["c"] = "x", "y", "x"
        rows[1]["early"], rows[98]["late"] = [1, None], {"a": 1.5}
    roomy = written(tmp_path, rows, f"{name}:partition_by=c")
    request.getfixturevalue("tiny_limits")
    assert files_in(written(tmp_path, rows, f"{name}:partition_by=c", name="tight").path) == files_in(
        roomy.path
    )
    found = [{name: value for name, value in row.items() if value is not None} for _, row in roomy.pairs()]
    assert by_n(found) == rows


def test_pairs_by_their_key_with_compression_and_a_side_output(tmp_path):
    class Noting(Mapper):
        def map(self, offset, line):
            self.context.write("lines", offset, line)
            yield from words(offset, line)

    source = write(tmp_path / "in.txt", "b a b")
    job = Job(mapper=Noting, reducer=Sum, output_format="jsonl:partition_by=key")
    for _ in range(2):
        result = job.run(source, tmp_path / "out", compress="gz", overwrite=True)
    assert "key=b/part-r-00000.jsonl.gz" in files_in(result.path)
    assert (list(result.pairs()), list(result.pairs("lines"))) == ([("a", 1), ("b", 2)], [(0, "b a b")])


def test_printed_rows_stay_whole(tmp_path, capsys):
    job = Job(mapper=words, output_format="csv:partition_by=key")
    job.run(write(tmp_path / "in.txt", "a"), "-")
    assert capsys.readouterr().out == "key,value\na,1\n"


def test_a_schema_may_name_the_column_and_no_rows_give_one_file(tmp_path):
    given = ParquetOutput(pa.schema({"day": pa.string(), "n": pa.int8()}), partition_by="day")
    result = written(tmp_path, [{"day": "x", "n": 1}], given)
    assert ds.dataset(result.path).schema == pa.schema({"n": pa.int8()})
    empty = written(tmp_path, [], given, 3, "empty")
    assert list(files_in(empty.path)) == ["_SUCCESS", "part-r-00000.parquet"]
    assert (ds.dataset(empty.path).schema, list(empty.pairs())) == (given.schema, [])


@pytest.mark.parametrize("foreign", ["c=a/notes.txt", "c=z/data_0.csv", "c=a/empty/", "c=z/"])
def test_overwrite_replaces_the_folders_but_nothing_of_the_users(tmp_path, foreign):
    written(tmp_path, [{"c": "old", "n": 1}], "csv:partition_by=c")
    out = written(tmp_path, [{"c": "a", "n": 1}], "csv:partition_by=c", overwrite=True).path
    assert sorted(path.name for path in out.iterdir()) == ["_SUCCESS", "c=a"]
    (out / foreign).mkdir() if foreign.endswith("/") else write(out / foreign, "mine")
    with pytest.raises(OutputError, match=f"it holds {foreign.rstrip('/')}, which no job wrote"):
        written(tmp_path, [{"c": "b", "n": 1}], "csv:partition_by=c", overwrite=True)


@pytest.mark.parametrize("split_size", [2, 1000])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, "1"], "holds both int and str"),
        ([1, True], "holds both bool and int"),
        ([1, 1.0], "1.0 of the column c cannot name a folder"),
        ([hive.NULL], "read back as None"),
        (["/" * 85], "would have 257 bytes"),
        (["\ud800"], "not valid Unicode"),
        (list(range(6)), "more than 5 folders"),
    ],
)
def test_values_that_cannot_name_folders(tmp_path, monkeypatch, values, message, split_size):
    monkeypatch.setattr(partitioned, "MOST_FOLDERS", 5)
    with pytest.raises(JobError, match=message):
        written(tmp_path, [{"c": c, "n": 1} for c in values], "jsonl:partition_by=c", split_size=split_size)
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


def test_columns_that_cannot_name_folders(tmp_path):
    with pytest.raises(JobError, match=r"needs the column c, but a row has only \['n'\]"):
        written(tmp_path, [{"c": 1, "n": 1}, {"n": 1}], "csv:partition_by=c")
    with pytest.raises(JobError, match="leaves nothing for the file"):
        written(tmp_path, [{"c": 1}], "csv:partition_by=c")
    for names in "", "_c", "../c", "a/b", "c,c":
        with pytest.raises(UsageError, match="partition_by"):
            written(tmp_path, [], f"csv:partition_by={names}")
