"""Where a job's parts go. Nothing can be seen there until `commit`."""

from __future__ import annotations

import io
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, cast

from mapmill.model.errors import OutputError
from mapmill.model.standard_output import writing_to_stdout
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import MAIN_OUTPUT, Part, Parts
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.storage.listing import InputFile


class Destination(ABC):
    """Takes a job's parts. The driver calls `check`, `begin`, `add` for each part, `commit` and `abort`."""

    #: How the user named it; None if it has no name.
    label: str | None = None
    #: Its absolute path or URL, if it is a folder.
    path: str | None = None
    takes_files = True

    def check(self) -> None:  # noqa: B027
        """Refuse, before any work, an output that cannot be written."""

    def begin(self, inputs: Sequence[InputFile], side_files: Iterable[str]) -> None:  # noqa: B027
        """Called once the inputs are known."""

    @abstractmethod
    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        """Take a part. Its chunks arrive as their tasks finish."""

    def note_files(self, names: Iterable[str]) -> None:  # noqa: B027
        """Called once, with the names of all the parts that it was given."""

    def add_all(self, parts: Parts, writer: PartWriter) -> list[Part]:
        added = []
        for part, chunks in parts:
            self.add(part, chunks, writer)
            added.append(part)
        return added

    @abstractmethod
    def commit(self) -> None: ...

    def abort(self) -> None:  # noqa: B027
        """Remove whatever was not committed."""


class Printed(Destination):
    """Standard output, written once the job has succeeded: all parts as one file."""

    def __init__(self) -> None:
        self._stdout = sys.stdout  # While steps run, their `print` goes to stderr.
        self._chunks: list[Chunk] = []

    def check(self) -> None:
        if self._stdout is None:
            raise OutputError("the output is -, but there is no standard output")

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        if part.output == MAIN_OUTPUT:
            self._chunks += chunks
            self._writer = writer
        elif not part.is_plain_file:
            raise OutputError(f"the side output {part.output} needs a folder as OUTPUT, not -")

    def commit(self) -> None:
        self._stdout.flush()
        file = cast(BinaryIO, getattr(self._stdout, "buffer", None) or _Decoding(self._stdout))
        if isinstance(file, io.RawIOBase):  # Under `python -u`, where a write may stop half way.
            file = open(file.fileno(), "wb", closefd=False)  # noqa: SIM115
        with writing_to_stdout():
            self._writer.write(Part(MAIN_OUTPUT, "r", 0), self._writer.values(self._chunks), file)
            file.flush()


class _Decoding:
    """For a notebook's stdout, which takes text only. Chunks end where lines do."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.flush = stream, stream.flush

    def write(self, data: Any) -> None:
        self._stream.write(str(data, "utf-8", "backslashreplace"))


class Collected(Destination):
    """The list that `collect` returns: the main output's pairs, with their types."""

    takes_files = False

    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any]] = []

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        if part.output == MAIN_OUTPUT:
            for keys, values in writer.values(chunks):
                self.pairs += zip(keys, values)
        elif not part.is_plain_file:
            raise OutputError(
                f"collect() has no place for the side output {part.output}. "
                f'Use run(), and read it with pairs("{part.output}")'
            )

    def commit(self) -> None:
        pass
