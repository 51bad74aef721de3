"""The store for any URL that fsspec knows. HDFS, S3 and the web each refine it in a module of their own."""

from __future__ import annotations

import contextlib
import datetime
import glob
import os
import shutil
import time
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import fsspec

from mapmill.model.errors import UsageError
from mapmill.storage.local import local_user
from mapmill.storage.paths import join, without_secrets
from mapmill.storage.remote_calls import as_os_errors, retried
from mapmill.storage.remote_files import UPLOAD_BYTES, RangeReader, RemoteWriter
from mapmill.storage.store import Entry, Store, StoreError, Tree

_COPY_SECONDS, _SLOWEST_COPY_RATE = 600, 1 << 20
_TIMES = "LastModified", "last_modified", "mtime", "created"
_CONTENT_TAGS = "ETag", "etag", "generation", "CRC", "modify"  # Of S3, Azure, Google, ZIP and FTP.


class RemoteStore(Store):
    """The file system behind one URL. Its methods also take other URLs of the same file system.

    Several fsspec calls read `[`, `*` and `?` in a path as a pattern, or hide an outage as a missing
    file. This class avoids them.
    """

    def __init__(self, url: str) -> None:
        self.fs, path = self._connect(url)
        self._paths = {url: path}
        #: An object store has no folders, and an attempt to make one may make a bucket.
        self.has_folders = not self.fs.async_impl

    def _connect(self, url: str, **options: Any) -> tuple[Any, str]:
        """The URL's fsspec file system, and its path there."""
        scheme = url.partition("://")[0]
        if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
            raise UsageError(f"unknown kind of URL {scheme}://")
        with as_os_errors():
            fs, path = fsspec.url_to_fs(url, **options)
            fs.invalidate_cache()  # Other processes write there too.
        return fs, path

    def path_of(self, url: str) -> str:
        if url not in self._paths:
            self._paths[url] = self._connect(url)[1]
        return self._paths[url]

    @retried
    def open(self, path: str, mode: str) -> BinaryIO:
        return cast(BinaryIO, self._reader(path) if mode == "rb" else self._writer(path))

    def _reader(self, url: str) -> RangeReader:
        file = self.fs.open(self.path_of(url), "rb", cache_type="none")

        def fetch(start: int, size: int) -> bytes:
            file.seek(start)
            return bytes(file.read(size))

        size = int(file.size if hasattr(file, "size") else file.seek(0, os.SEEK_END))
        return RangeReader(fetch, size, file, self.fs)

    def _writer(self, url: str) -> RemoteWriter:
        sizing = {} if self.has_folders else {"block_size": UPLOAD_BYTES}
        return RemoteWriter(self.fs.open(self.path_of(url), "wb", **sizing))

    @retried
    def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        start, end = (offset or None, None) if size is None else (offset, offset + size)
        return bytes(self.fs.cat_file(self.path_of(path), start=start, end=end))

    @as_os_errors()
    def write_once(self, path: str, data: bytes) -> None:
        self.fs.pipe_file(self.path_of(path), data, mode="create")

    @retried
    def info(self, url: str) -> dict[str, Any]:
        return dict(self.fs.info(self.path_of(url)))

    def size_of(self, path: str) -> int:
        return _entry_of(self.info(path)).size

    def exists(self, path: str) -> bool:
        try:
            return self.info(path)["type"] == "file" or self.has_folders or bool(self.files_below(path))
        except FileNotFoundError:
            return False

    def is_file(self, path: str) -> bool:
        try:
            return bool(self.info(path)["type"] == "file")
        except FileNotFoundError:
            return False

    def holds(self, folder: str, path: str) -> bool:
        # One cluster can go by several names, so the hosts are not compared.
        protocols = [self.fs.protocol] if isinstance(self.fs.protocol, str) else self.fs.protocol
        schemes = *protocols, folder.partition(":")[0]
        return path.partition(":")[0] in schemes and f"{self.path_of(path)}/".startswith(self._prefix(folder))

    def _prefix(self, folder: str) -> str:
        """What the paths of everything in the folder start with."""
        return f"{path.rstrip('/')}/" if (path := self.path_of(folder)) else ""

    @retried
    def scan(self, folder: str, recursive: bool = False) -> list[tuple[str, Entry | None]]:
        """The files and folders in a folder, or all the files below it. A folder has no Entry."""
        path, prefix = self.path_of(folder), self._prefix(folder)
        if recursive:  # Unless it is told otherwise, fsspec leaves out a folder that it may not read.
            strictness = {"on_error": "raise"} if self.has_folders else {}
            found = self.fs.find(path, detail=True, **strictness).items()
        else:
            found = [(info["name"], info) for info in self.fs.ls(path, detail=True)]
        return [
            (name, self._entry_at(child, info))
            for child, info in found
            if child.startswith(prefix) and (name := child.removeprefix(prefix).rstrip("/"))
        ]

    def _entry_at(self, path: str, info: dict[str, Any]) -> Entry | None:
        """An object whose name ends in a slash only marks a folder."""
        return _entry_of(info) if info["type"] == "file" and not path.endswith("/") else None

    def names_in(self, folder: str) -> list[str]:
        return [name for name, _ in self.scan(folder)]

    def files_below(self, folder: str) -> dict[str, Entry]:
        try:
            return {name: entry for name, entry in self.scan(folder, recursive=True) if entry}
        except FileNotFoundError:
            return {}

    def tree(self, root: str) -> Tree:
        return _RemoteTree(self, root)

    @retried
    def make_folder(self, path: str, mode: int) -> None:
        if self.has_folders:
            self.fs.makedirs(self.path_of(path), exist_ok=True)

    @as_os_errors()
    def rename(self, source: str, target: str) -> None:
        self.fs.mv(self.path_of(source), self.path_of(target))

    @as_os_errors()
    def copy(self, source: str, target: str) -> None:
        """Copy a file to a new name within the store, and return once the copy is whole."""
        self._start_copy(self.path_of(source), self.path_of(target))
        # Azure answers at once, and keeps the target empty until it has copied in the background. If the
        # source were removed before then, the copy would fail.
        size, pause = self.size_of(source), 0.05
        deadline = time.monotonic() + _COPY_SECONDS + size / _SLOWEST_COPY_RATE
        while self.size_of(target) != size:
            if time.monotonic() > deadline:
                raise StoreError(None, f"the store did not finish copying {without_secrets(source)}")
            time.sleep(pause := min(2 * pause, 5))
            self.fs.invalidate_cache()

    @retried
    def _start_copy(self, source: str, target: str) -> None:
        if self.has_folders:
            self.fs.makedirs(target.rpartition("/")[0], exist_ok=True)
        try:
            self.fs.cp_file(source, target)
        except NotImplementedError:  # SFTP and FTP cannot copy, so the bytes pass through this process.
            with self.fs.open(source, "rb") as original, self.fs.open(target, "wb") as copy:
                shutil.copyfileobj(original, copy)

    @retried
    def remove_files(self, folder: str, names: list[str]) -> None:
        paths = [self._prefix(folder) + name for name in names]
        if self.has_folders or any(map(glob.has_magic, paths)):
            for path in paths:
                with contextlib.suppress(FileNotFoundError):
                    self.fs.rm_file(path)
        elif paths:
            self.fs.rm(paths)  # This removes up to a thousand objects with one request.

    @retried
    def remove_folder(self, path: str) -> None:
        if self.has_folders and not glob.has_magic(self.path_of(path)):
            self.fs.rm(self.path_of(path), recursive=True)
        else:
            self.remove_files(path, list(self.files_below(path)))

    @as_os_errors()
    def remove_empty_folder(self, path: str) -> None:
        if self.has_folders:
            self.fs.rmdir(self.path_of(path))

    def user_name(self, folder: str) -> str:
        return local_user()

    def is_private(self, folder: str) -> bool:
        """Access to a bucket is decided by its policy, which we cannot see."""
        return True

    def copy_permissions(self, old: str, new: str, added_mode: int) -> None:
        """fsspec has no common way to read or set permissions, so the store's defaults apply."""


