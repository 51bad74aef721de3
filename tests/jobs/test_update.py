"""An index stays true: `index --update`, and what search says about deleted files."""

import contextlib
import os
import random
import shutil
import warnings
from pathlib import Path

import pytest
from support import mapmill, write

from mapmill import InputError, UsageError
from mapmill.jobs.index import index
from mapmill.jobs.index.merging import Merger
from mapmill.jobs.index.updating import update
from mapmill.jobs.search import StaleIndexWarning, search
from mapmill.jobs.words import Words

PHOTO = b"\xff\xd8\xff\xe0\0\x10JFIF\0" + random.Random(0).randbytes(5000)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def build(folder, files, job=None, **options):
    for name, text in files.items():
        write(folder / "in" / name, text)
    return (job or index()).run(folder / "in", folder / "index", quiet=True, **options).path


def assert_like_a_fresh_build(folder, job=None, inputs="in", **options):
    fresh = (job or index()).run(folder / inputs, folder / "fresh", quiet=True, overwrite=True, **options)
    assert contents(folder / "index") == contents(fresh.path)


def paths(folder, query):
    return sorted(hit.path for hit in search(folder, query))


@pytest.mark.parametrize(
    ("words", "positions", "reducers"),
    [
        ({}, False, 1),
        ({"pattern": "[^,]+", "stop_words": ["w1"]}, True, 1),
        ({"tokens": "chinese", "stem": "english"}, True, 5),
    ],
)
def test_an_update_gives_what_a_fresh_build_does(words, positions, reducers, tmp_path, monkeypatch):
    monkeypatch.setattr("mapmill.jobs.index.merging._BLOCK_BYTES", 300)
    if "tokens" in words:
        pytest.importorskip("rjieba")
    rng, job = random.Random(reducers), index(Words(**words), positions=positions)
    names = ["a", "a b", "a!", "a-1", "50%", "页\u3000", "页页", "sub/a", "sub/b-", "z"]
    vocabulary = ["大学", "a\tb-1 c", "x\0", "x", "-", *(f"w{n}" for n in range(60))]

    def text():
        return ",".join(rng.choices(vocabulary, k=rng.choice([0, 3, 40, 900]))) + f",{rng.random()}"

    folder = build(tmp_path, {name: text() for name in names[:5]}, job, reducers=reducers)
    present = set(names[:5])
    for most in 1, 2, 9, 0, 3:
        deleted = set(rng.sample(sorted(present), min(len(present) - 1, most or 2)))
        written = set(rng.sample(sorted(set(names) - deleted), min(most, 10 - len(deleted))))
        for name in deleted:
            (tmp_path / "in" / name).unlink()
        for name in written:
            write(tmp_path / "in" / name, text())
        assert tuple(map(set, update(folder))) == (written - present, written & present, deleted)
        assert_like_a_fresh_build(tmp_path, job, reducers=reducers)
        present = present - deleted | written
    assert sorted(os.listdir(tmp_path)) == ["fresh", "in", "index"]


@pytest.mark.xdist_group("kernels")
def test_the_kernels_of_positions_and_merging(every_kernel_mode, tmp_path):
    job = index(Words(stop_words=["the"]), positions=True)
    folder = build(tmp_path, {"a": "x y " * 150 + "the z", "b": "x"}, job)
    write(tmp_path / "in/b", "z the x")
    update(folder)
    assert (paths(folder, '"y the z"'), paths(folder, '"z the x"')) == (["a"], ["b"])
    assert_like_a_fresh_build(tmp_path, job)


def test_only_new_and_changed_files_are_read(tmp_path, monkeypatch):
    from mapmill.formats.text import blocks

    folder = build(tmp_path, {"same": "one", "changed": "two"})
    write(tmp_path / "in/changed", "three")
    opened, real = [], blocks._open
    monkeypatch.setattr(blocks, "_open", lambda file: opened.append(file.name) or real(file))
    update(folder, workers=1)
    assert opened == ["changed"]
    assert not any(update(folder))


def test_an_update_keeps_the_choice_of_files_and_the_list_of_those_left_out(tmp_path):
    files = {"a.txt": "mill", "b.jpg": PHOTO, "c.jpg": PHOTO, "d.jpg": PHOTO, "e.log": "mill", "empty": ""}
    options = {"encoding": "auto", "exclude": "*.log"}
    folder = build(tmp_path, files, **options)
    plain = index().run(tmp_path / "in", tmp_path / "plain", exclude="*.{log,jpg}", quiet=True).path
    assert search(folder, "mill") == search(plain, "mill")
    for name, content in ("a.jpg", PHOTO), ("b.jpg", "mill".encode("utf-16")), ("f.log", "mill"):
        write(tmp_path / "in" / name, content)
    (tmp_path / "in/c.jpg").unlink()
    assert update(folder) == (["a.jpg"], ["b.jpg"], ["c.jpg"])
    assert_like_a_fresh_build(tmp_path, **options)
    assert paths(folder, "mill") == ["a.txt", "b.jpg"]
    assert "left out" in mapmill("index", "--update", folder).stderr


def test_bad_records_stay_listed(tmp_path):
    folder = build(tmp_path, {"a": b"one\n\xff", "b": b"\xff\ntwo"}, max_bad_records=2)
    write(tmp_path / "in/b", "mended")
    update(folder)
    assert_like_a_fresh_build(tmp_path, max_bad_records=2)


