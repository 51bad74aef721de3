"""Where a task writes a whole file of the output, so that it stays invisible until the commit."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from mapmill import storage
from mapmill.model.records import record

if TYPE_CHECKING:
    from mapmill.storage.s3 import PendingUpload

#: What a task returns for a file that it wrote, and the driver hands to `Folder.accept`.
StagedFile: TypeAlias = "str | PendingUpload"


@record
class Staging:
    """Can be sent to any worker. Several attempts may write the same file without disturbing each other."""

    #: The run's hidden folder for attempts. It exists before any task runs.
    folder: str

    def write(self, name: str, write_content: Callable[[BinaryIO], None]) -> StagedFile:
        """`name` is the name that the file will have in the output."""
        path = storage.join(self.folder, os.urandom(8).hex())
        with storage.open_file(path, "xb") as file:
            write_content(file)
        return path
