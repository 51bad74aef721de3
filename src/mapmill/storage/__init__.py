"""Files by path or URL.

`store_for` picks the `Store` that serves a path, and the functions here are shorthand for its methods.
A local path goes straight to the operating system, so fsspec is imported only once a URL is used.
"""

from __future__ import annotations

import contextlib
import stat
import sys
from typing import TYPE_CHECKING, BinaryIO

from mapmill.model.errors import UsageError
from mapmill.model.messages import how_to_install
from mapmill.storage.local import LocalStore
from mapmill.storage.paths import (
    checked,
    has_renames,
    is_hdfs,
    is_s3,
    is_url,
    is_web,
    join,
    split,
    without_secrets,
)
from mapmill.storage.store import Entry, FileChangedError, Store, StoreError

if TYPE_CHECKING:
    from mapmill.storage.remote import RemoteStore

__all__ = [
    "Entry",
    "FileChangedError",
    "StoreError",
    "checked",
    "has_renames",
    "is_s3",
    "is_url",
    "is_web",
    "join",
    "split",
    "without_secrets",
]

_LOCAL = LocalStore()


def store_for(path: str) -> Store:
    return remote_store_for(path) if is_url(path) else _LOCAL


def remote_store_for(url: str) -> RemoteStore:
    try:
        if is_hdfs(url):
            from mapmill.storage.hdfs import HdfsStore

            return HdfsStore(url)
        if is_s3(url):
            from mapmill.storage.s3 import S3Store

            return S3Store(url)
        if is_web(url):
            from mapmill.storage.web import WebStore

            return WebStore(url)
        from mapmill.storage.remote import RemoteStore

        return RemoteStore(url)
    except ImportError as error:
        extra = "hdfs" if is_hdfs(url) else "s3" if is_s3(url) else None
        advice = how_to_install(extra) if extra else str(error)
        scheme = url.partition(":")[0]
        raise UsageError(f"{scheme}:// needs a library that is not installed: {advice}") from None


def open_file(path: str, mode: str) -> BinaryIO:
    return store_for(path).open(path, mode)


def read_range(path: str, offset: int, size: int) -> bytes:
    return store_for(path).read(path, offset, size)


def read_whole(path: str) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        return store_for(path).read(path)
    except FileNotFoundError:
        return None


def write_once(path: str, data: bytes) -> None:
    store_for(path).write_once(path, data)


def size_of(path: str) -> int:
    return store_for(path).size_of(path)


def exists(path: str) -> bool:
    return store_for(path).exists(path)


def is_file(path: str) -> bool:
    return store_for(path).is_file(path)


def holds(folder: str, path: str) -> bool:
    return is_url(folder) == is_url(path) and store_for(folder).holds(folder, path)


def names_in(folder: str) -> list[str]:
    """The names directly in a folder, or none if there is no such folder."""
    try:
        return store_for(folder).names_in(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def files_below(folder: str) -> dict[str, Entry]:
    return store_for(folder).files_below(folder)


def make_folder(path: str, mode: int = 0o777) -> None:
    store_for(path).make_folder(path, mode)


def make_folder_like(old: str, new: str) -> None:
    """Make a folder with the permissions of another, except that this user can always write in it."""
    # On Windows, mode 700 would give the folder an access control list of its own.
    make_folder(new, 0o777 if sys.platform == "win32" and not is_url(new) else 0o700)
    copy_permissions(old, new, stat.S_IRWXU)


def copy_permissions(old: str, new: str, added_mode: int = 0) -> None:
    store_for(old).copy_permissions(old, new, added_mode)


def rename(source: str, target: str) -> None:
    store_for(source).rename(source, target)


def remove_files(folder: str, names: list[str]) -> None:
    store_for(folder).remove_files(folder, names)


def remove_folder(path: str) -> None:
    """Remove as much of the folder as possible, and ignore any failure."""
    with contextlib.suppress(OSError):
        store_for(path).remove_folder(path)


def remove_if_empty(folder: str) -> None:
    with contextlib.suppress(OSError):
        store_for(folder).remove_empty_folder(folder)
