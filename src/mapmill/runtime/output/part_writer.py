"""Turn the chunks of a part into the bytes of its file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, tee
from typing import Any, BinaryIO, cast

from mapmill.formats.base import OutputFormat
from mapmill.formats.encoding import encode_pairs
from mapmill.formats.text.plain import TextOutput
from mapmill.runtime.output.partitioned import in_folders
from mapmill.runtime.output.parts import MAIN_OUTPUT, Layouts, Part, Parts
from mapmill.runtime.planning.plan import Plan, StepPlan
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.paging import page_in_chunks
from mapmill.shuffle.spool import Ref, load
from mapmill.storage import block_checksums
from mapmill.storage.compression import Compressing

_REMOTE_READ_BYTES = 8 << 20


class PartWriter:
    """Turns a part's chunks into a file. `layouts` grows as the job's tasks finish."""

    def __init__(self, plan: Plan, step: StepPlan, codec: str | None, layouts: Layouts) -> None:
        output_format = step.output_format
        # The chunks of a step that --keep-steps saves are pairs for the next step, and need encoding.
        self._encodes = plan.keeps(step)
        self.scratch, self._format, self._codec = plan.scratch, output_format, codec
        self._threads, self._errors = plan.limits.compressing_threads, plan.read_settings.errors
        self._outer_codec = None if output_format.compresses_itself else codec
        self.encoding_threads = plan.limits.encoding_threads
        self.layouts, self._on_cluster = layouts, plan.limits.on_cluster
        self._partition_by = plan.partition_by(step)
        is_plain_text = isinstance(output_format, TextOutput) and codec is None
        self._has_checksums = is_plain_text and plan.steps[-1].conf.get(block_checksums.SETTING) == "true"
        #: The checksums of the parts that were just written, which saves loading their chunks again.
        self._checksums: dict[Part, bytes] = {}

    @property
    def can_write_while_reducing(self) -> bool:
        """Whether one pass over a part's own chunks is all that it takes to write that part."""
        return self._format.parts_stand_alone and not self._has_checksums and not self._partition_by

    def in_writing_order(self, parts: Parts) -> Parts:
        if self._partition_by:
            parts = in_folders(parts, self._partition_by, self.scratch)
        for part, chunks in self._once_layouts_are_known(parts):
            if not self._has_checksums or "/" in part.output:
                yield part, chunks
                continue
            # Its checksums are a part of their own, made from the same chunks, so any task can write them.
            # On one machine this writer has them already, and the chunks can be freed as they are written.
            chunks, again = tee(chunks) if self._on_cluster else (chunks, ())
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
        own = self._format.with_layout(self.layouts.get(output)).with_threads(self.encoding_threads)
        return (
            own.without_columns(self._partition_by) if self._partition_by and output == MAIN_OUTPUT else own
        )

    def name(self, part: Part) -> str:
        if checked := self._checked_by(part):
            return block_checksums.PREFIX + self.name(checked)
        if part.is_plain_file:
            return part.output
        name = self._format.part_name(part.output, part.side, part.number)
        return part.folder + name + (f".{self._outer_codec}" if self._outer_codec else "")

    def values(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
        """The contents of the chunks, ready for `write`."""
        for value in self._load(chunks):
            yield (
                encode_pairs(self._format, value[0], value[1], self._errors).chunk if self._encodes else value
            )

    def _load(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
        refs: list[Ref] = []
        size = 0
        for chunk in page_in_chunks(chunks, self.scratch):
            refs.append(chunk.ref)
            size += chunk.size
            if size >= _REMOTE_READ_BYTES or not self.scratch.is_remote:
                yield from load(self.scratch, refs)
                refs, size = [], 0
        yield from load(self.scratch, refs)

    def write(self, part: Part, values: Iterable[Any], file: BinaryIO) -> None:
        if checked := self._checked_by(part):
            if checked not in self._checksums:  # Another task has written that part.
                self._write_with_checksums(checked, values, None)
            file.write(self._checksums.pop(checked))
        elif self._has_checksums and "/" not in part.output:
            self._write_with_checksums(part, values, file)
        else:
            self._write_content(part, values, file)

    def _write_with_checksums(self, part: Part, values: Iterable[Any], file: BinaryIO | None) -> None:
        checksums = block_checksums.ChecksumWriter(file)
        self._write_content(part, values, cast(BinaryIO, checksums))
        self._checksums[part] = checksums.finish()

    def _write_content(self, part: Part, values: Iterable[Any], file: BinaryIO) -> None:
        if part.is_plain_file:
            for value in values:
                file.write(value)
        elif self._outer_codec:
            compressing = Compressing(file, self._outer_codec, self._threads)
            self._format_of(part.output).write(values, cast(BinaryIO, compressing), None)
            compressing.finish()
        else:
            self._format_of(part.output).write(values, file, self._codec)
