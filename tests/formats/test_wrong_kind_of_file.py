"""A file that is not the text that it is read as gets a message with the cause, whatever is tolerated."""

import gzip
import io
import zipfile

import pytest
from reading import values, with_rejections, written
from support import mapmill, write

from mapmill import InputError


def workbook():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return file.getvalue()


FILES = [
    ("the mill\n".encode("utf-16-le"), "no byte-order mark. Read it with --encoding utf-16-le"),
    ("你好\r\n".encode("utf-16-le"), "--encoding utf-16-le"),  # These bytes are valid UTF-8.
    ("the mill\n".encode("utf-16-be"), "--encoding utf-16-be"),
    ("the\nmill\n".encode("utf-16"), "it is UTF-16. Read it with --encoding utf-16[.]"),
    ("the mill\n".encode("utf-32"), "--encoding utf-32"),
    (written("parquet", [("a", 1)]), "--input-format parquet"),
    (written("sequencefile", [("a", 1)]), "--input-format sequencefile"),
    (gzip.compress(b"the mill\n"), "ends in .gz"),
    (workbook(), "save it as CSV"),
]


@pytest.mark.parametrize(("data", "message"), FILES, ids=[message for _, message in FILES])
@pytest.mark.parametrize("given", ["text", "text:decode=false", "csv", "jsonl", "wholefile"])
def test_the_cause_is_named(data, message, given, tmp_path):
    path = write(tmp_path / "a", data)
    for settings in {}, {"errors": "replace"}, {"encoding": "latin-1"}, {"split_size": 4}:
        with pytest.raises(InputError, match=f"(?m){message}"):
            values(path, given, **settings)
    if given != "wholefile":  # There, the whole file is one bad record.
        with pytest.raises(InputError, match=message):
            with_rejections(path, given)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-16", "utf-32"])
def test_the_encoding_that_is_named_reads_it(encoding, tmp_path):
    assert values(write(tmp_path / "a", "the mill\n磨坊\n".encode(encoding)), encoding=encoding) == [
        "the mill",
        "磨坊",
    ]


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("磨坊\n".encode("utf-8-sig"), "gbk", "without --encoding"),
        ("mill\n".encode("utf-16-le"), "utf-16", "--encoding utf-16-le"),
        ("\ufeffmill\n".encode("utf-16-be"), "utf-16-le", "--encoding utf-16[.]"),
    ],
)
def test_a_file_that_contradicts_the_encoding(data, encoding, message, tmp_path):
    with pytest.raises(InputError, match=message):
        values(write(tmp_path / "a", data), encoding=encoding)


@pytest.mark.parametrize("line", ["PAR1 is a gene", "SEQ", "PK", "BZh9", "a\0b", "fixed\0\0\0", "\0"])
def test_text_that_only_resembles_them(line, tmp_path):
    assert values(write(tmp_path / "a", f"{line}\nnext\n")) == [line, "next"]


def test_compressed_bytes_on_standard_input(tmp_path):
    with write(tmp_path / "a", gzip.compress(b"a\n")).open("rb") as file:
        done = mapmill("stream", "-input", "-", "-output", "-", stdin=file, expect=1)
    assert "cannot read stdin: it is compressed" in done.stderr
