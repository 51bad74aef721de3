"""Parquet as other programs write it: their times, and Arrow's rarer layouts."""

import datetime
import zoneinfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import values
from support import output_text, python

from mapmill import Job, JobError, UsageError
from mapmill.columns.arrow_times import UnusableTimeError

NANOSECONDS = 1_700_000_000_000_000_001
FLOOR = datetime.datetime(2023, 11, 14, 22, 13, 20)
SPARK = {"use_deprecated_int96_timestamps": True, "store_schema": False}


@pytest.fixture
def stored(tmp_path):
    def store(array, **options):
        pq.write_table(pa.table({"x": array}), tmp_path / "a.parquet", **options)
        return tmp_path / "a.parquet"

    return store


def column_of(path, given="parquet", split_size=1 << 30):
    return [row["x"] for row in values(path, given, split_size)]


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        (pa.string_view(), ["a", None, "long " * 9]),
        (pa.binary_view(), [None, b"\xff"]),
        (pa.list_(pa.string_view()), [["a", None], None, []]),
        (pa.struct({"a": pa.string_view()}), [{"a": "x"}, None, {"a": None}]),
        (pa.map_(pa.string_view(), pa.timestamp("ns")), [[("a", FLOOR), ("b", None)], None, []]),
        (pa.list_(pa.duration("ns"), 2), [[datetime.timedelta(-1, 0, 5), None], [datetime.timedelta(2)] * 2]),
        (pa.list_view(pa.time64("ns")), [[datetime.time(1, 2, 3, 4)], None, []]),
        (pa.time32("ms"), [datetime.time(23, 59, 59, 999_000), None]),
        (pa.date32(), [datetime.date.min, None, datetime.date.max]),
        (pa.timestamp("us"), [datetime.datetime.min, None, datetime.datetime.max]),
        (pa.timestamp("ns", "UTC"), [FLOOR.replace(tzinfo=datetime.UTC)]),
        (pa.timestamp("ms", "Asia/Shanghai"), [FLOOR.replace(tzinfo=zoneinfo.ZoneInfo("Asia/Shanghai"))]),
        (pa.timestamp("ms", "-03:30"), [datetime.datetime.fromisoformat("2024-01-02T03:04-03:30")]),
    ],
    ids=str,
)
def test_values_come_back_as_pythons_own(kind, rows, stored):
    path = stored(pa.array(rows * 20, kind))
    for size in 1, 1 << 30:
        assert repr(column_of(path, split_size=size)) == repr(rows * 20)


def test_int96_does_not_wrap(stored):
    moments = [datetime.datetime(9999, 12, 31), None, datetime.datetime(1, 1, 1, 0, 0, 0, 1)]
    assert column_of(stored(moments, **SPARK)) == moments
    assert column_of(stored(moments, **SPARK), "parquet:nanoseconds=int")[0] == 253_402_214_400 * 10**9
    nested = [{"day": FLOOR.date(), "seen": moments}, None]
    assert column_of(stored(nested, **SPARK)) == nested


@pytest.mark.parametrize("options", [{}, SPARK])
def test_nanoseconds_are_kept_dropped_or_counted(options, stored):
    counts = [NANOSECONDS, NANOSECONDS - 1, -1]
    path = stored(pa.array([counts], pa.list_(pa.timestamp("ns"))), **options)
    before_1970 = datetime.datetime(1969, 12, 31, 23, 59, 59, 999_999)
    assert column_of(path, "parquet:nanoseconds=int") == [counts]
    assert column_of(path, "parquet:nanoseconds=drop") == [[FLOOR, FLOOR, before_1970]]
    [[fine, whole, early]] = column_of(path)
    assert (str(fine), early.isoformat()) == (
        "2023-11-14 22:13:20.000000001",
        "1969-12-31T23:59:59.999999999",
    )
    assert type(whole) is datetime.datetime and isinstance(fine, datetime.datetime)
    assert early < whole < fine <= fine and fine != whole and len({fine, whole, column_of(path)[0][0]}) == 2
    assert (fine.hour, fine.date(), f"{fine:%H:%M}") == (22, FLOOR.date(), "22:13")
    for use in lambda: fine - whole, lambda: whole - fine, lambda: fine.timestamp(), lambda: fine.microsecond:
        with pytest.raises(UnusableTimeError, match="nanoseconds=drop"):
            use()
    with pytest.raises(UsageError):
        column_of(path, "parquet:nanoseconds=round")


