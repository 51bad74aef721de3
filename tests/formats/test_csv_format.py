"""The csv module is the reference, in both directions."""

import csv
import datetime
import gzip
import io
import random

import pytest
from reading import pairs, places, read_back, values, with_rejections, written
from support import write

from mapmill.formats import CsvInput, input_format
from mapmill.formats.text import blocks
from mapmill.model.errors import InputError, JobError, UsageError

ALPHABET = [
    "a",
    "007",
    "NA",
    " ",
    ",",
    ";",
    '"',
    "\n",
    "\r\n",
    "\r",
    "中",
    "\ufeff",
    "\\",
    "\0",
    "'",
    "=",
    "-",
]
PEOPLE = [{"name": "Ann", "age": "07"}, {"name": "李", "age": ""}]


def random_rows(seed, count=12):
    rng = random.Random(seed)
    return [
        {name: "".join(rng.choices(ALPHABET, k=rng.randrange(5))) for name in "abc"} for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_every_cut_gives_the_rows_that_were_written(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", [9, 1 << 20][seed // 4])
    rows, text = [row | {"d": "x"} for row in random_rows(seed)], io.StringIO()
    writer = csv.DictWriter(text, list("abcd"), delimiter=",;"[seed % 2], quoting=seed // 2 % 2)
    text.write("\ufeff" * (seed % 3 == 0))
    writer.writeheader()
    starts = []
    for row in rows:
        starts.append(text.getvalue().encode())
        writer.writerow(row)
    path, reader = write(tmp_path / "a.csv", text.getvalue()), CsvInput(",;"[seed % 2])
    for size in 1, 30, 10_000:
        assert places(path, reader, size, together=True) == places(path, reader, size)
        assert pairs(path, reader, size) == list(zip(map(len, starts), rows))
        assert places(path, reader, size) == [len(before.splitlines()) + 1 for before in starts]


def test_the_scanner_agrees_with_the_csv_module_on_any_text(tmp_path, every_kernel_mode):
    rng, compared = random.Random(0), 0
    for _ in range(150):
        text = "".join(rng.choices(['"', '"', ",", "a", "b" * 40, "\n", "\r"], k=10))
        path = write(tmp_path / "a", text)
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), strict=True))
        except csv.Error:
            with pytest.raises(InputError):
                values(path, CsvInput(names=["x", "y"], header=False))
        else:
            found, _ = with_rejections(path, CsvInput(names=["x", "y"], header=False), 5)
            assert [row for row in map(list, map(dict.values, found)) if any(row)] == [
                row for row in rows if len(row) == 2 and any(row)
            ]
            compared += len(found)
    assert compared > 20


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("name,age\nAnn,07\n李,", "csv"),
        ('\ufeff"name","age"\r\n"Ann","07"\r\n"李",""\r\n', "csv"),
        ("\n,\nname,age\r\rAnn,07\n  \n,\n李,\n\n", "csv"),
        (" name ,age,,\nAnn,07,,\n李,,,\n", "csv"),
        ('name, "age"\nAnn, "07"\n 李,  \n', "csv"),
        (';\n"name";"age"\nAnn;07\n李;\n', "csv"),
        ("name\tage\nAnn\t07\n李\t\n", "csv"),
        ("sep=;\nname;age\nAnn;07\n李;\n", "csv"),
        ("name\tage\nAnn\t07\n李\t\n", "csv:delimiter=\\t"),
        ("name:age\nAnn:07\n李:\n", "csv:delimiter=::header=true"),
        ("Report\n\nof people,\nname,age\nAnn,07\n李,\n", "csv:skip_rows=2"),
        ("Ann,07\n李,\n", "csv:header=false:names=name,age"),
        ("x,x\nAnn,07\n李,\n", "csv:names=name,age"),
    ],
)
def test_files_as_people_save_them(text, given, tmp_path):
    for size in 1, 100:
        assert values(write(tmp_path / "a", text), given, size) == PEOPLE
    packed = write(tmp_path / "a.gz", gzip.compress(text.encode("utf-16-le")))
    assert values(packed, given, 1, encoding="utf-16-le") == PEOPLE