def _entry_of(info: dict[str, Any]) -> Entry:
    stamp = next((info[name] for name in _TIMES if info.get(name)), None)
    if "modification_time" in info:
        modified = int(info["modification_time"]) * 10**6
    elif isinstance(stamp, datetime.datetime | int | float):
        modified = int((stamp.timestamp() if isinstance(stamp, datetime.datetime) else stamp) * 10**9)
    else:  # The store tells no time, so the file counts as new.
        modified = time.time_ns()
    if info["size"] is None:
        raise StoreError(None, "the server does not tell its size; download it first")
    # S3's times are whole seconds, so the content's tag is part of the version too.
    marks = [info[name] for name in (*_TIMES, "modification_time", *_CONTENT_TAGS) if info.get(name)]
    return Entry(int(info["size"]), modified, " ".join(map(str, marks)) or None)


class _RemoteTree(Tree):
    """Remembers each folder's listing, so that looking up a listed name needs no request."""

    ignores_case = False

    def __init__(self, store: RemoteStore, root: str) -> None:
        self._store, self._root = store, root
        self._files: dict[str, Entry] = {}
        self._folders: set[str] = set()
        #: The children of each folder that has been listed. The inner dict is an ordered set.
        self._children: dict[str, dict[str, None]] = {}

    def look_up(self, name: str) -> tuple[Entry | None, str | None]:
        if name not in self._files and name not in self._folders:
            self._ask_about(name)
        file = self._files.get(name)
        if name not in self._folders:
            return file, None
        # Some tools mark the folder `logs/` with an empty object `logs`, which is no input.
        return file if file and file.size else None, name

    def _ask_about(self, name: str) -> None:
        url = self.locate(name)[0]
        info = self._store.info(url)
        if info["type"] != "file":
            self._folders.add(name)
            return
        # An object store can hold both `logs` and `logs/a`. A final slash asks for the folder.
        may_mean_folder = not self._store.has_folders and (not info["size"] or url.endswith("/"))
        if may_mean_folder and self.children(name):
            self._folders.add(name)
        else:
            self._files[name] = _entry_of(info)

    def children(self, name: str, recursive: bool = False) -> list[str]:
        is_plain_file = name in self._files and name not in self._folders
        if name not in self._children and not is_plain_file:
            self._children[name] = {}
            # An object store lists a thousand keys to a request, however many folders they are in.
            for below, entry in self._scan(name, recursive and not self._store.has_folders):
                self._remember(name, below, entry)
        return list(self._children.get(name, ()))

    def _scan(self, name: str, recursive: bool) -> Iterator[tuple[str, Entry | None]]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            yield from self._store.scan(self.locate(name)[0], recursive)

    def _remember(self, folder: str, below: str, entry: Entry | None) -> None:
        for part in below.split("/"):
            self._folders.add(folder)
            self._children.setdefault(folder, {})[part] = None
            folder = f"{folder}/{part}" if folder else part
        if entry:
            self._files[folder] = entry
        else:
            self._folders.add(folder)

    def locate(self, name: str) -> tuple[str, str]:
        url = join(self._root, name) if name else self._root
        return url, without_secrets(url)
