"""Folders such as day=2026-03-01/, as other programs write them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import values
from support import write

from mapmill import Job, Sum

SITES = ["north", "a/b=c%20 +:", "北京", "007", None]
TABLE = pa.table({"n": list("01234"), "site": SITES, "_day": ["2026-03-01"] * 5})


def rows_in(path, given, **options):
    return sorted(values(path, given, **options), key=lambda row: row["n"])


def test_pyarrows_folders(tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, partition_cols=["site", "_day"])
    assert rows_in(tmp_path, "parquet") == TABLE.to_pylist()
    assert rows_in(tmp_path, "parquet:folder_columns=false") == TABLE.select(["n"]).to_pylist()
    assert {row["site"] for row in values(tmp_path, "parquet:columns=site")} == set(SITES)


@pytest.mark.parametrize("given", ["parquet", "csv"])
def test_duckdbs_folders(given, tmp_path):
    rows = pytest.importorskip("duckdb").from_arrow(TABLE)
    getattr(rows, f"write_{given}")(str(tmp_path / "t"), partition_by=["site", "_day"])
    assert rows_in(tmp_path / "t", given, together=True) == TABLE.to_pylist()


def test_a_column_that_the_file_has_keeps_its_type(tmp_path):
    frame = pytest.importorskip("polars").DataFrame({"n": [1, 2], "year": [2025, None]})
    frame.write_parquet(tmp_path / "t", partition_by="year")
    assert rows_in(tmp_path / "t", "parquet") == frame.to_dicts()


def test_json_objects_get_them_and_other_values_do_not(tmp_path):
    write(tmp_path / "k=1/a", '{"n":1}\n{"n":2}\n')
    write(tmp_path / "k=2/a", '{"n":3,"k":"own"}\n[4]\n{}\n')
    write(tmp_path / "plain", '{"n":5}\n')
    for together in False, True:
        assert values(tmp_path, "jsonl", together=together) == [
            *({"n": 1, "k": "1"}, {"n": 2, "k": "1"}),
            *({"n": 3, "k": "own"}, [4], {"k": "2"}),
            {"n": 5},
        ]
    assert values(tmp_path / "k=1", "jsonl:folder_columns=false") == [{"n": 1}, {"n": 2}]
    assert values(write(tmp_path / "k=3/a", "a,b\n"), "csv:header=false") == [("a", "b")]


@pytest.mark.parametrize("given", ["t", "t/y=1", "t/y=1/m=", "t/*/*/a=b.csv", "t/y=1/*", "t/y=1/m=/a=b.csv"])
def test_every_way_to_name_a_file_gives_the_same_columns(given, tmp_path):
    write(tmp_path / "run=3/t/y=1/m=/a=b.csv", "n\n7\n")
    assert values(tmp_path / "run=3" / given, "csv") == [{"n": "7", "y": "1", "m": ""}]


def by_site(_, row):
    yield row["site"], int(row["n"])


@pytest.mark.parametrize("given", ["parquet", "csv", "jsonl"])
def test_a_job_reads_them_and_its_result_does_not(given, tmp_path):
    for site in "north", "south":
        job = Job(lambda _, line: [(None, {"n": line})], output_format=given)
        result = job.run(write(tmp_path / "in", "1\n2\n"), tmp_path / f"t/site={site}")
        assert list(result.pairs()) == [(None, {"n": "1"}), (None, {"n": "2"})]
    for explain in False, True:  # With it, even a small job runs on columns.
        job = Job(by_site, reducer=Sum, input_format=given)
        result = job.run(tmp_path / "t", tmp_path / f"out{explain}", explain=explain)
        assert dict(result.pairs()) == {"north": "3", "south": "3"}
