"""--overwrite deletes only what a job wrote, keeps the folder's permissions, and is safe in a power cut."""

import os
import stat
import struct
import sys
from pathlib import Path

import pytest
from support import output_text, python, write

from mapmill import Job, Mapper, OutputError
from mapmill.runtime.output import rename_commit

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture
def overwrite(tmp_path):
    source = write(tmp_path / "in.txt", "new")
    return lambda job=None, **options: (job or Job()).run(source, tmp_path / "out", overwrite=True, **options)


def fill(folder, names):
    """Each file is a second older than the next."""
    for second, name in enumerate(names.split(), 1_700_000_000):
        os.utime(write(folder / name, "old"), (second, second))


@pytest.mark.parametrize(
    "names",
    [
        "part-r-00000 _mapmill-index _rejected/records.jsonl _SUCCESS .DS_Store desktop.ini",
        "part-m-100000.csv.gz _SUCCESS",
        "part-00000 .part-00000.crc _SUCCESS ._SUCCESS.crc",
        "part-r-00001",
    ],
)
def test_outputs_of_mapmill_and_of_hadoop_are_replaced(names, overwrite, tmp_path):
    fill(tmp_path / "out", names)
    assert sorted(os.listdir(overwrite().path)) == ["_SUCCESS", "part-r-00000"]
    assert sorted(os.listdir(tmp_path)) == ["in.txt", "out"]


@pytest.mark.parametrize(
    ("names", "mine"),
    [
        ("sales-m-202401.csv", "sales-m-202401.csv"),
        ("stores-r-10001", "stores-r-10001"),
        ("part-00000 part-00001", "part-00000"),
        ("sales-m-202401.csv part-r-00000.csv _SUCCESS", "sales-m-202401.csv"),
        ("stores-r-10001.csv part-r-00000 _SUCCESS", "stores-r-10001.csv"),
        ("part-r-00000 _SUCCESS backup-r-00000", "backup-r-00000"),
        ("backup-r-00000 part-r-00000 _SUCCESS", "backup-r-00000"),
        (".photos.crc part-r-00000 _SUCCESS", ".photos.crc"),
    ],
)
def test_a_users_file_is_not_taken_for_a_jobs(names, mine, overwrite, tmp_path):
    fill(tmp_path / "out", names)
    with pytest.raises(OutputError, match=f"it holds {mine}, which no job wrote"):
        overwrite()
    assert sorted(os.listdir(tmp_path / "out")) == sorted(names.split())


def test_only_the_side_outputs_that_the_job_wrote_are_replaced(overwrite, tmp_path):
    class SetsAside(Mapper):
        def map(self, offset, line):
            self.context.write("cheap", line, 1)

    overwrite(Job(SetsAside))
    assert (overwrite(Job(SetsAside)).path / "cheap-m-00000").read_text() == "new\t1\n"
    fill(tmp_path / "out", "cheap-m-00001")
    with pytest.raises(OutputError, match="it holds cheap-m-00001, which no job wrote"):
        overwrite()
    (tmp_path / "out/cheap-m-00001").unlink()
    assert sorted(os.listdir(overwrite().path)) == ["_SUCCESS", "part-r-00000"]


@posix_only
def test_an_empty_folder_and_a_link_are_the_users(overwrite, tmp_path):
    out = overwrite().path
    (out / "later").mkdir()
    with pytest.raises(OutputError, match="it holds later"):
        overwrite()
    (out / "later").rmdir()
    (out / "part-r-00001").symlink_to(tmp_path / "in.txt")
    with pytest.raises(OutputError, match="it holds part-r-00001"):
        overwrite()


def test_a_file_that_comes_at_the_last_moment_is_kept(overwrite, tmp_path, monkeypatch):
    fill(tmp_path / "out", "part-r-00000 _SUCCESS")
    monkeypatch.setattr(rename_commit, "_sync_files", lambda *_: write(tmp_path / "out/notes", "precious"))
    with pytest.raises(OutputError, match="it holds notes"):
        overwrite()
    assert (output_text(tmp_path / "out"), (tmp_path / "out/notes").read_text()) == ("old", "precious")


def test_a_folder_made_after_a_killed_swap_does_not_cost_the_old_output(tmp_path):
    fill(tmp_path / "out", "part-r-00000 _SUCCESS")
    write(tmp_path / "in.txt", "new")
    dying = """import os, mapmill
os.rename = lambda *paths, rename=os.rename: (rename(*paths), os._exit(9))
mapmill.Job().run("in.txt", "out", overwrite=True)"""
    python("-c", dying, cwd=tmp_path, expect=9)
    (tmp_path / "out").mkdir()
    with pytest.raises(OutputError, match="already exists"):
        Job().run(tmp_path / "in.txt", tmp_path / "out")
    assert output_text(tmp_path / "out") == "old"


class ModesBeside(Mapper):
    def map(self, offset, line):
        for folder in Path(self.context.output_path).parent.glob(".out.*"):
            yield None, oct(stat.S_IMODE(folder.stat().st_mode))


@posix_only
@pytest.mark.parametrize("mode", [0o700, 0o2770, 0o550])
def test_the_mode_is_kept_and_the_staged_folder_is_no_more_open(mode, overwrite, tmp_path):
    overwrite().path.chmod(mode)
    out = overwrite(Job(ModesBeside)).path
    assert (stat.S_IMODE(out.stat().st_mode), output_text(out)) == (mode, f"{oct(mode | 0o700)}\n")
    assert sorted(os.listdir(tmp_path)) == ["in.txt", "out"]


@posix_only
def test_the_owner_and_group_are_kept_or_else_nobody_gains(overwrite, monkeypatch):
    if os.getuid():
        pytest.skip("needs root, to give a folder away")
    out = overwrite().path
    os.chown(out, 1234, 5678)
    out.chmod(0o2771)
    status = overwrite().path.stat()
    assert (status.st_uid, status.st_gid, (out / "part-r-00000").stat().st_gid) == (1234, 5678, 5678)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    assert stat.S_IMODE(overwrite().path.stat().st_mode) == 0o711


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's access lists")
def test_an_access_list_is_kept_and_none_is_inherited(overwrite, tmp_path):
    # The owner has rwx, and the user 1234 has r-x; the group and others have nothing.
    entries = (0x01, 7, -1), (0x02, 5, 1234), (0x04, 0, -1), (0x10, 5, -1), (0x20, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    out = overwrite().path
    try:
        os.setxattr(tmp_path, "system.posix_acl_default", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    assert not [name for name in os.listxattr(overwrite().path) if "acl" in name]
    os.setxattr(out, "system.posix_acl_access", acl)
    assert os.getxattr(overwrite().path, "system.posix_acl_access") == acl


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc to name what is synced")
def test_the_new_output_is_synced_before_the_old_one_goes(overwrite, tmp_path, monkeypatch):
    steps, rename = [], os.rename

    def ending(path):
        return Path(path).name.rpartition(".")[2]

    monkeypatch.setattr(os, "fsync", lambda file: steps.append(ending(os.readlink(f"/proc/self/fd/{file}"))))
    monkeypatch.setattr(os, "rename", lambda old, new: (rename(old, new), steps.append(f"to {ending(new)}")))
    overwrite()
    assert steps == ["to out"]  # With nothing to replace, no time is spent on syncing.
    overwrite()
    assert sorted(steps[1:3]) == ["_SUCCESS", "part-r-00000"]
    assert steps[3:] == ["new", "to old", "to out", ending(tmp_path), "to discarded"]
