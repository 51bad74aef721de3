import datetime
import decimal
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import batches, pairs, read_back, values, written
from support import write

from mapmill import Job
from mapmill.formats import ParquetInput, ParquetOutput
from mapmill.formats.parquet import input, output
from mapmill.model.errors import InputError, JobError, UsageError

MOMENT = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)


def random_rows(seed, count):
    rng = random.Random(seed)
    makers = {
        "text": lambda: rng.choice(["", "007", "中" * 30]),
        "int": lambda: rng.randrange(-(2**63), 2**63),
        "float": rng.random,
        "bool": lambda: rng.random() < 0.5,
        "bytes": lambda: rng.randbytes(3),
        "date": MOMENT.date,
        "naive": lambda: MOMENT,
        "aware": lambda: MOMENT.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=8))),
        "decimal": lambda: decimal.Decimal(rng.choice(["1", "2.50", "-0.125", "1E+3"])),
        "tuple": lambda: (rng.choice([None, "a"]), 1),
        "list": lambda: (
            [{"x": rng.choice([None, 1]), "y": [None, "z"][: rng.randrange(3)]}] * rng.randrange(3)
        ),
    }
    return [{name: rng.choice([None, make()]) for name, make in makers.items()} for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_bytes_do_not_depend_on_chunks_and_values_come_back(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "ROW_GROUP_BYTES", 2000)
    rows = [(None, row) for row in random_rows(seed, 60)]
    [data] = {written("parquet", rows, size) for size in (1, 7, 100)}
    assert pq.ParquetFile(io.BytesIO(data)).num_row_groups > 3
    assert read_back("parquet", rows, tmp_path, codec="zst") == rows


def test_pages_do_not_depend_on_chunks():
    rows = [(f"{number:040}", number) for number in range(40_000)]
    assert len({written("parquet", rows, size) for size in (777, 40_000)}) == 1


def test_later_rows_may_add_a_column_a_type_or_a_fraction(tmp_path):
    rows = [(None, row) for row in ({"a": None, "n": 1}, {}, {"b": {}, "n": 2.5}, {"b": {"c": []}, "a": "x"})]
    assert len({written("parquet", rows, size) for size in (1, 2, 9)}) == 1
    assert [row for _, row in read_back("parquet", rows, tmp_path, chunk_rows=1)] == [
        {"a": None, "n": 1.0, "b": None},
        {"a": None, "n": None, "b": None},
        {"a": None, "n": 2.5, "b": {"c": None}},
        {"a": "x", "n": None, "b": {"c": []}},
    ]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (1, "a", "the column value to Parquet: it holds both int64 and string"),
        ("a", b"a", "both binary and string"),
        (1, True, "both bool and int64"),
        ([1], ["a"], "both int64 and string"),
        ({"x": 1}, {"x": [1]}, "the column value.x .* both int64 and list"),
        ((1,), (1, 2), "differ in length"),
        ((1,), {"a": 1}, "both dict and tuple"),
        ((1,), {}, "both dict and tuple"),
        (MOMENT, MOMENT.date(), "both date32"),
        (MOMENT, MOMENT.replace(tzinfo=datetime.UTC), "both timestamp"),
        (1, 2**64, "does not fit in 64 bits"),
        (0.5, 2**53 + 1, "9007199254740993"),
        ({1}, {2}, "no type for"),
        ({1: 2}, {}, "keys become column names"),
        ({}, {}, "Parquet"),
        ("a", "\udc80", "not valid Unicode"),
    ],
)
def test_what_has_no_one_type_is_refused_wherever_chunks_end(first, second, message):
    for size in 1, 2:
        with pytest.raises(JobError, match=message):
            written("parquet", [("k", first), ("k", second)], size)


def test_a_given_schema(tmp_path):
    schema = pa.schema({"n": pa.int8(), "tags": pa.list_(pa.string())})
    for rows in [], [{"tags": ["a"], "n": 1}, {"tags": None, "n": None}]:
        table = pq.read_table(io.BytesIO(written(ParquetOutput(schema), [(None, row) for row in rows], 1)))
        assert (table.schema, table.to_pylist()) == (schema, rows)
    for row, message in ({"n": 300}, "300"), ({"other": 1}, "the schema does not have it"):
        with pytest.raises(JobError, match=message):
            written(ParquetOutput(schema), [(None, row)])


