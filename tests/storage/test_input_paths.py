import os

import pytest
from support import mapmill, write

from mapmill import InputError
from mapmill.model.errors import InputMissingError
from mapmill.storage import is_url
from mapmill.storage.listing import list_inputs


def names(*arguments):
    return [file.name for file in list_inputs(list(map(str, arguments)), str)]


@pytest.fixture
def folder(tmp_path):
    for name in "b.txt", "a/z.txt", "a/deep/y.log", "_SUCCESS", ".hidden.txt", "_logs/c.txt", "a/.git/d.txt":
        write(tmp_path / "in" / name, "x\n")
    return tmp_path / "in"


def test_a_folder_is_read_whole_without_hidden_names(folder):
    assert names(folder) == names(f"{folder}{os.sep}") == ["a/deep/y.log", "a/z.txt", "b.txt"]


def test_what_systems_leave_in_a_folder_is_not_data(folder):
    for name in (
        "desktop.ini",
        "a/Thumbs.db",
        "~$notes.docx",
        "$RECYCLE.BIN/old.txt",
        "a_$folder$",
        "_id=7/c.txt",
    ):
        write(folder / name, b"\xff")
    assert names(folder) == names(folder / "*") == ["_id=7/c.txt", "a/deep/y.log", "a/z.txt", "b.txt"]
    assert names(folder / "*/Thumbs.db", folder / "desktop.ini") == ["a/Thumbs.db", "desktop.ini"]


def test_hidden_names_are_read_when_named(folder):
    assert names(folder / "_SUCCESS", folder / "_logs", folder / ".hid*") == [
        "_SUCCESS",
        "c.txt",
        ".hidden.txt",
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.txt", ["b.txt"]),
        ("*", ["a/deep/y.log", "a/z.txt", "b.txt"]),
        ("**", ["a/deep/y.log", "a/z.txt", "b.txt"]),
        ("**/*.txt", ["a/z.txt", "b.txt"]),
        ("*/z.tx?", ["a/z.txt"]),
        ("[ab]/**/*.log", ["a/deep/y.log"]),
        ("_*/*.txt", ["_logs/c.txt"]),
    ],
)
def test_globs(pattern, expected, folder, monkeypatch):
    assert names(folder / pattern) == expected
    monkeypatch.chdir(folder)
    assert names(pattern) == expected


@pytest.mark.parametrize("pattern", ["missing", "*.csv", "missing/*", "b.txt/*", "empty", ""])
def test_an_input_that_matches_nothing_is_an_error(pattern, folder, monkeypatch):
    write(folder / "empty/_only", "")
    monkeypatch.chdir(folder)
    with pytest.raises(InputMissingError):
        names("b.txt", pattern)


@pytest.mark.skipif(os.name == "nt", reason="making symlinks needs a privilege")
def test_symlink_loops_end(folder):
    for name, target in ("a/up", folder), ("a/again", folder), ("a/deep/here", "."), ("self", "self"):
        (folder / name).symlink_to(target)
    assert names(folder) == ["a/deep/y.log", "a/z.txt", "b.txt"]
    assert names(folder / "**/*.txt") == ["a/z.txt", "b.txt"]


def test_awkward_characters_are_taken_as_written(tmp_path):
    awkward = [
        "a b",
        "a,b",
        "[ab]",
        "{a,b}",
        "数据",
        "100%",
        *([] if os.name == "nt" else ["a:b", "c:", "a\\b"]),
    ]
    write(tmp_path / "a/a.txt", "wrong\n")
    for name in awkward:
        write(tmp_path / name / f"{name}.txt", "word\n")
    arguments = [path for name in awkward for path in (name, f"{name}/{name}.txt", f"{name}/*.txt")]
    assert mapmill("wordcount", *arguments, "-", cwd=tmp_path).stdout == f"word\t{len(arguments)}\n"


def test_files_of_one_name_get_different_names(folder):
    write(folder / "c/z.txt", "")
    assert names(folder / "a/z.txt", folder / "c") == ["a/z.txt", "c/z.txt"]


def test_a_windows_drive_is_not_a_url():
    assert [is_url(path) for path in ("C:\\data", "C://data", "c:/a", "s3://bucket")] == [False] * 3 + [True]


def test_a_delta_table_is_refused_since_its_files_hold_deleted_rows(tmp_path):
    write(tmp_path / "table/part-0.parquet", "")
    write(tmp_path / "table/_delta_log/0.json", "{}")
    with pytest.raises(InputError, match="is a Delta table"):
        list_inputs([str(tmp_path / "table")], str)


@pytest.mark.parametrize("folder", ["table", "table/data", "table/*"])
def test_an_iceberg_table_is_refused_too(tmp_path, folder):
    write(tmp_path / "table/data/0.parquet", "")
    write(tmp_path / "table/metadata/00001-0b1c7d2e-1111-4222-8333-444455556666.metadata.json", "{}")
    with pytest.raises(InputError, match="is an Iceberg table"):
        list_inputs([str(tmp_path / folder)], str)
