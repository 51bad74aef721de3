"""Helpers that tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAPMILL = [sys.executable, "-m", "mapmill"]
FRAMEWORK = "Map-Reduce Framework"


def shared(name):
    """A file of the public test data, which lives beside the checkout."""
    path = Path(os.environ.get("MAPMILL_SHARED", ROOT.parent / "shared"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in the shared folder")
    return path


def mapmill(*arguments, expect=0, **options):
    return run([*MAPMILL, *arguments], expect, **options)


def python(*arguments, expect=0, **options):
    return run([sys.executable, *arguments], expect, **options)


def run(command, expect=0, env=None, **options):
    environment = os.environ | (env or {})
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        encoding="utf-8",
        env=environment,
        timeout=300,
        **options,
    )
    assert done.returncode == expect, done.stderr
    return done


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parts(folder):
    """{name: bytes} of an output's part files."""
    return {path.name: path.read_bytes() for path in sorted(Path(folder).glob("part-*"))}


def output_text(folder):
    return b"".join(parts(folder).values()).decode()


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)
