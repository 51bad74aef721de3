"""An output's parts are one table, to pandas, Polars and DuckDB and to the next job."""

import csv
import datetime
import decimal
import gzip
import io
import json
import os
import shutil

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import values, written
from support import parts, python, write

from mapmill import InputError, Job, JobError, Mapper
from mapmill.formats import ParquetOutput

EVENTS = [
    None,
    {"type": "view", "amount": None, "tags": []},
    {"amount": 5, "type": "buy", "at": {"city": "Oslo"}},
    None,
    {"type": "buy", "amount": 2.5, "tags": ["x"], "at": {"zip": 7}},
]
ROWS = [
    {"type": "view", "amount": None, "tags": [], "at": None},
    {"type": "buy", "amount": 5.0, "tags": None, "at": {"city": "Oslo", "zip": None}},
    {"type": "buy", "amount": 2.5, "tags": ["x"], "at": {"city": None, "zip": 7}},
]


def as_row(offset, event):
    if event is not None:
        yield None, event


def a_file_each(folder, events):
    for number, event in enumerate(events):
        write(folder / "in" / f"{number:02}", json.dumps(event))
    return folder / "in"


def copy(form, mapper=as_row):
    return Job(mapper, reducers=0, input_format="jsonl", output_format=form)


def test_other_tools_read_a_parquet_folder_as_one_table(tmp_path):
    out = copy("parquet").run(a_file_each(tmp_path, EVENTS), tmp_path / "out").path
    assert len(parts(out)) == 5 and len({pq.read_schema(out / name) for name in parts(out)}) == 1
    assert pa.Table.from_pandas(pd.read_parquet(out)).to_pylist() == ROWS
    assert pl.read_parquet(out).to_dicts() == ROWS
    assert pa.table(duckdb.read_parquet(f"{out}/*.parquet")).to_pylist() == ROWS


class AmountsAside(Mapper):
    def map(self, offset, event):
        if event is not None:
            self.context.write("amounts", event["type"], event["amount"])
            yield None, event


@pytest.mark.parametrize("workers", [1, 2])
def test_side_outputs_and_kept_steps_each_have_one_schema(workers, tmp_path):
    job = copy("parquet", AmountsAside).then(Job(lambda _, event: [(event["type"], 1)], reducers=5))
    source, kept = a_file_each(tmp_path, EVENTS), tmp_path / "kept"
    out = job.run(source, tmp_path / "out", output_format="parquet", keep_steps=kept, workers=workers).path
    assert pl.read_parquet(kept / "step-1").to_dicts() == ROWS
    assert pl.read_parquet(out / "amounts-*").rows() == [("view", None), ("buy", 5.0), ("buy", 2.5)]
    assert sorted(pl.read_parquet(out / "part-*").rows()) == [("buy", 1), ("buy", 1), ("view", 1)]


def test_a_column_with_two_types_is_refused_across_parts_too(tmp_path):
    with pytest.raises(JobError, match="the column a to Parquet: it holds both int64 and string"):
        copy("parquet").run(a_file_each(tmp_path, [{"a": 1}, {"a": "x"}]), tmp_path / "out")
    assert os.listdir(tmp_path) == ["in"]


def test_a_given_schema_drops_nothing():
    schema = pa.schema({"at": pa.list_(pa.struct({"city": pa.string()})), "day": pa.date32()})
    for row, message in (
        ({"at": [{"city": "Oslo", "zip": 7}]}, "at.zip to Parquet: the schema does not have it"),
        ({"day": datetime.datetime(2024, 1, 2, 3)}, "it holds datetimes"),
    ):
        with pytest.raises(JobError, match=message):
            written(ParquetOutput(schema), [(None, row)])


def test_times_and_decimals_are_stored_as_pyarrow_stores_them():
    zone = datetime.timezone(datetime.timedelta(hours=-5))
    columns = {
        "date": [datetime.date.min, None, datetime.date.max],
        "naive": [datetime.datetime.min, datetime.datetime(1969, 12, 31, 23, 59, 59, 1), None],
        "aware": [None, datetime.datetime(2024, 1, 2, tzinfo=zone), None],
        "time": [datetime.time.max, None, datetime.time()],
        "span": [datetime.timedelta(-1, 1, 1), None, datetime.timedelta(99999)],
        "decimal": [decimal.Decimal("-1E-20"), decimal.Decimal("9" * 18), decimal.Decimal("0E+50")],
    }
    rows = [(None, dict(zip(columns, row))) for row in zip(*columns.values())]
    assert pq.read_table(pa.BufferReader(written("parquet", rows))).to_pydict() == columns


