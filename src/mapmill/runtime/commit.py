"""An output folder on a local disk: staged beside its place, and published by one rename.

--overwrite needs two renames. A run that is killed between them leaves the old output under a
hidden name, and the next run puts it back.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mapmill.formats.listing import InputFile
from mapmill.model.errors import MapmillError, OutputError, OutputExistsError
from mapmill.runtime.destinations import Destination, PartWriter
from mapmill.runtime.owners import OWNER_PATTERN, is_dead, new_owner
from mapmill.runtime.scope import Chunk, Part

SUCCESS = "_SUCCESS"
_PART = r"(part|[A-Za-z0-9]+-[mr])-\d{5,}(\.(csv|jsonl|parquet))?(\.(gz|bz2|xz|zst|deflate))?"
_JOB_FILE = rf"{_PART}|{SUCCESS}|_mapmill-[\w.-]+|_rejected/records\.jsonl"
# Hadoop's checksums, and what a file manager leaves in a folder that it has shown.
_LITTER = r"\..+\.crc|\.DS_Store|Thumbs\.db"


def check_replaceable(label: str, files: Iterable[str]) -> None:
    """`files` are the paths, with `/`, of everything in an output that is to be overwritten."""
    for name in files:
        if not re.fullmatch(f"{_JOB_FILE}|{_LITTER}", name):
            raise OutputExistsError(f"will not overwrite {label}: it holds {name}, which no job wrote")


def exists_error(label: str) -> OutputExistsError:
    return OutputExistsError(f"output {label} already exists: remove it, or use --overwrite")


class LocalFolder(Destination):
    def __init__(self, label: str, overwrite: bool) -> None:
        self.label, self._overwrite = label, overwrite
        self._folder = Path(os.path.realpath(label))
        self.path = str(self._folder)
        self._stem = f".{self._folder.name[:40]}.{_short_digest(self._folder.name)}"
        owner = new_owner()
        self._new, self._old, self._discarded = (
            self._folder.parent / f"{self._stem}.{owner}.{state}" for state in ("new", "old", "discarded")
        )

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except MapmillError:
            raise
        except OSError as error:
            raise OutputError(f"cannot write {self.label}: {error.strerror or error}") from None

    def check(self) -> None:
        with self._writing():
            self._repair()
            self._check_existing()

    def _repair(self) -> None:
        for path in self._folder.parent.iterdir() if self._folder.parent.is_dir() else ():
            left = re.fullmatch(
                rf"{re.escape(self._stem)}\.({OWNER_PATTERN})\.(new|old|discarded)", path.name
            )
            if left and left[2] == "old" and not self._folder.exists():
                with contextlib.suppress(OSError):  # Its owner may be alive, and about to finish the swap.
                    path.rename(self._folder)
            elif left and is_dead(left[1]):
                shutil.rmtree(path, ignore_errors=True)

    def _check_existing(self) -> None:
        if not self._folder.exists():
            return
        assert self.label is not None
        if not self._overwrite:
            raise exists_error(self.label)
        if not self._folder.is_dir():
            raise OutputExistsError(
                f"will not overwrite {self.label}: it is a file, and a job's output is a folder"
            )
        names = (path.relative_to(self._folder).as_posix() for path in self._folder.rglob("*"))
        check_replaceable(self.label, (name for name in names if name != "_rejected"))

    def begin(self, inputs: Sequence[InputFile], side_files: Iterable[str]) -> None:
        if self._folder.exists():
            for path in (*(file.path for file in inputs), *side_files):
                if Path(os.path.realpath(path)).is_relative_to(self._folder):
                    raise OutputExistsError(f"will not overwrite {self.label}: it holds the input {path}")
        with self._writing():
            self._new.mkdir(parents=True)

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        path = self._new / writer.name(part)
        with self._writing():
            if path.parent != self._new:
                path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                writer.write(part, writer.values(chunks), file)

    def commit(self) -> None:
        with self._writing():
            (self._new / SUCCESS).touch()
            while not self._try_to_publish():
                pass

    def _try_to_publish(self) -> bool:
        self._check_existing()
        if self._overwrite:
            with contextlib.suppress(FileNotFoundError):
                self._folder.rename(self._old)
        try:
            self._new.rename(self._folder)
        except OSError:
            if not self._folder.exists():
                raise
            self._discard_old()  # Another run has just published.
            return False
        self._discard_old()
        return True

    def _discard_old(self) -> None:
        # Renamed first, so that a half-deleted output is never taken for one to put back.
        with contextlib.suppress(FileNotFoundError):
            self._old.rename(self._discarded)
        shutil.rmtree(self._discarded, ignore_errors=True)

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            if self._old.exists() and not self._folder.exists():
                self._old.rename(self._folder)
            self._discard_old()
        shutil.rmtree(self._new, ignore_errors=True)


def _short_digest(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)):08x}"
