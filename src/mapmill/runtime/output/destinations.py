"""Where a job's parts go. Nothing can be seen there until `commit`."""

from __future__ import annotations

import errno
import io
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee
from typing import Any, BinaryIO, cast

from mapmill.formats.base import OutputFormat
from mapmill.formats.encoding import encode_pairs
from mapmill.formats.text.plain import TextOutput
from mapmill.model.errors import OutputError
from mapmill.runtime.output.layouts import Layouts
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.scratch.paging import unfold_chunks
from mapmill.runtime.tasks.attempt import MAIN_OUTPUT, Chunk, Part
from mapmill.shuffle.spool import Ref, load
from mapmill.storage import block_checksums
from mapmill.storage.compression import Compressing
from mapmill.storage.listing import InputFile

Parts = Iterable[tuple[Part, Iterable[Chunk]]]
_REMOTE_READ_BYTES = 8 << 20


class PartWriter:
    """Turns a part's chunks into a file. `layouts` grows as the job's tasks finish."""

    def __init__(self, plan: Plan, output_format: OutputFormat, codec: str | None, layouts: Layouts) -> None:
        self._scratch, self._format, self._codec = plan.scratch, output_format, codec
        self._threads, self._errors = plan.limits.compressing_threads, plan.read_settings.errors
        self._outer_codec = None if output_format.compresses_itself else codec
        self.layouts = layouts
        is_plain_text = isinstance(output_format, TextOutput) and codec is None
        self._has_checksums = is_plain_text and plan.steps[-1].conf.get(block_checksums.SETTING) == "true"

    def in_writing_order(self, parts: Parts) -> Parts:
        for part, chunks in self._once_layouts_are_known(parts):
            if not self._has_checksums or "/" in part.output:
                yield part, chunks
                continue
            # Its checksums are a part of their own, made from the same chunks, so any task can write them.
            chunks, again = tee(chunks)
            yield part, chunks
            yield part._replace(output=block_checksums.PREFIX + part.output), again

    def _checked_by(self, part: Part) -> Part | None:
        """The part whose checksums this one is, if any."""
        output = part.output.removeprefix(block_checksums.PREFIX)
        return part._replace(output=output) if self._has_checksums and output != part.output else None

    def _once_layouts_are_known(self, parts: Parts) -> Parts:
        """Each part once the layout that it needs is known, and then the format's marker files."""
        waiting: list[tuple[Part, Iterable[Chunk]]] = []
        for part, chunks in parts:
            chunks = iter(chunks)
            first = next(chunks, None)
            if first is None:  # It gets the columns that the other parts turn out to have.
                waiting.append((part, []))
            elif self._format.needs_whole_layout:
                waiting.append((part, [first, *chunks]))
            else:
                yield part, chain([first], chunks)
        yield from waiting
        markers = {name for output in self.layouts for name in self._format_of(output).marker_files()}
        yield from ((Part(name, "", 0), []) for name in markers)

    def _format_of(self, output: str) -> OutputFormat:
        return self._format.with_layout(self.layouts.get(output))

    def name(self, part: Part) -> str:
        if checked := self._checked_by(part):
            return block_checksums.PREFIX + self.name(checked)
        if part.is_plain_file:
            return part.output
        return self._format.part_name(*part) + (f".{self._outer_codec}" if self._outer_codec else "")

    def values(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
        refs: list[Ref] = []
        size = 0
        for chunk in unfold_chunks(chunks, self._scratch):
            refs.append(chunk.ref)
            size += chunk.size
            if size >= _REMOTE_READ_BYTES or not self._scratch.is_remote:
                yield from load(self._scratch, refs)
                refs, size = [], 0
        yield from load(self._scratch, refs)

    def write(self, part: Part, values: Iterable[Any], file: BinaryIO) -> None:
        if checked := self._checked_by(part):
            checksums = block_checksums.ChecksumWriter(file)
            self.write(checked, values, cast(BinaryIO, checksums))
            checksums.finish()
        elif part.is_plain_file:
            for value in values:
                file.write(value)
        elif self._outer_codec:
            compressing = Compressing(file, self._outer_codec, self._threads)
            self._format_of(part.output).write(values, cast(BinaryIO, compressing), None)
            compressing.finish()
        else:
            self._format_of(part.output).write(values, file, self._codec)


class EncodingWriter(PartWriter):
    """For a step whose chunks are pairs on their way to the next step."""

    def values(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
        batches = super().values(chunks)
        return (encode_pairs(self._format, keys, values, self._errors).chunk for keys, values in batches)


class Destination(ABC):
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
        try:
            self._writer.write(Part(MAIN_OUTPUT, "r", 0), self._writer.values(self._chunks), file)
            file.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # Its word for a closed pipe.
                raise BrokenPipeError(errno.EPIPE, error.strerror) from None
            raise OutputError(f"cannot write to standard output: {error.strerror}") from None


class _Decoding:
    """For a notebook's stdout, which takes text only. Chunks end where lines do."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.flush = stream, stream.flush

    def write(self, data: Any) -> None:
        self._stream.write(str(data, "utf-8", "backslashreplace"))


class Collected(Destination):
    """The main output's pairs, with their types."""

    takes_files = False

    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any]] = []

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        if part.output == MAIN_OUTPUT:
            for keys, values in writer.values(chunks):
                self.pairs += zip(keys, values)

    def commit(self) -> None:
        pass
