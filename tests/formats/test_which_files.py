"""--include, --exclude, --encoding auto and archives."""

import gzip
import io
import json
import os
import random
import tarfile
import zipfile

import pytest
from support import mapmill, write

from mapmill import InputError, Job, UsageError
from mapmill.formats import WholeFileInput

CHINESE = "我来到北京清华大学，今天天气很好。我们一起去图书馆看书，学习计算机科学。\n" * 3
PHOTO = b"\xff\xd8\xff\xe0\0\x10JFIF\0" + random.Random(0).randbytes(5000)


@pytest.fixture
def read(tmp_path):
    def run(inputs, **options):
        options = {"input_format": "wholefile", "output_format": "jsonl", "overwrite": True} | options
        return dict(Job().run(inputs, tmp_path / "out", quiet=True, **options).pairs())

    return run


def archive(path, members):
    path.parent.mkdir(exist_ok=True)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, content in members.items():
                packed.writestr(name, content)
        return path
    with tarfile.open(path, "w:" + {".tar": "", ".tgz": "gz"}.get(path.suffix, path.suffix[1:])) as packed:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (entry.type, entry.linkname), content = content, b""
            entry.size = len(content)
            packed.addfile(entry, io.BytesIO(content))
    return path


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "*.{txt,md}"}, "a.txt b.md old/d.txt sub/old/e.txt"),
        ({"include": ["*.jpg", "sub"]}, "c.jpg sub/old/e.txt"),
        ({"exclude": ["old", "*.jpg"]}, "a.txt b.md"),
        ({"include": "*.txt", "exclude": os.path.join("sub", "old", "")}, "a.txt old/d.txt"),
        ({"exclude": "docs*/old/*"}, "a.txt b.md c.jpg sub/old/e.txt"),
        ({"include": "sub/**/*.txt", "exclude": "above"}, "sub/old/e.txt"),
    ],
)
def test_include_and_exclude(options, expected, packed, read, tmp_path):
    files = dict.fromkeys(["a.txt", "b.md", "c.jpg", "old/d.txt", "sub/old/e.txt"], b"x")
    for name in files:
        write(tmp_path / "above/docs" / name, "x")
    source = archive(tmp_path / "above/docs.zip", files) if packed else tmp_path / "above/docs"
    assert list(read(source, **options)) == expected.split()


def test_a_filter_that_leaves_nothing_or_is_no_glob(read, tmp_path):
    files = [write(tmp_path / "in" / name, "x") for name in ("a.txt", "b.md")]
    assert list(read(files, exclude="*.md")) == ["a.txt"]
    with pytest.raises(InputError, match="left after --include"):
        read(tmp_path / "in", include="*.doc")
    for glob in 3, "", "{1..9999}":
        with pytest.raises(UsageError, match="glob"):
            read(files, include=glob)


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_what_is_excluded_need_not_be_readable(read, tmp_path):
    write(tmp_path / "in/a", "x")
    (tmp_path / "in/broken").symlink_to("nowhere")
    assert list(read(tmp_path / "in", exclude="broken")) == ["a"]


@pytest.mark.parametrize("workers", [1, 2])
def test_auto_guesses_each_file_and_lists_what_is_not_text(workers, tmp_path):
    for name in "gbk", "utf-16", "utf-8":
        write(tmp_path / "in" / name, CHINESE.encode(name))
    write(tmp_path / "in/z.gz", gzip.compress(CHINESE.encode("gbk")))
    write(tmp_path / "in/photo.jpg", PHOTO)
    archive(tmp_path / "in/old.tar", {"a": b"text " * 9999})
    out, timeout = tmp_path / "out", ["--task-timeout", 200] * (workers > 1)
    flags = "--encoding", "auto", "--overwrite", "--workers", workers, *timeout, tmp_path / "in", out
    for _ in range(workers):
        summary = mapmill("wordcount", *flags).stderr
    assert (out / "part-r-00000").read_text("utf-8") == f"{CHINESE.split()[0]}\t12\n"
    for line in "left out 2 files", "gb18030 = 2", "utf-16 = 1", "utf-8 = 1", "not text = 2":
        assert line in summary
    listed = (out / "_rejected/files.jsonl").read_text().splitlines()
    assert [json.loads(line)["file"] for line in listed] == ["old.tar", "photo.jpg"]


@pytest.mark.parametrize("input_format", ["text", "keyvalue", "wholefile", "csv", "jsonl"])
def test_auto_in_every_text_format(input_format, read, tmp_path):
    text = "".join(f'"{line}"\n' for line in CHINESE.split())
    expected = read(write(tmp_path / "clean/a", text), input_format=input_format)
    write(tmp_path / "in/a", text.encode("gbk"))
    write(tmp_path / "in/b", PHOTO)
    assert read(tmp_path / "in", input_format=input_format, encoding="auto", split_size=20) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_long_file_is_judged_by_its_start(encoding, read, tmp_path, monkeypatch):
    monkeypatch.setattr("mapmill.storage.charsets._MOST_BYTES", 1024)
    for shift in range(3):
        text = "a" * shift + CHINESE * 20
        assert read(write(tmp_path / "a", text.encode(encoding)), encoding="auto") == {"a": text}


