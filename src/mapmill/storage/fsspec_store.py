"""What `storage` does with a URL, through fsspec.

Names are taken as written. Several fsspec calls would read `[`, `*` and `?` in them as patterns.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import glob
import io
import os
import shutil
import socket
import time
import urllib.parse
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, cast

import fsspec

from mapmill.model.errors import MapmillError, UsageError
from mapmill.storage import Entry, FileChangedError, StoreError, without_secrets

_EXTRAS = {"s3": "s3", "s3a": "s3", "hdfs": "hdfs", "viewfs": "hdfs"}
_LEAST_READ, _MOST_READ_AHEAD = 64 << 10, 4 << 20
_UPLOAD_BYTES = 16 << 20
_REQUESTS_AT_ONCE = 32
_CONNECT_SECONDS = 10
_CONTENT_TAGS = "ETag", "etag", "generation", "CRC", "modify"  # Of S3, Azure, Google, ZIP and FTP.
_LASTING_ERRORS = FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except (MapmillError, MemoryError, StoreError, FileChangedError):
        raise
    except Exception as error:  # Each library has error classes of its own.
        kind = next((kind for kind in _LASTING_ERRORS if isinstance(error, kind)), StoreError)
        text = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if kind is FileNotFoundError:
            text = "No such file or directory"
            if isinstance(error.__cause__, OSError) and not isinstance(error.__cause__, FileNotFoundError):
                kind, text = StoreError, str(error.__cause__)  # fsspec's word for a web server that is down.
        raise kind(None, without_secrets(text.partition("\n")[0])) from None


def in_parallel(request: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _locate(url: str) -> tuple[Any, str]:
    scheme, _, rest = url.partition("://")
    extra = _EXTRAS.get(scheme)
    try:
        if extra == "hdfs":
            authority, _, path = rest.partition("/")
            return _hdfs(scheme, authority), f"/{path.rstrip('/')}"
        if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
            raise UsageError(f"unknown kind of URL {scheme}://")
        store, path = fsspec.url_to_fs(url, **({"use_listings_cache": False} if extra == "s3" else {}))
    except ImportError as error:
        advice = f'pip install "mapmill[{extra}]"' if extra else str(error)
        raise UsageError(f"{scheme}:// needs a library that is not installed: {advice}") from None
    store.invalidate_cache()  # Other processes write there too.
    return store, path


@functools.cache
def _hdfs(scheme: str, authority: str) -> Any:
    from hdfs_native import WriteOptions
    from hdfs_native.fsspec import BaseFileSystem

    from mapmill.storage.hadoop_config import site_umask

    class Hdfs(BaseFileSystem):
        protocol, umask = scheme, site_umask()

        def create(self, path: str, overwrite: bool) -> Any:
            return self.client.create(path, WriteOptions(permission=0o666 & ~self.umask, overwrite=overwrite))

        @classmethod
        def _strip_protocol(cls, path: str) -> str:
            return path  # The library's own cuts a name short at `#` or `?`.

    address = urllib.parse.urlsplit(f"//{authority}")
    if address.port:  # The library would try a wrong address for minutes, deaf to Ctrl-C.
        socket.create_connection((address.hostname, address.port), _CONNECT_SECONDS).close()
    return Hdfs(address.hostname, address.port)


def entry_of(info: dict[str, Any]) -> Entry:
    """Where a store tells no time, the file counts as new."""
    names = "LastModified", "last_modified", "mtime", "created"
    stamp = next((info[name] for name in names if info.get(name)), None)
    if "modification_time" in info:
        modified = int(info["modification_time"]) * 10**6
    elif isinstance(stamp, datetime.datetime | int | float):
        modified = int((stamp.timestamp() if isinstance(stamp, datetime.datetime) else stamp) * 10**9)
    else:
        modified = time.time_ns()
    if info["size"] is None:
        raise StoreError(None, "the server does not tell its size; download it first")
    # S3's times are whole seconds, so the content's tag counts too.
    marks = [info[name] for name in (*names, "modification_time", *_CONTENT_TAGS) if info.get(name)]
    return Entry(int(info["size"]), modified, " ".join(map(str, marks)) or None)


class Remote:
    @as_os_errors()
    def __init__(self, url: str) -> None:
        self.store, self.path = _locate(url)
        #: An object store has no folders, and making one may make a bucket.
        self._has_folders = not self.store.async_impl
        self._is_hdfs = _EXTRAS.get(url.partition(":")[0]) == "hdfs"

    @as_os_errors()
    def reader(self) -> BinaryIO:
        file = self.store.open(self.path, "rb", cache_type="none")

        def fetch(start: int, size: int) -> bytes:
            file.seek(start)
            return bytes(file.read(size))

        size = int(file.size if hasattr(file, "size") else file.seek(0, os.SEEK_END))
        return cast(BinaryIO, RangeReader(fetch, size, file, self.store))

    @as_os_errors()
    def writer(self) -> BinaryIO:
        if self._is_hdfs:
            return cast(BinaryIO, _Writer(self.store.create(self.path, overwrite=True)))
        sizing = {} if self._has_folders else {"block_size": _UPLOAD_BYTES}
        return cast(BinaryIO, _Writer(self.store.open(self.path, "wb", **sizing)))

    @as_os_errors()
    def read(self, start: int | None = None, stop: int | None = None) -> bytes:
        return bytes(self.store.cat_file(self.path, start=start, end=stop))

    @as_os_errors()
    def write_once(self, data: bytes) -> None:
        if self._is_hdfs:
            with self.store.create(self.path, overwrite=False) as file:
                file.write(data)
            return
        try:
            self.store.pipe_file(self.path, data, mode="create")
        except OSError as error:  # s3fs does not always make a FileExistsError of S3's refusal.
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise FileExistsError(self.path) from None
            raise

    @as_os_errors()
    def info(self) -> dict[str, Any]:
        return dict(self.store.info(self.path))

    def size(self) -> int:
        return entry_of(self.info()).size

    def exists(self) -> bool:
        # fsspec's own `exists` says no when the store cannot be reached.
        try:
            return self.info()["type"] == "file" or self._has_folders or bool(self.files())
        except FileNotFoundError:
            return False

    def is_file(self) -> bool:
        try:
            return bool(self.info()["type"] == "file")
        except FileNotFoundError:
            return False

    def holds(self, other: Remote) -> bool:
        """One cluster can go by several names, so the host is not compared."""
        same_kind = self.store.protocol == other.store.protocol
        return same_kind and f"{other.path}/".startswith(f"{self.path.rstrip('/')}/")

    @as_os_errors()
    def names(self) -> list[str]:
        paths = (path.rstrip("/") for path in self.store.ls(self.path, detail=False))
        return [path.rpartition("/")[2] for path in paths if path != self.path]

    @as_os_errors()
    def files(self) -> dict[str, Entry]:
        # Unless it is told otherwise, fsspec leaves out a folder that it may not read.
        strictness = {"on_error": "raise"} if self._has_folders else {}
        try:
            found = self.store.find(self.path, detail=True, **strictness)
        except FileNotFoundError:
            return {}
        start = f"{self.path.rstrip('/')}/" if self.path else ""
        return {
            path.removeprefix(start): entry_of(info)
            for path, info in found.items()
            if path.startswith(start) and info["type"] == "file" and not path.endswith("/")
        }

    @as_os_errors()
    def make_folder(self, mode: int) -> None:
        if self._is_hdfs:
            self.store.mkdir(self.path.rpartition("/")[0] or "/", permission=0o777 & ~self.store.umask)
            self.store.mkdir(self.path, permission=mode & ~self.store.umask)
        elif self._has_folders:
            self.store.makedirs(self.path, exist_ok=True)

    @as_os_errors()
    def rename(self, target: Remote) -> None:
        self.store.mv(self.path, target.path)

    @as_os_errors()
    def copy_to(self, target: Remote) -> None:
        """Within the store, so the bytes come here only if it cannot copy."""
        if self._has_folders:
            self.store.makedirs(target.path.rpartition("/")[0], exist_ok=True)
        try:
            self.store.cp_file(self.path, target.path)
        except NotImplementedError:  # SFTP and FTP cannot copy.
            with self.store.open(self.path, "rb") as source, self.store.open(target.path, "wb") as copy:
                shutil.copyfileobj(source, copy)

    @as_os_errors()
    def remove_files(self, names: list[str]) -> None:
        def remove(path: str) -> None:
            with contextlib.suppress(FileNotFoundError):
                self.store.rm_file(path)

        paths = [f"{self.path.rstrip('/')}/{name}" for name in names]
        if self._has_folders or any(map(glob.has_magic, paths)):
            for path in paths:
                remove(path)
        elif paths:
            self.store.rm(paths)  # A thousand to a request.

    @as_os_errors()
    def remove_folder(self) -> None:
        if self._is_hdfs or (self._has_folders and not glob.has_magic(self.path)):
            self.store.rm(self.path, recursive=True)
        else:
            self.remove_files(list(self.files()))

    @as_os_errors()
    def remove_if_empty(self) -> None:
        if self._has_folders:
            self.store.rmdir(self.path)


class RangeReader(io.BufferedIOBase):
    """Reads further ahead the longer it is read in order, so a look at one place costs little."""

    def __init__(
        self, fetch: Callable[[int, int], bytes], size: int, file: Any = None, store: Any = None
    ) -> None:
        """`fetch` takes an offset and a size. `file` is closed with this one."""
        self._read_range, self._size, self._file = fetch, size, file
        self._store = store  # An archive closes when nothing refers to it.
        self._position = self._start = 0
        self._buffer = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def peek(self, size: int = 1) -> bytes:
        data = self.read(max(size, 1 << 10))
        self._position -= len(data)
        return data

    def read(self, size: int | None = -1) -> bytes:
        stop = self._size if size is None or size < 0 else min(self._position + size, self._size)
        if stop <= self._position:
            return b""
        end = self._start + len(self._buffer)
        if self._start <= self._position <= end < stop:
            ahead = min(2 * len(self._buffer), _MOST_READ_AHEAD)
            kept = self._buffer[self._position - self._start :]
            self._start, self._buffer = self._position, kept + self._fetch(end, max(stop, end + ahead))
        elif not self._start <= self._position < end:
            self._start, self._buffer = self._position, self._fetch(self._position, stop)
        start, self._position = self._position, stop
        return self._buffer[start - self._start : stop - self._start]

    read1 = read

    @as_os_errors()
    def _fetch(self, start: int, stop: int) -> bytes:
        size = min(max(stop - start, _LEAST_READ), self._size - start)
        data = self._read_range(start, size)
        if len(data) != size:
            raise StoreError(None, f"asked for {size} bytes at {start}, and got {len(data)}")
        return data

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


class _Writer(io.BufferedIOBase):
    def __init__(self, file: Any) -> None:
        self._file, self._written = file, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    @as_os_errors()
    def write(self, data: Any) -> int:
        data = bytes(data)
        self._file.write(data)
        self._written += len(data)
        if self._written > 500 * _UPLOAD_BYTES:  # An upload to S3 has at most 10,000 parts.
            self._file.blocksize = self._written // 500
        return len(data)

    @as_os_errors()
    def close(self) -> None:
        if not self.closed:
            super().close()
            self._file.close()
