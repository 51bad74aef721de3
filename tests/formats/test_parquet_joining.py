"""Row groups that were encoded apart make the file that Arrow's own writer would."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill.formats.parquet.joining import join_files


def as_file(table, rows_in_group):
    sink = io.BytesIO()
    pq.write_table(table, sink, row_group_size=rows_in_group, write_page_index=False)
    return sink.getvalue()


@pytest.mark.parametrize("groups", [1, 2, 15, 140])
def test_the_joined_file_has_the_same_pages_and_metadata(tmp_path, groups):
    rows = [
        {
            "n": n,
            "text": f"é{n % 7}" * (n % 50),
            "odd": n % 2 == 1,
            "deep": [{"x": n / 3}] * (n % 3),
            "none": None,
        }
        | dict.fromkeys("abcdefghijkl", n % 5)
        for n in range(groups * 10)
    ]
    table, path = pa.Table.from_pylist(rows).replace_schema_metadata({"a": "b"}), tmp_path / "joined.parquet"
    with path.open("wb") as file:
        join_files(
            (as_file(table.take(list(range(at, at + 10))), 10) for at in range(0, len(rows), 10)), file
        )
    found, expected = (pq.read_metadata(each).to_dict() for each in (path, io.BytesIO(as_file(table, 10))))
    assert found | {"serialized_size": 0} == expected | {"serialized_size": 0}
    assert pq.read_table(path).equals(table, check_metadata=False)
    assert pq.read_schema(path).metadata == {b"a": b"b"}
    assert pytest.importorskip("polars").read_parquet(path).to_dicts() == rows
    query = f"select n, text from '{path}' where n >= 5"
    assert pytest.importorskip("duckdb").sql(query).fetchall() == [
        (row["n"], row["text"]) for row in rows[5:]
    ]
