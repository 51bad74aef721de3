"""Compiling and keeping kernels, where the cache, the environment or the compiler is not as it should be."""

import os
import sys

import pytest
from damage import DAMAGES, damage
from support import mapmill, output_text, python, write

from mapmill.kernels import cache as kernel_cache

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX users and signals")
HASH = """
import sys
from mapmill.columns import column, hash_strings
from mapmill.kernels import kernel
kernel.mode = "compiled"
hashed = hash_strings(column(["hello"]))[0]
print("compiling" * ("mapmill.kernels.translate" in sys.modules), hashed)
"""
HELLO = "127791473"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MAPMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MAPMILL_KERNELS", raising=False)
    return tmp_path / "cache"


def hashed(before="", **options):
    return python("-c", before + HASH, **options).stdout.split()


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_file_counts_as_missing(cache, how):
    kernel_cache.write("some.kernels", b"object code")
    assert kernel_cache.read("some.kernels") == b"object code"
    damage(cache / "some.kernels", how)
    assert kernel_cache.read("some.kernels") is None


def test_a_damaged_file_is_compiled_again_once(cache):
    assert hashed() == ["compiling", HELLO]
    damage(next(cache.glob("*hash_strings*.o")), "one bit")
    assert hashed() == ["compiling", HELLO]
    assert hashed() == [HELLO]


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(cache, scratch):
    write(cache, "a file is in its place")
    assert hashed() == ["compiling", HELLO]
    assert hashed() == [HELLO]
    assert len(list(scratch.glob("mapmill-kernels*/*hash_strings*.o"))) == 1


@posix_only
def test_with_no_home_and_no_private_folder_nothing_is_kept(tmp_path, scratch, monkeypatch):
    for name in "HOME", "XDG_CACHE_HOME", "MAPMILL_CACHE", "MAPMILL_KERNELS":
        monkeypatch.delenv(name, raising=False)
    (others := scratch / f"mapmill-kernels-{os.getuid()}").mkdir(0o755)
    assert hashed("import pwd; pwd.getpwuid = {}.__getitem__", cwd=tmp_path) == ["compiling", HELLO]
    assert not [*tmp_path.iterdir(), *others.iterdir()]


def test_without_a_compiler_a_small_job_runs_and_a_large_one_says_what_to_do(cache, tmp_path):
    write(
        tmp_path / "site/llvmlite/__init__.py",
        "raise OSError('Could not find/load shared object file\\nmore')",
    )
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path / "site")}}
    line = "x" * 99 + "\n"
    write(tmp_path / "small.txt", line * 10_000)
    write(tmp_path / "large.txt", line * 11_000)
    small = mapmill("wordcount", "small.txt", "out", "-q", **options)
    assert output_text(tmp_path / "out") == f"{line[:-1]}\t10000\n"
    large = mapmill("wordcount", "large.txt", "more", "-q", expect=1, **options)
    for said in small.stderr, large.stderr:
        assert said.count("\n") == 1
        assert "shared object file)" in said
        assert "pip install --force-reinstall llvmlite" in said
    assert not (tmp_path / "more").exists()
