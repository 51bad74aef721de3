"""What `collect` and `run` take for their input. Nothing is read as something that it is not."""

import io
from pathlib import Path

import pyarrow as pa
import pytest

from mapmill import Job, UsageError

COLUMNS = {"city": ["Oslo", "Rome"], "land": ["Norway", "Italy"]}
LINES = Job(lambda _, line: [(line, None)], reducers=0)
TABLES = {
    "arrow": lambda: pa.table(COLUMNS),
    "record batch": lambda: pa.record_batch(COLUMNS),
    "pandas": lambda: pytest.importorskip("pandas").DataFrame(COLUMNS),
    "polars": lambda: pytest.importorskip("polars").DataFrame(COLUMNS),
    "duckdb": lambda: pytest.importorskip("duckdb").sql(
        "from (values ('Oslo', 'Norway'), ('Rome', 'Italy')) t(city, land)"
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_its_rows(kind):
    table, rows = TABLES[kind](), [{"city": "Oslo", "land": "Norway"}, {"city": "Rome", "land": "Italy"}]
    assert Job().collect(table) == Job().collect({"name": table}) == list(enumerate(rows))
    assert list(Job().run(table).pairs()) == list(Job().run([table]).pairs()) == list(enumerate(rows))
    with pytest.raises(UsageError, match="not a table"):
        Job(files=table)


@pytest.mark.parametrize(
    "given",
    [
        {"city": {"first": "Oslo"}},
        {"n": 1},
        {"a.txt": Path("a.txt")},
        ["a", None],
        b"",
        io.BytesIO(b"a\n"),
        "a\nb\n",
        None,
    ],
    ids=lambda given: type(given).__name__,
)
def test_what_is_not_lines_is_refused(given):
    with pytest.raises(UsageError, match=r"collect\(\)"):
        LINES.collect(given)


@pytest.mark.parametrize("given", [{"a": {"b": "c"}}, io.StringIO("a.txt\n"), b"a.txt", None])
def test_what_is_not_paths_is_refused(given, tmp_path):
    with pytest.raises(UsageError, match="given by their paths"):
        LINES.run(given, tmp_path / "out")


def test_lines_from_a_column_an_open_file_or_one_string():
    column = pytest.importorskip("pandas").Series(["a", "b"], ["columns", "other"])
    for given in (
        column,
        pytest.importorskip("polars").Series(["a", "b"]),
        io.StringIO("a\r\nb", newline=""),
        ["a\nb"],
        {"f": "a\nb\n"},
    ):
        assert LINES.collect(given) == [("a", None), ("b", None)]
