"""The store for s3:// and s3a:// URLs, through s3fs."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from mapmill.storage.remote import RemoteStore
from mapmill.storage.remote_calls import retried, s3_error_code
from mapmill.storage.remote_files import RangeReader

FIRST_PIECE_BYTES = 8 << 20
_MOST_PIECES = 10_000
#: An upload sends this many of its first pieces at once, and fewer as they grow.
_PIECES_AT_ONCE = 3
#: One connection to S3 delivers less than a compiled mapper can take.
_RANGES_AT_ONCE = 2
#: s3fs copies a large object in pieces of this size unless it is given another.
_COPY_PIECE_BYTES = 50 << 20


class PendingUpload(NamedTuple):
    """A multipart upload that has all its bytes. Nobody can see its object until it is completed."""

    url: str
    upload_id: str
    #: What S3 answered for each piece, as CompleteMultipartUpload takes it.
    pieces: list[dict[str, Any]]
    size: int


class S3Store(RemoteStore):
    """A bucket of Amazon S3, or of any server that speaks its protocol."""

    def _connect(self, url: str, **options: Any) -> tuple[Any, str]:
        # With more concurrency, s3fs asks for every small file's size before it reads the file.
        return super()._connect(url, use_listings_cache=False, max_concurrency=1, **options)

    @retried
    def call(self, operation: str, url: str, **arguments: Any) -> Any:
        """One of S3's own operations on an object, with the user's settings, such as its encryption."""
        bucket, _, key = self.path_of(url).partition("/")
        return self.fs.call_s3(operation, self.fs.req_kw, Bucket=bucket, Key=key, **arguments)

    def _reader(self, url: str) -> RangeReader:
        file = self.fs.open(self.path_of(url), "rb", cache_type="none")
        # The file's fetcher keeps no position, so threads can share it.
        return RangeReader(
            lambda start, size: file.cache.fetcher(start, start + size),
            file.size,
            file,
            threads=_RANGES_AT_ONCE,
        )

    def _writer(self, url: str) -> Any:
        return Upload(self, url)

    @retried
    def write_once(self, path: str, data: bytes) -> None:
        try:
            self.fs.pipe_file(self.path_of(path), data, mode="create")
        except OSError as error:  # s3fs does not always turn S3's refusal into a FileExistsError.
            if s3_error_code(error) in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise FileExistsError(path) from None
            raise

    @retried
    def copy(self, source: str, target: str) -> None:
        """S3 answers only once a copy is finished, so there is nothing to wait for."""
        piece_size = -(-self.size_of(source) // _MOST_PIECES)
        sizing = {"block": piece_size} if piece_size > _COPY_PIECE_BYTES else {}
        self.fs.cp_file(self.path_of(source), self.path_of(target), **sizing)

    def complete(self, upload: PendingUpload) -> None:
        """Make the object appear. No other object of its size may have its name before this call."""
        pieces = {"Parts": upload.pieces}
        try:
            self.call(
                "complete_multipart_upload", upload.url, UploadId=upload.upload_id, MultipartUpload=pieces
            )
        except FileNotFoundError:  # An earlier try may have completed it, although its answer was lost.
            if not self.is_file(upload.url) or self.size_of(upload.url) != upload.size:
                raise FileNotFoundError(
                    None, f"the upload of {upload.url} was aborted by someone else"
                ) from None

    def abort(self, url: str, upload_id: str) -> None:
        """Delete an upload's pieces. An upload that has already ended is left as it is."""
        with contextlib.suppress(FileNotFoundError):
            self.call("abort_multipart_upload", url, UploadId=upload_id)


def piece_bytes(pieces_sent: int) -> int:
    """Pieces grow as an upload does, so that 10,000 of them hold 8 TiB and small files need little memory."""
    return FIRST_PIECE_BYTES << pieces_sent // 1000


class Upload(io.BufferedIOBase):
    """Writes one object, and sends a few pieces at once while the caller fills the next.

    `close` makes the object appear, and `leave_pending` leaves that to someone else. If a `with` block
    ends with an error, the upload is aborted and no object appears.
    """

    def __init__(self, store: S3Store, url: str, on_start: Callable[[str], None] | None = None) -> None:
        """`on_start` is given the upload's id before any bytes are sent."""
        self._store, self._url, self._on_start = store, url, on_start
        self._buffer, self._size = bytearray(), 0
        self._started: dict[str, Any] | None = None
        self._sender = ThreadPoolExecutor(_PIECES_AT_ONCE)
        self._pieces: list[Future[dict[str, Any]]] = []

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while len(rest) > (room := piece_bytes(len(self._pieces)) - len(self._buffer)):
            self._buffer += rest[:room]
            rest = rest[room:]
            self._send_buffer()
        self._buffer += rest
        self._size += size
        return size

    def _send_buffer(self) -> None:
        at_once = max(_PIECES_AT_ONCE * FIRST_PIECE_BYTES // piece_bytes(len(self._pieces)), 1)
        for piece in self._pieces[-_PIECES_AT_ONCE : max(len(self._pieces) + 1 - at_once, 0)]:
            piece.result()
        if not self._pieces:
            self._start = self._sender.submit(self._create)
        body, self._buffer = self._buffer, bytearray()
        self._pieces.append(self._sender.submit(self._send, len(self._pieces) + 1, body))

    def _create(self) -> dict[str, Any]:
        started: dict[str, Any] = self._store.call("create_multipart_upload", self._url)
        self._started = started
        if self._on_start:
            self._on_start(started["UploadId"])
        return started

    def _send(self, number: int, body: bytearray) -> dict[str, Any]:
        started = self._start.result()
        answer = self._store.call(
            "upload_part", self._url, UploadId=started["UploadId"], PartNumber=number, Body=body
        )
        # If the user's settings ask for checksums, S3 wants each one repeated when the upload is completed.
        checksum = f"Checksum{started.get('ChecksumAlgorithm')}"
        return {"PartNumber": number} | {key: answer[key] for key in ("ETag", checksum) if key in answer}

    def leave_pending(self) -> PendingUpload:
        self._send_buffer()
        pieces = [piece.result() for piece in self._pieces]
        assert self._started
        upload, self._started = PendingUpload(self._url, self._started["UploadId"], pieces, self._size), None
        self._end()
        return upload

    def close(self) -> None:
        try:
            if not self.closed and self._pieces:
                self._store.complete(self.leave_pending())
            elif not self.closed:
                self._store.call("put_object", self._url, Body=self._buffer)
        finally:
            self._end()

    def _end(self) -> None:
        """Abort the upload, unless it has been handed on."""
        super().close()
        self._sender.shutdown()
        self._buffer, started, self._started = bytearray(), self._started, None
        if started:
            with contextlib.suppress(OSError):
                self._store.abort(self._url, started["UploadId"])

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._end()

    def __del__(self) -> None:
        """A file that was never closed may be incomplete, so it must not appear."""