def test_spaces_are_kept_unless_the_header_has_them_too(tmp_path):
    assert values(write(tmp_path / "a", 'a,"b; c"\n 1, 2 \n'), "csv") == [{"a": " 1", "b; c": " 2 "}]
    spaced = write(tmp_path / "a", 'a, b, c\n5" disk, "x, ""y"",\n z", \n,, 3\n')
    assert values(spaced, "csv", 1) == [
        {"a": '5" disk', "b": 'x, "y",\n z', "c": ""},
        {"a": "", "b": "", "c": "3"},
    ]
    assert values(write(tmp_path / "a", "a, b\n1, 2"), "csv:skip_spaces=false") == [{"a": "1", " b": " 2"}]


def test_without_names_the_fields_are_a_tuple(tmp_path):
    path = write(tmp_path / "a", "\ufeffa,b\nc,d")
    assert pairs(path, "csv:header=false", 1) == [(0, ("a", "b")), (7, ("c", "d"))]
    assert values(path, "csv:header=false", 1, skip_header=True) == [("c", "d")]


def test_each_file_has_its_own_header(tmp_path):
    for name, text in {"1": "a,b\n1,2\n", "2": "", "3": "only,header", "4": "b,a\n3,4\n"}.items():
        write(tmp_path / name, text)
    assert values(tmp_path, "csv", together=True) == [{"a": "1", "b": "2"}, {"b": "3", "a": "4"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a;b|c\n1;2|3\n", r"a:1: the delimiter may be ';' or '\|'"),
        (b"name;price, EUR\nrye;1,50\n", "a:1: the delimiter may be ',' or ';'.*csv:delimiter=;"),
        (b"name\tcity, land\nAnn\tOslo, Norway\n", r"a:1: the delimiter may be.*csv:delimiter=\\t"),
        (b'id\tt\n1\t"Heroes\n2\tPlain\n3\tVinyl 12"\n', "a:2: a quote here joins 3 lines.*quoting=false"),
        (b'id|t\n0|x\n"1|a\n\n2"|b\n3|c\n', "a:3: a quote here joins 2 lines"),
        (b'id\tt\n1\t"Heroes" live\n', "a:2: text follows a closing quote.*quoting=false"),
        ("甲，乙\n".encode(), "a:1: the header has no comma, but it has .'，'"),
        (b"a,b,a\n", "a:1: the header has 2 columns called 'a'"),
        (b"Title\na,b\n", "a:2: this row has 2 fields, not 1.*skip_rows"),
        (b"Title,,\na,b,c\n", "a:2: this row has a field in a column that has no name.*skip_rows"),
        (b'a,b\n1,"x\n2,y\n', "a:2: a quote in this record is never closed"),
        (b'a,b\n1,"x\n2,"y"\n', "a:2: text follows a closing quote"),
        (b"\n\xe9,b\n", "a:2: this is not utf-8"),
    ],
)
def test_what_cannot_be_read_names_its_cause(data, message, tmp_path):
    for size in 1, 100:
        with pytest.raises(InputError, match=message):
            values(write(tmp_path / "a", data), "csv", size)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("n;price, EUR\nrye;2\noat;3\nmalt;1,50\n", [["rye", "2"], ["oat", "3"], ["malt", "1,50"]]),
        ('n\tcity, land\nAnn\t"Oslo\nWest"\n', [["Ann", "Oslo\nWest"]]),
        ("id,a|b\n1,x\n2,y|z\n3,\n", [["1", "x"], ["2", "y|z"], ["3", ""]]),
        ("a;b|c\n1;2\n", [["1", "2"]]),
        ("a,b;c\n", []),
    ],
)
def test_the_rows_tell_which_of_the_headers_marks_is_the_delimiter(text, rows, tmp_path):
    for size in 1, 100:
        assert [list(row.values()) for row in values(write(tmp_path / "a", text), "csv", size)] == rows


def test_without_a_header_another_delimiter_must_be_named(tmp_path):
    for text in "rye;1,50\noat;2,25\n", "rye\t1\noat\t2\n":
        with pytest.raises(InputError, match="a:1: the delimiter may be"):
            values(write(tmp_path / "a", text), "csv:header=false")
    assert values(write(tmp_path / "a", "1,a|b\n2,c\n"), "csv:header=false") == [("1", "a|b"), ("2", "c")]


