"""mrjob.util: the small helpers that jobs and their tests import."""

from __future__ import annotations

import contextlib
import logging
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

NullHandler = logging.NullHandler
shlex_split = shlex.split


def cmd_line(args: Iterable[Any]) -> str:
    return shlex.join(map(str, args))


def expand_path(path: str | None) -> Any:
    return path and os.path.expanduser(os.path.expandvars(path))


def file_ext(filename: str) -> str:
    """All suffixes, as in `.tar.gz`. The dots at the start of a name begin no suffix."""
    return "".join(filename.lstrip(".").partition(".")[1:])


def which(cmd: str, path: str | None = None) -> str | None:
    return shutil.which(cmd, path=path)


def log_to_null(name: str | None = None) -> None:
    logging.getLogger(name).addHandler(NullHandler())


def log_to_stream(
    name: str | None = None,
    stream: Any = None,
    format: str | None = None,
    level: int | None = None,
    debug: bool = False,
) -> None:
    if level is None:
        level = logging.DEBUG if debug else logging.INFO
    handler, logger = logging.StreamHandler(stream), logging.getLogger(name)
    handler.setFormatter(logging.Formatter(format))
    handler.setLevel(level)
    logger.setLevel(level)
    logger.addHandler(handler)


def random_identifier() -> str:
    return os.urandom(8).hex()


def safeeval(expr: Any, globals: Mapping[str, Any] | None = None, locals: Any = None) -> Any:
    """`eval` with no built-in names but `set` and `range`. As in mrjob, it is not safe for hostile text."""
    return eval(expr, {"__builtins__": {}, "set": set, "range": range, **(globals or {})}, locals)


def strip_microseconds(delta: timedelta) -> timedelta:
    return delta - timedelta(microseconds=delta.microseconds)


def to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Lines, from chunks that are cut anywhere. An empty chunk marks the end of a file."""
    held = bytearray()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for line in ended:
            yield bytes(held) + line + b"\n"
            held.clear()
        held += rest
        if held and not chunk:
            yield bytes(held)
            held.clear()
    if held:
        yield bytes(held)


def unique(items: Iterable[Any]) -> Iterator[Any]:
    seen = set()
    for item in items:
        if item not in seen:
            seen.add(item)
            yield item


def unarchive(archive_path: str, dest: str) -> None:
    from mapmill.compat.archives import unpack

    unpack(Path(archive_path), Path(dest))


def save_cwd() -> contextlib.AbstractContextManager[None]:
    return contextlib.chdir(os.curdir)


@contextlib.contextmanager
def save_current_environment() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


@contextlib.contextmanager
def save_sys_path() -> Iterator[None]:
    original, entries = sys.path, list(sys.path)
    try:
        yield
    finally:
        sys.path = original
        sys.path[:] = entries


@contextlib.contextmanager
def save_sys_std() -> Iterator[None]:
    before = sys.stdin, sys.stdout, sys.stderr
    try:
        yield
    finally:
        sys.stdin, sys.stdout, sys.stderr = before