def test_parquet_is_written_and_read_without_importing_pandas(tmp_path):
    """It would take memory that the budget has no room for."""
    script = """import datetime, decimal, sys, mapmill
row = {"a": [1, None], "b": datetime.datetime.now(), "c": decimal.Decimal(1), "d": {"e": 1.5}, "f": True}
mapmill.Job(lambda *_: [(None, row), (None, {})], output_format="parquet").run("in", "out", workers=1)
print(len(list(mapmill.Job(input_format="parquet").run("out", "again", workers=1).pairs())))
print("pandas" in sys.modules)"""
    write(tmp_path / "in", "x")
    assert python("-c", script, cwd=tmp_path).stdout.split() == ["2", "False"]


def test_csv_parts_have_one_order_of_columns_and_empty_ones_have_the_header(tmp_path):
    source = a_file_each(tmp_path, [None, {"a": 1, "b": 2}, {"b": 4, "a": 3}, None])
    out = copy("csv").run(source, tmp_path / "out").path
    assert list(parts(out).values()) == [b"a,b\n", b"a,b\n1,2\n", b"a,b\n3,4\n", b"a,b\n"]
    assert duckdb.read_csv(f"{out}/*.csv", all_varchar=True).fetchall() == [("1", "2"), ("3", "4")]
    assert pl.read_csv(out / "*.csv", infer_schema=False).rows() == [("1", "2"), ("3", "4")]
    bare = copy("csv:header=false").run(source, tmp_path / "bare").path
    assert b"".join(parts(bare).values()) == b"1,2\n3,4\n"


def test_an_empty_sequencefile_has_the_classes_of_the_others(tmp_path):
    job = Job(lambda *_: [(2, 1.5)], reducers=3, output_format="sequencefile")
    for data in parts(job.run(write(tmp_path / "in", "x"), tmp_path / "out").path).values():
        assert b"LongWritable" in data and b"DoubleWritable" in data


CELLS = ["@alice", "=1+1", "'=x", "''-y", "'plain", "-5", "'-5", "+86 138", "\t", "＝1", " a ", "", '"']


@pytest.mark.parametrize("width", [1, 300])
@pytest.mark.parametrize("form", ["csv", "csv:guard_formulas=false", "csv:delimiter=;"])
def test_the_next_job_gets_the_values_that_were_written(form, width, tmp_path):
    rows = [{"=a,b;c": cell, **{f"c{n}": " '@" for n in range(width)}} for cell in CELLS]
    result = copy(form).run(a_file_each(tmp_path, rows), tmp_path / "out", compress="gz")
    assert values(result.path, "csv") == [row for _, row in result.pairs()] == rows
    first = result.path / "part-m-00000.csv.gz"
    assert values(first, "csv") == rows[:1]
    lines = gzip.decompress(first.read_bytes()).decode().splitlines()
    shown = list(csv.reader(lines, delimiter=";" if ";" in form else ","))
    assert [row[0] for row in shown] == (["=a,b;c", "@alice"] if "false" in form else ["'=a,b;c", "'@alice"])


def test_an_apostrophe_comes_off_only_where_a_job_put_it(tmp_path):
    out = copy("csv").run(a_file_each(tmp_path, [{"a": "@x"}]), tmp_path / "out").path
    assert values(write(out / "mine.csv", "a\n'@x\n"), "csv") == [{"a": "'@x"}]
    # As mapmill 0.1.0 stored it, with or without the guard.
    write(tmp_path / "old/_SUCCESS", "")
    shutil.copy(out / "part-m-00000.csv", tmp_path / "old")
    assert values(tmp_path / "old", "csv") == [{"a": "'@x"}]
    assert values(tmp_path / "old", "csv:guard_formulas=true") == [{"a": "@x"}]
    plain = copy("csv").run(a_file_each(tmp_path, [{"a": "'x"}]), tmp_path / "plain").path
    assert sorted(os.listdir(plain)) == ["_SUCCESS", "part-m-00000.csv"]


def test_a_guarded_part_without_its_folder_is_not_misread(tmp_path, monkeypatch):
    out = copy("csv").run(a_file_each(tmp_path, [{"a": "@x"}]), tmp_path / "out").path
    moved = shutil.move(out / "part-m-00000.csv", tmp_path / "part-m-00000.csv")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(moved.read_bytes())))
    for source in moved, "-":
        with pytest.raises(InputError, match=r":2: the apostrophe in .* csv:guard_formulas=true"):
            Job(input_format="csv").run(source, tmp_path / "again")
    assert values(moved, "csv:guard_formulas=true") == [{"a": "@x"}]