def test_quotes_are_text_or_marks_as_the_user_says(tmp_path, every_kernel_mode):
    path = write(tmp_path / "a", 'id\tt\n1\t"Heroes\n2\t""\n3\tVinyl 12"\n')
    for size in 1, 100:
        assert [row["t"] for row in values(path, "csv:quoting=false", size)] == ['"Heroes', '""', 'Vinyl 12"']
        assert [row["t"] for row in values(path, "csv:quoting=true", size)] == ['Heroes\n2\t"\n3\tVinyl 12']
    assert values(write(path, 'a, b\n"1,  2"\n'), "csv:quoting=false") == [{"a": '"1', "b": '2"'}]
    assert values(write(path, 'a,b\n1,"Main St\nOslo, Norway"'), "csv") == [
        {"a": "1", "b": "Main St\nOslo, Norway"}
    ]
    assert read_back("csv:delimiter=\\t", [("1", "a\n2\tb")], tmp_path) == [("1", "a\n2\tb")]


def test_bad_records_are_rejected_with_their_lines(tmp_path):
    path = write(tmp_path / "a", b'a,b\n"1\n",2\nshort\n3,\xff\n"x"y,4\n5,6\n7,8,9\n')
    for size in 1, 100:
        good, rejected = with_rejections(path, "csv", size)
        assert good == [{"a": "1\n", "b": "2"}, {"a": "5", "b": "6"}]
        assert [line for line, _ in rejected] == [4, 5, 6, 8]


def test_an_open_quote_is_refused_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 16)
    monkeypatch.setattr(blocks, "LONGEST_LINE", 50)
    with pytest.raises(InputError, match="a:3: the record is longer than the limit"):
        values(write(tmp_path / "a", 'a,b\n1,2\n3,"4\n' + "5,6\n" * 99), "csv")


@pytest.mark.parametrize(
    "given",
    ["csv:delimiter=ab", 'csv:delimiter="', "csv:header=maybe", "csv:colour=red", "csv:names=a,a", "xls"],
)
def test_wrong_settings(given):
    with pytest.raises(UsageError):
        input_format(given)


@pytest.mark.parametrize("seed", range(6))
def test_output_is_what_the_csv_module_reads_wherever_chunks_end(seed, tmp_path):
    rows = random_rows(seed, 60)
    shuffled = [(None, dict(random.Random(i).sample(sorted(row.items()), 3))) for i, row in enumerate(rows)]
    [data] = {written("csv:guard_formulas=false", shuffled, size) for size in (1, 7, 100)}
    assert list(csv.DictReader(io.StringIO(data.decode(), newline=""))) == rows
    assert read_back("csv", shuffled, tmp_path) == shuffled


def test_formulas_become_text_and_numbers_stay(tmp_path):
    formulas = ["=cmd()", "+A1", "-2+3", "@SUM(1)", "\t=1", "＝1", "'=x", "-", "-1\n=2"]
    harmless = ["-5", "+1.5e3", "a=b", "'quoted'", "'-5", "，"]
    rows = [(text, -1) for text in formulas + harmless] + [(-2.5, -1e-9), (b"=raw", None)]
    [data] = {written("csv", rows, size) for size in (1, 100)}
    cells = [row[0] for row in csv.reader(io.StringIO(data.decode(), newline=""))][1:]
    assert cells[: len(formulas)] == [f"'{text}" for text in formulas]
    assert cells[len(formulas) :] == ["-5", "+1.5e3", "a=b", "'quoted'", "''-5", "，", "-2.5", "'=raw"]
    assert b"\n-2.5,-1e-09\n" in data
    assert [key for key, _ in read_back("csv", rows, tmp_path)][:-2] == formulas + harmless
    assert written("csv", [(None, {"=name": 1})]) == b"'=name\n1\n"


def test_other_values_in_a_cell(tmp_path):
    rows = [(("a", 1), [1.5, None]), (datetime.date(2024, 1, 2), {"x": True}), (None, None), ("", "")]
    expected = b'key,value\n"[""a"",1]","[1.5,null]"\n2024-01-02,"{""x"":true}"\n"",\n"",\n'
    assert {written("csv", rows, size) for size in (1, 9)} == {expected}
    assert read_back("csv:header=false:delimiter=;", [("a", 1)], tmp_path) == [("a", "1")]


def test_a_row_of_spaces_is_not_lost(tmp_path):
    rows = [(" ", "\t"), ("", " "), ("", "")]
    assert read_back("csv", rows, tmp_path) == rows


def test_rows_with_other_columns_are_refused():
    for size in 1, 2:
        with pytest.raises(JobError, match=r"one header, \['a'\], but a later row has the columns \['b'\]"):
            written("csv", [(None, {"a": 1}), (None, {"b": 1})], size)