def test_a_failed_update_leaves_the_index_as_it_was(tmp_path):
    folder = build(tmp_path, {"a": "mill", "b": "wheel"})
    before = contents(folder)
    write(tmp_path / "in/c", b"\xff")
    with pytest.raises(InputError, match="c:1"):
        update(folder)
    shutil.rmtree(tmp_path / "in")
    with pytest.raises(InputError, match="no files are left"):
        update(folder)
    assert (contents(folder), os.listdir(tmp_path)) == (before, ["index"])


@pytest.mark.parametrize("name", ["part-r-00000", "_mapmill-positions-00000", "_mapmill-sources"])
def test_damage_is_not_carried_into_the_new_index(name, tmp_path):
    folder = build(tmp_path, {"a": "mill", "b": "wheel"}, index(positions=True))
    write(folder / name, (folder / name).read_bytes().replace(b"mill", b"mile").replace(b"4:", b"5:"))
    (tmp_path / "in/b").unlink()
    with pytest.raises(UsageError, match="damaged"):
        update(folder)


def test_the_command_on_an_index_inside_its_own_folder(tmp_path):
    home = write(tmp_path / "[old]/a.txt", "Mill").parent
    write(home / "b.txt", "mill")
    mapmill("index", "--lower", ".", "index", cwd=home)
    home = home.rename(tmp_path / "[new]")
    (home / "a.txt").rename(home / "c.txt")
    stale = mapmill("search", home / "index", "mill")
    assert "the index is stale: a.txt has been deleted" in stale.stderr
    assert "1 new file" in mapmill("index", "--update", home / "index", "--workers", 2).stderr
    fresh = mapmill("search", home / "index", "mill")
    assert (fresh.stdout.split()[::2], fresh.stderr) == (["b.txt", "c.txt"], "")
    for extra in "--lower", "more":
        assert "takes no" in mapmill("index", "--update", home / "index", extra, expect=2).stderr


def test_files_that_were_named_may_be_deleted(tmp_path):
    files = [write(tmp_path / name, "mill") for name in "ab"]
    folder = index().run(files, tmp_path / "index", quiet=True).path
    files[0].unlink()
    write(tmp_path / "never named", "mill")
    assert update(folder) == ([], [], ["a"])


def test_what_cannot_be_updated(tmp_path):
    mapmill("index", "-", tmp_path / "piped", input="mill")
    assert mapmill("search", tmp_path / "piped", "mill").stderr == ""
    with pytest.raises(UsageError, match="standard input"):
        update(tmp_path / "piped")
    with pytest.raises(UsageError, match="version 1"):
        update(Path(__file__).parent / "index-version-1")


def test_an_index_of_an_archive(tmp_path):
    for name in "a", "sub/b":
        write(tmp_path / "in" / name, "mill")
    packed = shutil.make_archive(tmp_path / "data", "zip", tmp_path / "in")
    folder = index().run(packed, tmp_path / "index", quiet=True).path
    with warnings.catch_warnings(action="error"):
        assert paths(folder, "mill") == ["a", "sub/b"]
    assert not any(update(folder))
    (tmp_path / "in/sub/b").unlink()
    shutil.make_archive(tmp_path / "data", "zip", tmp_path / "in")
    with pytest.warns(StaleIndexWarning, match="stale: sub/b has"):
        search(folder, "mill")
    update(folder)
    assert_like_a_fresh_build(tmp_path, inputs="data.zip")


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("many_files", [1, 1000])
@pytest.mark.parametrize("gone", ["in/top", "in/a b/x", "in/a b/deep/y", "target"])
def test_search_notices_every_deleted_hit(gone, many_files, tmp_path, monkeypatch):
    monkeypatch.setattr("mapmill.jobs.search.sources.MANY_FILES", many_files)
    write(tmp_path / "in/links/other", "wheel")
    (tmp_path / "in/links/target").symlink_to(write(tmp_path / "target", "mill"))
    folder = build(tmp_path, dict.fromkeys(["top", "a b/x", "a b/deep/y"], "mill"))
    (tmp_path / gone).unlink()
    with warnings.catch_warnings(action="error"):
        assert paths(folder, "wheel") == ["links/other"]
    with pytest.warns(StaleIndexWarning, match=f"stale: [^,]*{gone.removeprefix('in/')} has"):
        search(folder, "mill")


@pytest.mark.xdist_group("kernels")
def test_no_damage_leads_the_merge_out_of_bounds(every_kernel_mode):
    merger, rng = Merger(["a", "b c", "d"], {"b c"}), random.Random(1)
    one, two = b"\x81\x80\x80\x80", b"\x82\x80\x80\x80"
    blocks = [b"x\ta-1 b%20c-1 d-1\ny\tb%20c-1\n", b"x\tb%20c-1\n", b"x\t%b\ny\t%b\n" % (one * 3, one)]
    blocks.append(b"x\t%b\n" % two)
    assert bytes(merger.merge(blocks).positions) == b"x\t%b\n" % (one + two + one)
    for _ in range(300):
        damaged = [
            bytes(rng.choice(b"\t\n -9%") if rng.random() < 0.1 else b for b in each) for each in blocks
        ]
        with contextlib.suppress(ValueError):
            assert len(merger.merge(damaged).postings) <= len(damaged[0]) + len(damaged[1])
