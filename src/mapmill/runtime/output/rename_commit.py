"""An output folder: staged beside its place under hidden names, and published once it is complete."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterable
from typing import Any, BinaryIO

from mapmill import storage
from mapmill.model.errors import OutputError, UsageError
from mapmill.runtime.output.folder import Folder, force_remove, writing
from mapmill.runtime.output.job_files import SUCCESS
from mapmill.runtime.output.staging import StagedFile
from mapmill.runtime.scratch.run_ids import is_dead

_WRITE_BACK_BYTES = 4 << 20


class _EagerFile(io.FileIO):
    """Sends its bytes to the disk as they come, so that the commit has little left to wait for."""

    _sent = 0

    def write(self, data: Any) -> int:
        count = super().write(data)
        if sys.platform == "linux" and (unsent := self.tell() - self._sent) >= _WRITE_BACK_BYTES:
            # Linux takes this advice by starting to write. Pages that are still dirty stay in its cache.
            with contextlib.suppress(OSError):
                os.posix_fadvise(self.fileno(), self._sent, unsent, os.POSIX_FADV_DONTNEED)
            self._sent += unsent
        return count


class RenamedFolder(Folder):
    """On a disk or in HDFS, where one rename publishes it.

    --overwrite needs two renames. A run that is killed between them leaves the old output under a
    hidden name, and the next run puts it back. The new output is on the disk before the first rename, and
    under its name there before the old one is deleted.
    """

    def __init__(self, label: str, overwrite: bool) -> None:
        super().__init__(label, overwrite)
        self._names: set[str] = set()

    def check(self) -> None:
        if self._overwrite and not storage.is_url(self.path) and os.path.ismount(self.path):
            inside = os.path.join(self.label, "out")
            raise UsageError(f"{self.label} is a mount point, which cannot be replaced: use {inside}")
        super().check()

    def make_hidden_folder(self, path: str) -> None:
        if self._overwrite and storage.exists(self.path):
            storage.make_folder_like(self.path, path)
        else:
            super().make_hidden_folder(path)

    def _staged(self, name: str) -> str:
        self._names.add(name)
        return super()._staged(name)

    def create(self, name: str) -> BinaryIO:
        if storage.is_url(self.path):
            return super().create(name)
        return io.BufferedWriter(_EagerFile(self._staged(name), "wb"))

    def _repair(self) -> None:
        for path, owner, state in self._leftovers():
            if state == "old" and is_dead(owner):
                storage.remove_if_empty(self.path)  # A script may have made the folder again.
            if state == "old" and not storage.exists(self.path):
                with contextlib.suppress(OSError):  # Its owner may be alive, and about to finish the swap.
                    storage.rename(path, self.path)
        if all(state != "old" for *_, state in self._leftovers()) or self._is_published():
            super()._repair()

    def _is_published(self) -> bool:
        return storage.exists(storage.join(self.path, SUCCESS))

    def accept(self, name: str, staged: StagedFile) -> None:
        assert isinstance(staged, str)
        with writing(self.label):
            storage.rename(staged, self._staged(name))

    def commit(self) -> None:
        with writing(self.label):
            storage.open_file(self._staged(SUCCESS), "wb").close()
            if lost := self._names - storage.files_below(self._new).keys():
                raise OutputError(f"cannot write {self.label}: {min(lost)} was removed from {self._new}")
            while not self._try_to_publish():
                pass

    def _try_to_publish(self) -> bool:
        self._check_existing()
        if self._overwrite and storage.exists(self.path):
            _sync_files(self._new, self._names)
            with contextlib.suppress(FileNotFoundError):  # Another run has just moved it.
                storage.copy_permissions(self.path, self._new)
                storage.rename(self.path, self._beside("old"))
                self._files_to_replace(self._beside("old"))  # A user's file may have appeared meanwhile.
        try:
            storage.rename(self._new, self.path)
        except OSError:
            if not storage.exists(self.path):
                raise
            self._discard_old()  # Another run has just published.
            return False
        self._discard_old()
        return True

    def _discard_old(self) -> None:
        old, discarded = self._beside("old"), self._beside("discarded")
        with contextlib.suppress(OSError):
            if storage.exists(old) and self._is_published():
                _sync_folder(self._parent)
                # Renamed first, so that a half-deleted output is never taken for one to put back.
                storage.rename(old, discarded)
        force_remove(discarded)

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            if storage.exists(self._beside("old")) and not storage.exists(self.path):
                storage.rename(self._beside("old"), self.path)
            self._discard_old()
        super().abort()


def _sync_files(folder: str, names: Iterable[str]) -> None:
    """HDFS needs none of this: it has a file on several machines once that is closed."""
    if not storage.is_url(folder):
        paths = [os.path.join(folder, name) for name in names]
        for path in paths:
            with open(path, "r+b" if sys.platform == "win32" else "rb") as file:
                os.fsync(file.fileno())
        for holder in set(map(os.path.dirname, paths)):
            _sync_folder(holder)


def _sync_folder(folder: str) -> None:
    if sys.platform != "win32" and not storage.is_url(folder):  # Windows cannot open a folder as a file.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot sync a folder.
                raise
        finally:
            os.close(descriptor)
