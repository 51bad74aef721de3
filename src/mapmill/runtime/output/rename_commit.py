"""An output folder: staged beside its place under hidden names, and published once it is complete."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import sys
import zlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from mapmill import storage
from mapmill.model.errors import MapmillError, OutputError, OutputExistsError, UsageError
from mapmill.runtime.output.destinations import Destination, PartWriter
from mapmill.runtime.output.job_files import SUCCESS, foreign_file
from mapmill.runtime.scratch.run_ids import OWNER_PATTERN, is_dead, new_owner, release
from mapmill.runtime.tasks.attempt import Chunk, Part
from mapmill.storage.listing import InputFile
from mapmill.storage.permissions import copy_permissions, make_folder_like


@contextlib.contextmanager
def writing(label: str) -> Iterator[None]:
    try:
        yield
    except MapmillError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {label}: {error.strerror or error}") from None


class Folder(Destination):
    label: str
    path: str

    def __init__(self, label: str, overwrite: bool) -> None:
        self.label, self._overwrite = label, overwrite
        self.path = label.rstrip("/") if storage.is_url(label) else os.path.realpath(label)
        self._parent, name = storage.split(self.path)
        if storage.is_url(label) and not re.search(r"://[^/]*/+[^/]", label):  # There is no place beside it.
            raise UsageError(f"the output must be a folder in {label}, such as {storage.join(label, 'out')}")
        self._stem = f".{name[:40]}.{zlib.crc32(os.fsencode(name)):08x}"
        self._owner = new_owner()
        self._new = self._beside("new")
        #: Where a cluster's tasks write, each attempt under a name of its own.
        self.attempts = self._beside("attempts")

    def _beside(self, state: str) -> str:
        return storage.join(self._parent, f"{self._stem}.{self._owner}.{state}")

    def _leftovers(self) -> Iterator[tuple[str, str, str]]:
        """(path, owner, state) of what other runs have beside this output."""
        for name in storage.names_in(self._parent):
            if left := re.fullmatch(rf"{re.escape(self._stem)}\.({OWNER_PATTERN})\.([a-z]+)", name):
                yield storage.join(self._parent, name), left[1], left[2]

    def check(self) -> None:
        with writing(self.label):
            self._repair()
            self._check_existing()

    def _repair(self) -> None:
        for path, owner, _ in self._leftovers():
            if is_dead(owner):
                _remove(path)

    def _check_existing(self) -> list[str]:
        """The files that publishing will replace."""
        if not storage.exists(self.path):
            return []
        if not self._overwrite:
            raise OutputExistsError(f"output {self.label} already exists: remove it, or use --overwrite")
        if storage.is_file(self.path):
            raise OutputExistsError(
                f"will not overwrite {self.label}: it is a file, and a job's output is a folder"
            )
        return self._files_to_replace(self.path)

    def _files_to_replace(self, folder: str) -> list[str]:
        files = storage.files_below(folder)
        if name := foreign_file(folder, files):
            raise OutputExistsError(
                f"will not overwrite {self.label}: it holds {name}, which no job wrote, as far as mapmill "
                "can tell. Move it away, or choose another output"
            )
        return list(files)

    def begin(self, inputs: Sequence[InputFile], side_files: Iterable[str]) -> None:
        with writing(self.label):
            if self._overwrite and storage.exists(self.path):
                # Files in one folder are judged alike, unless they are links.
                paths = (file.path for file in inputs)
                samples = {path if os.path.islink(path) else os.path.dirname(path): path for path in paths}
                for path in (*samples.values(), *side_files):
                    if storage.holds(self.path, path):
                        raise OutputExistsError(f"will not overwrite {self.label}: it holds the input {path}")
            self.make_hidden_folder(self._new)

    def make_hidden_folder(self, path: str) -> None:
        """For files on their way to the output."""
        storage.make_folder(path)

    def _staged(self, name: str) -> str:
        """Where a file waits for the commit. Its folder exists."""
        if "/" in name:
            storage.make_folder(storage.join(self._new, name.rpartition("/")[0]))
        return storage.join(self._new, name)

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        with writing(self.label), storage.open_file(self._staged(writer.name(part)), "wb") as file:
            writer.write(part, writer.values(chunks), file)

    @abstractmethod
    def accept(self, name: str, attempt: str) -> None:
        """Take the file `attempt`, which a task has written in `attempts`, as the output's file `name`."""

    def abort(self) -> None:
        storage.remove_folder(self._new)
        storage.remove_folder(self.attempts)
        release(self._owner)  # What could not be removed is for the next run, also in this process.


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
            make_folder_like(self.path, path)
        else:
            super().make_hidden_folder(path)

    def _staged(self, name: str) -> str:
        self._names.add(name)
        return super()._staged(name)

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

    def accept(self, name: str, attempt: str) -> None:
        with writing(self.label):
            storage.rename(attempt, self._staged(name))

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
                copy_permissions(self.path, self._new)
                storage.rename(self.path, self._beside("old"))
                self._files_to_replace(self._beside("old"))  # One may have come while the new were synced.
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
        _remove(discarded)

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            if storage.exists(self._beside("old")) and not storage.exists(self.path):
                storage.rename(self._beside("old"), self.path)
            self._discard_old()
        _remove(self._new)
        super().abort()


def _remove(folder: str) -> None:
    """Also if its mode forbids writing."""
    if os.path.isdir(folder) and not os.path.islink(folder):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)
    storage.remove_folder(folder)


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
