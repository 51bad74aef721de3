"""The store for s3:// and s3a:// URLs, through s3fs."""

from __future__ import annotations

from typing import Any

from mapmill.storage.remote import RemoteStore
from mapmill.storage.remote_calls import as_os_errors


class S3Store(RemoteStore):
    """A bucket of Amazon S3, or of any server that speaks its protocol."""

    def _connect(self, url: str, **options: Any) -> tuple[Any, str]:
        return super()._connect(url, use_listings_cache=False, **options)

    @as_os_errors()
    def write_once(self, path: str, data: bytes) -> None:
        try:
            self.fs.pipe_file(self.path_of(path), data, mode="create")
        except OSError as error:  # s3fs does not always turn S3's refusal into a FileExistsError.
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise FileExistsError(path) from None
            raise