def test_plain_pairs_and_empty_parts(tmp_path):
    for rows in [], [(("a", 1), [1.5]), (None, [])], [(None, {"key": "a", "value": 1})]:
        assert read_back("parquet", rows, tmp_path) == rows
    for size in 1, 2:
        with pytest.raises(JobError, match="some pairs are"):
            written("parquet", [(None, {"a": 1}), ("k", 2)], size)
    with pytest.raises(UsageError, match="choose from gz, zst"):
        written("parquet", [], codec="xz")


@pytest.mark.parametrize("group_rows", [7, 1000])
def test_every_split_size_gives_each_row_once(group_rows, tmp_path):
    rows = [{"n": number, "0": f"text {number}", "maybe": number % 2 or None} for number in range(100)]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet.gz", group_rows)
    for size in 1, 300, 1 << 20:
        assert pairs(path, "parquet", size) == list(enumerate(rows))
    assert len(list(batches(path, "parquet", 100))) > 4
    assert values(path, ParquetInput(["maybe", "n"]), 300)[1] == {"maybe": 1, "n": 1}
    with pytest.raises(InputError, match="one column called 'missing'"):
        values(path, "parquet:columns=missing")


def test_a_long_value_that_repeats_does_not_make_huge_batches(tmp_path):
    pq.write_table(pa.table({"text": ["x" * 10_000] * 1000}), tmp_path / "a")
    sizes = [records.values.nbytes for records in batches(tmp_path / "a", "parquet")]
    assert sum(sizes) > 10**7 and max(sizes) < 2 << 20


def test_other_writers_types(tmp_path):
    table = pa.table(
        {
            "small": pa.array([-1, 2], pa.int8()),
            "huge": pa.array([2**64 - 1, 0], pa.uint64()),
            "single": pa.array([0.5, None], pa.float32()),
            "category": pa.array(["a", "a"]).dictionary_encode(),
            "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
            "fixed": pa.array([[1, 2], [3, 4]], pa.list_(pa.int16(), 2)),
            "moment": pa.array([MOMENT, None], pa.timestamp("ns")),
            "a.b": [1, 2],
            "a": [{"b": "x"}, None],
        }
    )
    pq.write_table(table, tmp_path / "a")
    assert values(tmp_path / "a", "parquet") == table.to_pylist()


def test_other_files_are_named(tmp_path):
    data = written("parquet", [("a", 1)])
    for content in data[:-3], b"text\n":
        with pytest.raises(InputError, match=r"cannot read .*broken"):
            values(write(tmp_path / "broken", content), "parquet", 1)
    assert values(write(tmp_path / "empty", b""), "parquet") == []


def test_a_column_may_be_asked_for_late_in_any_order_or_never(tmp_path, monkeypatch):
    monkeypatch.setattr(input, "_MOST_ROWS", 7)
    broken = pa.array([b"\xff"] * 100).view(pa.string())
    table = pa.table({"n": range(100), "list": [[n] * (n % 3) for n in range(100)], "broken": broken})
    pq.write_table(table, tmp_path / "a", row_group_size=40)
    for size in 50, 1 << 20:
        held = []
        for records in batches(tmp_path / "a", "parquet", size):
            held.append(records)
            for late in held[::-2] if len(held) % 3 == 0 else ():
                assert late.values.field("n").to_list() == late.keys.to_list()
        assert [row for records in held for row in records.values.field("list")] == table["list"].to_pylist()
        with pytest.raises(InputError, match="a: cannot read the column broken"):
            held[0].values.to_list()


@pytest.mark.parametrize("split_size", [2000, 1 << 20])
def test_columns_that_get_no_reader_of_their_own_have_all_their_rows(tmp_path, monkeypatch, split_size):
    monkeypatch.setattr(input, "_MOST_READERS", 1)
    monkeypatch.setattr(input, "_MOST_ROWS", 7)
    rows = [{"a": n, "b": str(n), "c": [n] * (n % 3)} for n in range(1000)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet", row_group_size=700)
    job = Job(lambda _, row: [(None, row)], input_format="parquet", output_format="jsonl")
    result = job.run(tmp_path / "in.parquet", tmp_path / "out", workers=1, split_size=split_size)
    assert [row for _, row in result.pairs()] == rows


def test_a_file_too_wide_for_the_memory_is_refused(tmp_path):
    pq.write_table(pa.table({f"c{n}": [n] for n in range(8000)}), path := tmp_path / "wide.parquet")
    job = Job(lambda _, row: [(row["c7"], None)])
    with pytest.raises(UsageError, match=r"too many columns .* give --memory 320M"):
        job.run(path, input_format="parquet", memory="256M")
    assert list(job.run(path, input_format="parquet:columns=c7", memory="256M").pairs()) == [(7, None)]
