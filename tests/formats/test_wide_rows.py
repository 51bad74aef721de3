"""Rows with very many fields are held row by row, and give the same results as any others."""

import csv
import io
import json
import pickle

import pytest
from reading import batches, values, with_rejections, written
from support import parts, write

from mapmill import Job, JobError
from mapmill.columns import Dicts, concat
from mapmill.formats.rows import wide_rows

CELLS = ["", "1", "a,b", 'say "x"', "two\nlines", "中", " ", "=1"]
ROWS = [{f"c{n}": CELLS[(n * row + row) % len(CELLS)] for n in range(300)} for row in range(1, 6)]


def saved(folder, form, rows=ROWS):
    text = io.StringIO()
    if form == "csv":
        writer = csv.DictWriter(text, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    else:
        text.writelines(json.dumps(row) + "\n" for row in rows)
    return write(folder / f"in.{form}", text.getvalue())


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_batch_is_dicts_but_not_a_column_for_each_field(form, tmp_path):
    [records] = batches(saved(tmp_path, form), form)
    rows = records.values
    assert isinstance(rows, Dicts) and rows.field("c7").to_list() == [row["c7"] for row in ROWS]
    assert rows.nbytes == rows.sizes().sum()
    stored = pickle.dumps(concat([rows[3:], rows[::-2]]).pack())
    assert pickle.loads(stored).to_list() == ROWS[3:] + ROWS[::-2]
    assert len(stored) < 2 * len(json.dumps(ROWS))


@pytest.mark.parametrize("output", ["text", "csv", "jsonl", "parquet"])
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_job_writes_what_it_would_with_columns(form, output, tmp_path, monkeypatch, tiny_limits):
    source = saved(tmp_path / "in/day=1", form).parent.parent
    job = Job(input_format=form).then(Job(lambda _, row: [(None, row)], output_format=output))
    wide = parts(job.run(source, tmp_path / "wide", workers=1).path)
    monkeypatch.setattr(wide_rows, "MOST_COLUMNS", 1000)
    assert wide == parts(job.run(source, tmp_path / "narrow", workers=1).path)


def test_wide_csv_with_bad_blank_and_unnamed_fields(tmp_path):
    names, ones = [f"c{n}" for n in range(300)], ["1"] * 300
    lines = [[*names, ""], [*ones, ""], ones, [*ones, "x"], [*ones[1:], "2", ""]]
    path = write(tmp_path / "a", "\n".join(map(",".join, lines)))
    good, rejected = with_rejections(path, "csv")
    assert [row["c299"] for row in good] == ["1", "2"] and list(good[0]) == names
    assert [line for line, _ in rejected] == [3, 4]
    assert with_rejections(path, "csv:header=false")[0][1] == (*ones, "")
    blank = [dict.fromkeys(names, "")]
    assert values(write(path, written("csv", [(None, blank[0])])), "csv") == blank


@pytest.mark.parametrize("vectorize", [False, True])
def test_too_many_columns_for_parquet_are_refused_however_the_job_runs(vectorize, tmp_path):
    source = saved(tmp_path, "csv", [{f"c{n}": "1" for n in range(2001)}] * 9)
    job = Job(lambda _, row: [(None, row)], input_format="csv", output_format="parquet")
    with pytest.raises(JobError, match="2000 at most"):
        job.run(source, tmp_path / "out", vectorize=vectorize)