@pytest.mark.parametrize("name", ["photo.jpg", "old.zip", "letter.docx"])
def test_the_error_for_a_file_that_is_not_text_names_the_flags(name, read, tmp_path):
    write(tmp_path / "in" / name, PHOTO if name == "photo.jpg" else b"PK\3\4")
    with pytest.raises(InputError, match=rf"{name}.*--exclude.*--encoding auto"):
        read(tmp_path / "in", input_format="text")


def test_a_named_file_is_never_left_out(read, tmp_path):
    with pytest.raises(InputError, match="does not look like text"):
        read(write(tmp_path / "photo.jpg", PHOTO), encoding="auto")


@pytest.mark.parametrize("name", ["a.zip", "a.ZIP", "a.tar", "a.tgz", "a.tar.gz", "a.tar.xz"])
def test_an_archive_is_read_like_a_folder(name, read, tmp_path):
    members = {"z/页.txt": b"one", "./b.gz": gzip.compress(b"two"), "__MACOSX/x": PHOTO, "z/.hidden": b"no"}
    path = archive(tmp_path / name, members)
    assert list(read(path).items()) == [("b.gz", "two"), ("z/页.txt", "one")]
    assert read(tmp_path / "a.*") == read(path)


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_a_members_name_stays_below_its_folder(name, read, tmp_path):
    names = ["../../a", str(tmp_path / "b"), "C:\\x\\..\\c", "d/.. /e", "C:f", "//host/g"]
    found = read(archive(tmp_path / "deep" / name, dict.fromkeys(names, b"x")))
    assert set(found) == {"a", "/".join([*tmp_path.parts[1:], "b"]), "x/c", "d/e", "f", "host/g"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deep", "out"]
    with pytest.raises(InputError, match="would both be a"):
        read(archive(tmp_path / name, {"a": b"1", "../a": b"2"}))


def test_a_link_in_an_archive_never_leads_out_of_it(read, tmp_path):
    secret = str(write(tmp_path / "secret", "secret"))
    members = {"a": b"text", "hard": (tarfile.LNKTYPE, "a"), "soft": (tarfile.SYMTYPE, secret)}
    assert read(archive(tmp_path / "a.tar", members)) == {"a": "text", "hard": "text"}
    with pytest.raises(InputError, match="hard link"):
        read(archive(tmp_path / "a.tar", {"hard": (tarfile.LNKTYPE, secret)}))


def test_two_archives_with_the_same_names_stay_apart(read, tmp_path):
    paths = [archive(tmp_path / name, {"x": name.encode()}) for name in ("a.zip", "b.tar")]
    assert read(paths) == {"a.zip/x": "a.zip", "b.tar/x": "b.tar"}


def test_the_names_in_a_zip_from_chinese_windows(read, tmp_path):
    data = archive(tmp_path / "a.zip", {"XXXX.txt": "你好".encode("gbk")}).read_bytes()
    path = write(tmp_path / "a.zip", data.replace(b"XXXX", "清华".encode("gbk")))
    assert read(path, encoding="gbk") == {"清华.txt": "你好"}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("a.zip", lambda data: data[:-30]),
        ("a.zip", lambda data: data[:31] + b"\0\0\0" + data[34:]),
        ("a.tar", lambda data: data[:1024]),
        ("a.tar", lambda data: data[:1030] + b"damage" + data[1036:]),
        ("a.tar", lambda data: data + data),
        ("a.tar", lambda data: b"not an archive"),
        ("a.tgz", lambda data: data[:-6] + b"\0\1" + data[-4:]),
    ],
)
def test_a_damaged_archive_is_refused(name, damage, read, tmp_path):
    path = archive(tmp_path / name, {"a": b"one two three", "b": b"four"})
    with pytest.raises(InputError, match=f"cannot unpack .*{name}"):
        read(write(path, damage(path.read_bytes())))


def test_an_error_in_a_member_has_its_place(read, tmp_path):
    with pytest.raises(InputError, match=r"a\.zip.b\.txt:2"):
        read(archive(tmp_path / "a.zip", {"b.txt": b"fine\n\xff"}), input_format="text")


def test_a_job_on_raw_files_gets_the_archive_itself(tmp_path):
    path = archive(tmp_path / "a.zip", {"b": b"x"})
    job = Job(lambda name, data: [(name, len(data))], input_format=WholeFileInput(decode=False))
    assert list(job.run(path, tmp_path / "out").pairs()) == [("a.zip", str(path.stat().st_size))]
