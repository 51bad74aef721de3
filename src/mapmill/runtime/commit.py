"""An output folder: staged beside its place under hidden names, and published once it is complete."""

from __future__ import annotations

import contextlib
import os
import re
import zlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from mapmill.formats import storage
from mapmill.formats.listing import InputFile
from mapmill.model.errors import MapmillError, OutputError, OutputExistsError, UsageError
from mapmill.runtime.destinations import Destination, PartWriter
from mapmill.runtime.owners import OWNER_PATTERN, is_dead, new_owner, release
from mapmill.runtime.scope import Chunk, Part

SUCCESS = "_SUCCESS"
_PART = r"(part|[A-Za-z0-9]+-[mr])-\d{5,}(\.(csv|jsonl|parquet))?(\.(gz|bz2|xz|zst|deflate))?"
_JOB_FILE = rf"{_PART}|{SUCCESS}|_mapmill-[\w.-]+|_rejected/records\.jsonl"
# Hadoop's checksums, and what a file manager leaves in a folder that it has shown.
_LITTER = r"\..+\.crc|\.DS_Store|Thumbs\.db|desktop\.ini"


def is_from_a_job(name: str) -> bool:
    return re.fullmatch(f"{_JOB_FILE}|{_LITTER}", name) is not None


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
                storage.remove_folder(path)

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
        names = list(storage.files_below(self.path))
        for name in names:
            if not is_from_a_job(name):
                raise OutputExistsError(
                    f"will not overwrite {self.label}: it holds {name}, which no job wrote"
                )
        return names

    def begin(self, inputs: Sequence[InputFile], side_files: Iterable[str]) -> None:
        with writing(self.label):
            if self._overwrite and storage.exists(self.path):
                # Files in one folder are judged alike, unless they are links.
                paths = (file.path for file in inputs)
                samples = {path if os.path.islink(path) else os.path.dirname(path): path for path in paths}
                for path in (*samples.values(), *side_files):
                    if storage.holds(self.path, path):
                        raise OutputExistsError(f"will not overwrite {self.label}: it holds the input {path}")
            storage.make_folder(self._new)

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
    hidden name, and the next run puts it back.
    """

    def __init__(self, label: str, overwrite: bool) -> None:
        super().__init__(label, overwrite)
        self._names: set[str] = set()

    def check(self) -> None:
        if self._overwrite and not storage.is_url(self.path) and os.path.ismount(self.path):
            inside = os.path.join(self.label, "out")
            raise UsageError(f"{self.label} is a mount point, which cannot be replaced: use {inside}")
        super().check()

    def _staged(self, name: str) -> str:
        self._names.add(name)
        return super()._staged(name)

    def _repair(self) -> None:
        for path, _, state in self._leftovers():
            if state == "old" and not storage.exists(self.path):
                with contextlib.suppress(OSError):  # Its owner may be alive, and about to finish the swap.
                    storage.rename(path, self.path)
        if storage.exists(self.path) or all(state != "old" for *_, state in self._leftovers()):
            super()._repair()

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
        if self._overwrite:
            with contextlib.suppress(FileNotFoundError):
                storage.rename(self.path, self._beside("old"))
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
        # Renamed first, so that a half-deleted output is never taken for one to put back.
        with contextlib.suppress(OSError):
            storage.rename(self._beside("old"), self._beside("discarded"))
        storage.remove_folder(self._beside("discarded"))

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            if storage.exists(self._beside("old")) and not storage.exists(self.path):
                storage.rename(self._beside("old"), self.path)
            self._discard_old()
        super().abort()
