"""Records and tables as inputs, and results as tables."""

import datetime
import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill import InputError, Job, JobError, Mapper, Sum

pandas, polars, duckdb = map(pytest.importorskip, ("pandas", "polars", "duckdb"))
ROWS = [
    {
        "city": "Oslo",
        "n": 2**60 + 1,
        "day": datetime.date(2026, 3, 1),
        "tags": ["a"],
        "price": decimal.Decimal("1.5"),
    },
    {"city": None, "n": None, "day": None, "tags": None, "price": None},
    {"city": "北京", "n": -1, "day": datetime.date(1, 1, 1), "tags": [], "price": decimal.Decimal("2.0")},
]
AS_ROWS = Job(mapper=lambda number, row: [(None, row)], reducers=0)


def by_city(number, row):
    yield row["city"], row["n"]


def test_records_are_taken_as_they_were_given():
    def records():
        record = {}
        for record["n"] in range(30_000):
            yield record

    assert Job().collect(records()) == [(n, {"n": n}) for n in range(30_000)]


def test_an_iterables_own_error_reaches_the_caller(scratch):
    with pytest.raises(ZeroDivisionError):
        Job().run(1 / n for n in (1, 0))
    with pytest.raises(InputError, match="cannot be pickled"):
        Job().run([1, (n for n in ())])
    assert not [path for path in scratch.rglob("*") if path.is_file()]


def test_tables_go_in_and_come_out_unchanged():
    table = pa.Table.from_pylist(ROWS)
    frames = (
        table.to_pandas(types_mapper=pandas.ArrowDtype),
        polars.DataFrame(table),
        duckdb.from_arrow(table),
    )
    for frame in frames:
        result = AS_ROWS.run(frame)
        assert result.to_arrow().to_pylist() == polars.DataFrame(result).to_dicts() == ROWS
    assert duckdb.sql("select * from result").fetchall() == [tuple(row.values()) for row in ROWS]
    assert result.to_pandas()["n"].tolist() == [2**60 + 1, pandas.NA, -1]


def test_a_pandas_index_is_a_column_unless_it_only_numbers_the_rows():
    frame = pandas.DataFrame({"city": ["a", "b", "c"], "n": [2, 3, 1]}).sort_values("n")
    for each in frame, frame.set_index("city"):
        assert Job().collect(each)[0] == (0, {"city": "c", "n": 1})
    assert Job(mapper=by_city).collect(frame.assign(band=pandas.cut(frame["n"], 2)))[0] == ("a", 2)


def test_a_large_table_is_compiled_and_its_rows_are_numbered(capsys):
    frame = polars.select(n=polars.int_range(200_000)).with_columns(
        city=(polars.col("n") % 2).cast(str).cast(polars.Categorical), note=polars.lit("long " * 5)
    )
    result = Job(mapper=by_city, reducer=Sum).run(frame, explain=True)
    assert list(result.pairs()) == [("0", sum(range(0, 200_000, 2))), ("1", sum(range(1, 200_000, 2)))]
    assert "runs natively" in capsys.readouterr().err
    with pytest.raises(JobError, match="at sales, row 150001"):
        Job(mapper=lambda number, row: [(0, 1 // (number - 150_000))], reducer=Sum).run({"sales": frame})


@pytest.mark.parametrize("values", [[1, None, 2.5], [(1, "a"), (2, None)], []])
def test_columns_are_those_of_parquet_output(values, tmp_path, tiny_limits):
    job, table = Job(reducers=2), {"values": values * 100}
    written = job.run(table, tmp_path / "out", output_format="parquet")
    for result in written, job.run(table):
        assert result.to_arrow() == pa.table(result) == pq.read_table(tmp_path / "out")


def test_what_is_no_table_is_refused():
    for convert in pa.table, lambda result: result.to_arrow():
        with pytest.raises(JobError, match="both int64 and string"):
            convert(Job().run([1, "one"]))
    with pytest.raises(InputError, match="more than one column called 'a'"):
        Job().run(pa.table([[1], [2]], names=["a", "a"]))
    with pytest.raises(InputError, match="column mixed"):
        Job().run(pandas.DataFrame({"mixed": [1, "one"]}))


def test_a_notebook_shows_users_text_as_text():
    class Hostile(Mapper):
        def map(self, number, value):
            self.context.count("<b>group", "<i>name")
            yield None, {"<script>": f"<img src=x onerror=alert({number})>"}

    with Job(mapper=Hostile).run(range(50)) as result:
        page = result._repr_html_()
    assert page.count("&lt;img") == 10
    assert "<td>&lt;b&gt;group</td><td>&lt;i&gt;name</td><td>50</td>" in page
    assert not any(tag in page for tag in ("<script", "<img", "<b>", "<i>"))
    assert "has been closed" in result._repr_html_()
