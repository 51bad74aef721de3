"""The built-in jobs in the formats that have columns."""

import csv
import json

import pytest
from pyarrow import parquet
from support import mapmill, output_text, write

from mapmill.jobs.friends import friends
from mapmill.jobs.index import index
from mapmill.jobs.wordcount import wordcount

TEXT, LISTS = "007 b b", "1:3,4\n2:3,4\n5:\n"
TABLES = {
    "wordcount": (wordcount, {}, TEXT, ["word", "count"], [["007", 1], ["b", 2]]),
    "top": (wordcount, {"top": 1}, TEXT, ["word", "count"], [["b", 2]]),
    "index": (index, {}, TEXT, ["word", "file", "count"], [["007", "a b%", 1], ["b", "a b%", 2]]),
    "friends": (friends, {}, LISTS, ["user", "other", "friends"], [["1", "2", ["3", "4"]]]),
    "counts": (friends, {"counts": True}, LISTS, ["user", "other", "count"], [["1", "2", 2]]),
    "pair": (friends, {"pair": (5, 1)}, LISTS, ["user", "other", "friends"], [["1", "5", []]]),
    "recommend": (
        friends,
        {"recommend": 2},
        LISTS,
        ["user", "suggestions"],
        [["1", ["2"]], ["2", ["1"]], ["5", []]],
    ),
}


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("name", TABLES)
def test_real_columns(name, form, tmp_path):
    job, options, text, columns, rows = TABLES[name]
    job(**options, output_format=form).run(write(tmp_path / "a b%", text), tmp_path / "out")
    [part] = (path for path in (tmp_path / "out").iterdir() if path.name != "_SUCCESS")
    if form == "parquet":
        found = parquet.read_table(part).to_pylist()
    elif form == "jsonl":
        found = list(map(json.loads, part.read_text().splitlines()))
    else:
        found = list(csv.DictReader(part.read_text(encoding="utf-8-sig").splitlines()))
        rows = [[",".join(cell) if isinstance(cell, list) else str(cell) for cell in row] for row in rows]
    assert [list(row.items()) for row in found] == [list(zip(columns, row)) for row in rows]


@pytest.mark.parametrize("job", ["wordcount", "index"])
def test_a_word_is_no_formula_in_a_spreadsheet(job, tmp_path):
    text = write(tmp_path / "a.txt", "=cmd() +SUM(A1) @x -2+3\n")
    mapmill(job, "--output-format", "csv", text, tmp_path / "out")
    _, *rows = csv.reader(output_text(tmp_path / "out").splitlines())
    assert [row[0] for row in rows] == ["'+SUM(A1)", "'-2+3", "'=cmd()", "'@x"]


def test_an_input_format_without_text_is_refused(tmp_path):
    table = write(tmp_path / "a.csv", "a,b\n1,2\n")
    assert "lines of text" in mapmill("wordcount", "--input-format", "csv", table, "-", expect=2).stderr


@pytest.mark.parametrize("name", [name for name in TABLES if name != "pair"])
def test_no_rows_have_the_same_columns(name, tmp_path):
    job, options, text, columns, _ = TABLES[name]

    def part(form, text):
        source = write(tmp_path / "in", text)
        return next(
            job(**options, output_format=form).run(source, tmp_path / f"{form}{len(text)}").path.glob("part*")
        )

    assert part("csv", "\n").read_text() == ",".join(columns) + "\n"
    assert parquet.read_schema(part("parquet", "\n")) == parquet.read_schema(part("parquet", text))