def test_a_time_of_day_and_a_duration_keep_their_nanoseconds(stored):
    assert str(*column_of(stored(pa.array([1_001], pa.time64("ns"))))) == "00:00:00.000001001"
    assert str(*column_of(stored(pa.array([-1], pa.duration("ns"))))) == "-1 day, 23:59:59.999999999"


@pytest.mark.parametrize("workers", [1, 2])
def test_a_job_passes_nanoseconds_on_whole_or_fails(workers, stored, tmp_path):
    path = stored(pa.array([NANOSECONDS], pa.timestamp("ns", "UTC")))

    def run(mapper, output_format="text"):
        job = Job(mapper, input_format="parquet", output_format=output_format)
        return output_text(
            job.run(
                path,
                tmp_path / "out",
                overwrite=True,
                workers=workers,
                task_timeout=60 if workers > 1 else None,
            ).path
        )

    for output_format in "text", "csv", "jsonl":
        assert "22:13:20.000000001+00:00" in run(lambda _, row: [("k", row["x"])], output_format)
    with pytest.raises(JobError, match="nanoseconds=drop"):
        run(lambda _, row: [(row["x"], 1)])
    with pytest.raises(JobError, match="nanoseconds=drop"):
        run(lambda _, row: [("k", row["x"])], "parquet")


def test_a_date_out_of_range_fails_only_where_it_is_used(stored):
    [infinity, day] = column_of(stored(pa.array([2**31 - 1, 0], pa.date32())))
    assert day == datetime.date(1970, 1, 1)
    for use in str, hash, lambda x: x.year, lambda x: x == day, lambda x: day < x:
        with pytest.raises(UnusableTimeError, match="out of the range of Python's date"):
            use(infinity)


SHOW_ROWS = """
import sys
class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
if sys.argv[2] == "without":
    sys.meta_path.insert(0, NoPandas())
else:
    __import__("pandas").DataFrame().to_parquet()  # This registers its types with Arrow.
from mapmill import Job
Job(lambda _, row: [(repr(row), None)], input_format="parquet").run(sys.argv[1], "-")
"""


def test_pandas_makes_no_difference(tmp_path):
    pandas = pytest.importorskip("pandas")
    moments = pandas.to_datetime([NANOSECONDS, 0], unit="ns")
    frame = pandas.DataFrame({"t": moments, "gap": moments - moments[1]})
    frame.to_parquet(tmp_path / "a")
    [shown] = {python("-c", SHOW_ROWS, tmp_path / "a", how).stdout for how in ("with", "without")}
    assert "{'t': datetime.datetime(1970, 1, 1, 0, 0), 'gap': datetime.timedelta(0)}" in shown
    assert "22:13:20.000000001" in shown


def test_periods_are_text_before_pandas_has_told_arrow_of_them(tmp_path):
    pandas = pytest.importorskip("pandas")
    months = pa.array(pandas.Series(["2026-03", None], dtype="period[M]"))
    table = pa.table({"month": months, "nested": pa.StructArray.from_arrays([months], ["month"])})
    pq.write_table(table, tmp_path / "a")
    script = SHOW_ROWS.replace('__import__("pandas").DataFrame().to_parquet()', "pass")
    shown = python("-c", script, tmp_path / "a", "unused").stdout
    assert "{'month': '2026-03', 'nested': {'month': '2026-03'}}" in shown
    assert "{'month': None, 'nested': {'month': None}}" in shown
