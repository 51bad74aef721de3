"""What all ways to publish an output folder share: hidden staging folders, and the checks on --overwrite."""

from __future__ import annotations

import contextlib
import os
import re
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from mapmill import storage
from mapmill.model.errors import OutputError, OutputExistsError, UsageError, os_errors_as
from mapmill.runtime.output.destinations import Destination
from mapmill.runtime.output.job_files import SIDE_OUTPUT_LIST, foreign_file, list_of_side_outputs
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import Part, Parts
from mapmill.runtime.output.staging import StagedFile, Staging
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.run_ids import RUN_ID_PATTERN, is_dead, new_run_id, release
from mapmill.storage.compression import in_threads
from mapmill.storage.listing import InputFile

_SMALL_FILE = 12 << 20


def writing(label: str) -> contextlib.AbstractContextManager[None]:
    return os_errors_as(OutputError, f"cannot write {label}")


class Folder(Destination):
    """An output folder. Parts are staged in a hidden folder beside it, and a subclass publishes them."""

    label: str
    path: str

    def __init__(self, label: str, overwrite: bool) -> None:
        self.label, self._overwrite = label, overwrite
        self.path = label.rstrip("/") if storage.is_url(label) else os.path.realpath(label)
        self._parent, name = storage.split(self.path)
        if storage.is_url(label) and not re.search(r"://[^/]*/+[^/]", label):  # There is no place beside it.
            raise UsageError(f"the output must be a folder in {label}, such as {storage.join(label, 'out')}")
        self._stem = f".{name[:40]}.{zlib.crc32(os.fsencode(name)):08x}"
        self._owner = new_run_id()
        self._new = self._beside("new")
        #: Where a cluster's tasks write, each attempt under a name of its own.
        self.attempts = self._beside("attempts")
        self.staging = Staging(self.attempts)

    def _beside(self, state: str) -> str:
        return storage.join(self._parent, f"{self._stem}.{self._owner}.{state}")

    def _leftovers(self) -> Iterator[tuple[str, str, str]]:
        """(path, owner, state) of what other runs have beside this output."""
        for name in storage.names_in(self._parent):
            if left := re.fullmatch(rf"{re.escape(self._stem)}\.({RUN_ID_PATTERN})\.([a-z]+)", name):
                yield storage.join(self._parent, name), left[1], left[2]

    def check(self) -> None:
        with writing(self.label):
            self._repair()
            self._check_existing()

    def _repair(self) -> None:
        for path, owner, _ in self._leftovers():
            if is_dead(owner):
                self._remove_hidden_folder(path)

    def _remove_hidden_folder(self, folder: str) -> None:
        force_remove(folder)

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
                # It is enough to check one input in each folder, and every link.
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

    def create(self, name: str) -> BinaryIO:
        """Open a new file of the output."""
        return storage.open_file(self._staged(name), "wb")

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        with writing(self.label):
            self._write(writer.name(part), lambda file: writer.write(part, writer.values(chunks), file))

    def add_all(self, parts: Parts, writer: PartWriter) -> list[Part]:
        """`partition_by` makes many files that are each too small for two threads. They go side by side."""
        small: list[tuple[Part, list[Chunk]]] = []

        def others() -> Parts:
            for part, chunks in parts:
                if not part.folder:
                    yield part, chunks
                    continue
                listed = list(chunks)
                if sum(chunk.size for chunk in listed) < _SMALL_FILE:
                    small.append((part, listed))
                else:
                    yield part, listed

        added = super().add_all(others(), writer)
        if small:
            list(in_threads(lambda entry: self.add(*entry, writer), small, writer.encoding_threads))
        return added + [part for part, _ in small]

    def note_files(self, names: Iterable[str]) -> None:
        if listed := list_of_side_outputs(names):
            with writing(self.label):
                self._write(SIDE_OUTPUT_LIST, lambda file: file.write(listed))

    def _write(self, name: str, write_content: Callable[[BinaryIO], Any]) -> None:
        with self.create(name) as file:
            write_content(file)

    @abstractmethod
    def accept(self, name: str, staged: StagedFile) -> None:
        """Take a file that a task has written through `staging` as the output's file `name`."""

    def abort(self) -> None:
        self._remove_hidden_folder(self._new)
        self._remove_hidden_folder(self.attempts)
        release(self._owner)  # The next run may then remove whatever is left, even in this process.


def force_remove(folder: str) -> None:
    """Remove a folder, even if its mode forbids writing."""
    if os.path.isdir(folder) and not os.path.islink(folder):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)
    storage.remove_folder(folder)
