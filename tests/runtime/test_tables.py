"""Records and tables as inputs, and results as tables."""

import datetime
import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill import InputError, Job, JobError, Mapper, Sum, UsageError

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


def rows_of(table, **options):
    return [row for _, row in AS_ROWS.collect(table, **options)]


def test_no_level_of_an_index_is_lost():
    frame = pandas.DataFrame({"id": [1, 2, 3], "n": [7, 8, 9]})
    assert rows_of(frame.set_index("id")) == frame.to_dict("records")
    frame.index = pandas.MultiIndex.from_arrays([[4, 5, 6], list("abc")], names=[None, "letter"])
    assert rows_of(frame)[0] == {"id": 1, "n": 7, "__index_level_0__": 4, "letter": "a"}


@pytest.mark.parametrize(
    "values",
    [
        [datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 5)],
        [datetime.datetime(2026, 3, 1), datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)],
        ["a", b"b"],
        [1, 2.5],
        [2**70, None],
        [(1, 2), {3}],
        [{"x": 1}, {"y": 2}],
    ],
)
def test_python_objects_in_a_frame_are_unchanged(values):
    wanted = repr([{"n": n, "it": value} for n, value in enumerate(values)])
    assert repr(rows_of(pandas.DataFrame({"n": [0, 1], "it": pandas.Series(values, dtype=object)}))) == wanted
    objects = polars.Series(values, dtype=polars.Object)
    assert repr(rows_of(polars.DataFrame({"n": [0, 1], "it": objects}))) == wanted


def test_extension_types_give_their_values():
    quarters = pandas.Series(["2026Q1", None], dtype="period[Q]")
    frame = pandas.DataFrame(
        {"q": quarters, "c": quarters.astype("category"), "i": pandas.cut([1, 9], [0, 2])}
    )
    assert rows_of(frame) == [
        {"q": "2026Q1", "c": "2026Q1", "i": {"left": 0, "right": 2, "closed": "right"}},
        {"q": None, "c": None, "i": None},
    ]
    tensors = pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.int8(), [2, 1]), pa.array([[1, 2], None], pa.list_(pa.int8(), 2))
    )
    assert rows_of(pa.table({"t": tensors})) == [{"t": [[1], [2]]}, {"t": None}]
    with duckdb.connect(config={"arrow_lossless_conversion": True}) as database:
        query = "select (-5)::hugeint h, 5::uhugeint u, (-300)::bignum b, 70000::bignum c"
        assert rows_of(database.sql(query)) == [{"h": -5, "u": 5, "b": -300, "c": 70000}]
        with pytest.raises((InputError, JobError), match="column b: DuckDB's bit has no Python type"):
            rows_of(database.sql("select '101'::bit b"))


@pytest.mark.parametrize("values", [[1, None], [{"a": 1}, None]])
def test_an_arrow_array_gives_python_values(values):
    assert rows_of(pa.array(values)) == rows_of(pa.chunked_array([values])) == values


def test_a_limit_stops_taking_records_and_batches():
    def twice(item):
        yield from (item, item)
        raise AssertionError("it was read past the limit")

    assert rows_of(twice(7), limit=2) == [7, 7]
    batch = pa.record_batch({"n": [7]})
    assert rows_of(pa.RecordBatchReader.from_batches(batch.schema, twice(batch)), limit=2) == [{"n": 7}] * 2


def test_pairs_that_outlive_their_result_say_that_it_was_closed():
    with AS_ROWS.run([1]) as result:
        pairs = result.pairs()
    with pytest.raises(UsageError, match="has been closed"):
        next(pairs)
