"""The store for local paths, which calls the operating system directly."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import stat
import sys
import time
from typing import TYPE_CHECKING, BinaryIO, cast

from mapmill.storage import permissions
from mapmill.storage.store import Entry, Store, Tree

if TYPE_CHECKING:
    from pathlib import Path

_IS_WINDOWS = os.name == "nt"
_RENAME_PAUSES = 0.05, 0.1, 0.2, 0.5, 1, 2, 4


def version_of(status: os.stat_result) -> int:
    """`cp -p` and rsync keep a file's mtime, so its ctime counts too. No program can set that."""
    return hash((status.st_mtime_ns, status.st_ctime_ns))


def _as_path(*parts: str) -> Path:
    from pathlib import Path  # It takes milliseconds, which a search would notice.

    return Path(*parts)


def local_user() -> str:
    if sys.platform == "win32":
        import getpass

        return getpass.getuser()
    return str(os.getuid())


def _first_bytes(path: str, size: int) -> bytes:
    """With three system calls, where `open` makes seven. Threads hand the GIL over at each of them."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        parts = []
        while size and (part := os.read(descriptor, size)):
            parts.append(part)
            size -= len(part)
        return b"".join(parts)
    finally:
        os.close(descriptor)


class LocalStore(Store):
    """This machine's file systems, including those that it has mounted."""

    def open(self, path: str, mode: str) -> BinaryIO:
        return cast(BinaryIO, open(path, mode))

    def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        if size is not None and not offset:
            return _first_bytes(path, size)
        with open(path, "rb") as file:
            file.seek(offset)
            return file.read(size)

    def write_once(self, path: str, data: bytes) -> None:
        with open(path, "xb") as file:
            file.write(data)

    def size_of(self, path: str) -> int:
        return os.path.getsize(path)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_file(self, path: str) -> bool:
        return os.path.exists(path) and not os.path.isdir(path)

    def holds(self, folder: str, path: str) -> bool:
        return _as_path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def files_below(self, folder: str) -> dict[str, Entry]:
        paths = (path for path in _as_path(folder).rglob("*") if path.is_symlink() or not path.is_dir())
        statuses = ((path.relative_to(folder).as_posix(), path.lstat()) for path in paths)
        return {name: Entry(status.st_size, status.st_mtime_ns) for name, status in statuses}

    def tree(self, root: str) -> Tree:
        return _LocalTree(root)

    def make_folder(self, path: str, mode: int) -> None:
        _as_path(path).mkdir(mode, parents=True, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        # Windows refuses while a file is open, and virus scanners and indexers open every new file.
        for pause in _RENAME_PAUSES if _IS_WINDOWS else ():
            with contextlib.suppress(PermissionError):
                os.rename(source, target)
                return
            time.sleep(pause)
        os.rename(source, target)

    def remove_files(self, folder: str, names: list[str]) -> None:
        for name in names:
            _as_path(folder, name).unlink(missing_ok=True)

    def remove_folder(self, path: str) -> None:
        import shutil

        shutil.rmtree(path, ignore_errors=True)

    def remove_empty_folder(self, path: str) -> None:
        os.rmdir(path)

    def user_name(self, folder: str) -> str:
        return local_user()

    def is_private(self, folder: str) -> bool:
        status = os.lstat(folder)
        return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)

    def copy_permissions(self, old: str, new: str, added_mode: int) -> None:
        permissions.copy_on_disk(old, new, added_mode)


class _LocalTree(Tree):
    ignores_case = _IS_WINDOWS

    def __init__(self, root: str) -> None:
        self._root = os.path.abspath(root), root
        self._real_paths: dict[str, str] = {}

    @functools.cached_property
    def _prefixes(self) -> tuple[str, str]:
        return os.path.join(self._root[0], ""), os.path.join(self._root[1], "")

    def look_up(self, name: str) -> tuple[Entry | None, str | None]:
        path = self._prefixes[1] + name if name else self._root[1] or os.curdir
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno == errno.ELOOP:  # A link that leads only to itself holds nothing.
                return None, None
            raise
        if stat.S_ISREG(status.st_mode):
            return Entry(status.st_size, status.st_mtime_ns, version_of(status)), None
        return None, self._real_path(name, path) if stat.S_ISDIR(status.st_mode) else None

    def _real_path(self, name: str, path: str) -> str:
        """`realpath` looks at every folder above, so it is called only where a link may be."""
        parent, _, last = name.rpartition("/")
        # On Windows, a junction leads elsewhere without being a link.
        if (
            parent in self._real_paths
            and last not in ("", ".", "..")
            and not (_IS_WINDOWS or os.path.islink(path))
        ):
            self._real_paths[name] = os.path.join(self._real_paths[parent], last)
        else:
            self._real_paths[name] = os.path.realpath(path)
        return self._real_paths[name]

    def children(self, name: str, recursive: bool = False) -> list[str]:
        path = self.locate(name)[1] or os.curdir
        return os.listdir(path) if os.path.isdir(path) else []

    def locate(self, name: str) -> tuple[str, str]:
        if not name:
            return self._root
        if _IS_WINDOWS:
            name = name.replace("/", os.sep)
        path, label = self._prefixes
        return path + name, label + name
