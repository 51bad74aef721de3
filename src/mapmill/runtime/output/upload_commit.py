"""An output folder on S3, published as Hadoop's S3A committers do, without copying the parts.

Each attempt uploads its part to the final key, but leaves the multipart upload pending, so no object
appears. The driver completes the winners' uploads and aborts all the others.

Invariant: an upload is recorded in the run's folder of attempts before any bytes are sent, and the record
stays until the upload has ended. So a later run can abort what a killed one left, and no run aborts the
uploads of another that is writing to the same output.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable
from typing import Any, BinaryIO, cast

from mapmill import storage
from mapmill.model.records import record
from mapmill.runtime.output.copy_commit import CopiedFolder
from mapmill.runtime.output.job_files import SUCCESS
from mapmill.runtime.output.staging import StagedFile, Staging
from mapmill.storage.remote_calls import in_parallel
from mapmill.storage.s3 import PendingUpload, S3Store, Upload

_RECORD_PREFIX = "upload-"


def _record_name(upload_id: str) -> str:
    return _RECORD_PREFIX + hashlib.sha256(upload_id.encode()).hexdigest()[:32]


@record
class UploadStaging(Staging):
    output: str

    def write(self, name: str, write_content: Callable[[BinaryIO], None]) -> PendingUpload:
        def record(upload_id: str) -> None:
            with storage.open_file(storage.join(self.folder, _record_name(upload_id)), "wb") as file:
                file.write(json.dumps([name, upload_id]).encode())

        url = storage.join(self.output, name)
        with Upload(S3Store(url), url, record) as upload:
            write_content(cast(BinaryIO, upload))
            return upload.leave_pending()


class UploadedFolder(CopiedFolder):
    """The lock and the replacement of an old output are those of the base class."""

    def __init__(self, label: str, overwrite: bool) -> None:
        super().__init__(label, overwrite)
        self.staging = UploadStaging(self.attempts, self.path)
        self._uploads: dict[str, PendingUpload] = {}
        self._completed_records: set[str] = set()

    def _write(self, name: str, write_content: Callable[[BinaryIO], Any]) -> None:
        self.accept(name, self.staging.write(name, write_content))

    def accept(self, name: str, staged: StagedFile) -> None:
        assert isinstance(staged, PendingUpload)
        self._uploads[name] = staged

    def _publish(self) -> None:
        in_parallel(S3Store(self.path).complete, self._uploads.values())
        self._completed_records = {_record_name(upload.upload_id) for upload in self._uploads.values()}
        storage.open_file(storage.join(self.path, SUCCESS), "wb").close()

    def _remove_hidden_folder(self, folder: str) -> None:
        def abort(record: str) -> None:
            if content := storage.read_whole(storage.join(folder, record)):
                name, upload_id = json.loads(content)
                S3Store(self.path).abort(storage.join(self.path, name), upload_id)

        with contextlib.suppress(OSError):  # The records then stay, and the next run tries again.
            names = list(storage.files_below(folder))
            records = {name for name in names if name.startswith(_RECORD_PREFIX)}
            in_parallel(abort, records - self._completed_records)
            storage.remove_files(folder, names)
