"""Files at http:// and https:// addresses.

fsspec supplies the session and the user's settings. Its own requests are not used, because they take
every refusal for a missing file, re-encode a signed address, and ask for ranges of compressed bytes.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast
from urllib.parse import quote

import fsspec
from fsspec.asyn import sync

from mapmill.model.errors import UsageError
from mapmill.storage.compression import codec_of
from mapmill.storage.paths import without_secrets
from mapmill.storage.remote import RemoteStore
from mapmill.storage.remote_calls import BUSY_STATUSES, as_os_errors
from mapmill.storage.remote_files import RangeReader
from mapmill.storage.store import FileChangedError, StoreError

try:
    import aiohttp
    from yarl import URL
except ImportError:
    raise UsageError("a web address needs a library that is not installed: pip install aiohttp") from None

T = TypeVar("T")
_RETRY_PAUSES = 0.1, 0.25, 0.5, 1, 2, 4
_LONGEST_PAUSE = 30
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=300)
_NOT_IN_A_URL = re.compile(r'%(?![0-9A-Fa-f]{2})|[^!-~]|["<>]')


class WebEntry(NamedTuple):
    size: int
    version: str


class WebStore(RemoteStore):
    """A web server. It can only be read, and its files are read through `WebFile`."""

    def size_of(self, path: str) -> int:
        entry = WebFile(path).entry()
        return entry.size if entry else super().size_of(path)


class WebFile:
    """One web address. A read fails with FileChangedError if the file is no longer the listed version."""

    @as_os_errors()
    def __init__(self, url: str) -> None:
        scheme, host, rest = re.findall(r"(\w+)://([^/?#]*)(.*)", url, re.DOTALL)[0]
        escaped = _NOT_IN_A_URL.sub(lambda match: quote(match[0]), rest)
        self._url = URL(f"{URL(f'{scheme}://{host}')}{escaped}", encoded=True)
        self._is_packed = codec_of(without_secrets(url)) is not None
        client = {
            **fsspec.config.conf.get(scheme, {}).get("client_kwargs", {}),
            "requote_redirect_url": False,
        }
        self._store = fsspec.filesystem(scheme, client_kwargs=client)

    def entry(self) -> WebEntry | None:
        """None unless the server gives ranges of the file and says which version each is from."""

        async def look(response: Any) -> WebEntry | None:
            if (entry := _entry_of(response)) is not None:
                await response.read()  # This lets the connection be used again.
            return entry

        return self._get("bytes=0-0", look)  # An address that is signed for GET does not allow HEAD.

    def reader(self, entry: WebEntry) -> BinaryIO:
        def fetch(start: int, size: int) -> bytes:
            async def read(response: Any) -> bytes:
                if response.status != 200 or size != entry.size:
                    _check_range(response, start, entry)
                elif _version_of(response) != entry.version:  # A range of the whole file may get a 200.
                    raise FileChangedError
                return bytes(await response.read())

            return self._get(f"bytes={start}-{start + size - 1}", read)

        return cast(BinaryIO, RangeReader(fetch, entry.size))

    def download(self, write: Callable[[bytes], object]) -> None:
        """Fetch the whole file with one request. `write` runs in this thread, and its errors pass through."""
        with as_os_errors():
            response = sync(self._store.loop, self._request, None)
        try:
            while chunk := as_os_errors()(sync)(self._store.loop, response.content.read, 1 << 20):
                write(chunk)
        finally:
            self._store.loop.call_soon_threadsafe(response.close)

    @as_os_errors()
    def _get(self, wanted: str, use: Callable[[Any], Awaitable[T]]) -> T:
        async def get() -> T:
            async with await self._request(wanted) as response:
                return await use(response)

        return cast(T, sync(self._store.loop, get))

    async def _request(self, wanted: str | None) -> Any:
        """`wanted` is the value of the Range header. A busy server is asked again."""
        session, options = await self._store.set_session(), {"timeout": _TIMEOUT, **self._store.kwargs}
        options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity"}
        if wanted:
            options["headers"]["Range"] = wanted
        # A server may label a.txt.gz as compressed in transit, but its name asks us to decompress it.
        options["auto_decompress"] = not wanted and not self._is_packed
        response = await session.get(self._url, **options)
        for pause in _RETRY_PAUSES:
            if response.status not in BUSY_STATUSES:
                break
            response.release()
            asked = response.headers.get("Retry-After", "")
            await asyncio.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
            response = await session.get(self._url, **options)
        # 416 answers a range of a file that is empty, or has shrunk.
        if response.status not in ((200, 206, 416) if wanted else (200,)):
            response.release()
            raise _error_for(response)
        return response


def _error_for(response: Any) -> OSError:
    if response.status in (404, 410):
        return FileNotFoundError()
    kind = StoreError if response.status >= 500 or response.status in BUSY_STATUSES else PermissionError
    return kind(None, f"the server answered {response.status} {response.reason}")


def _version_of(response: Any) -> str | None:
    return cast(str | None, response.headers.get("ETag") or response.headers.get("Last-Modified"))


def _entry_of(response: Any) -> WebEntry | None:
    given = re.fullmatch(r"bytes \d+-\d+/(\d+)", response.headers.get("Content-Range", ""))
    is_plain = response.headers.get("Content-Encoding", "identity") == "identity"
    version = _version_of(response)
    return (
        WebEntry(int(given[1]), version)
        if response.status == 206 and given and is_plain and version
        else None
    )


def _check_range(response: Any, start: int, entry: WebEntry) -> None:
    found = _entry_of(response)
    if response.status == 416 or (found and found != entry):
        raise FileChangedError
    if not found or not response.headers["Content-Range"].startswith(f"bytes {start}-"):
        raise StoreError(None, f"the server did not give the bytes from {start} that it was asked for")
