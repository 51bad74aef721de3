"""Mappers, combiners and reducers that speak Streaming's line protocol, a column at a time."""

from __future__ import annotations

import contextlib
import getpass
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any

import numpy as np

from mapmill import Context, Mapper, Reducer
from mapmill.columns import Bytes, Column, Lists, Nulls, Numbers, Text, Tuples, as_text, cut_by_size, join
from mapmill.compat.lines import as_bytes
from mapmill.compat.pipes import DEFAULT_TIMEOUT_MILLISECONDS, Command, Pipe
from mapmill.compat.streaming.java import double_text
from mapmill.compat.streaming.keyfields import Comparator, original_key, original_keys
from mapmill.compat.streaming.partition_program import PartitionProgram, with_parts
from mapmill.compat.task_directory import TaskDirectory, TaskResources, as_uri
from mapmill.model import hadoop_keys

Batches = Iterator[tuple[Column, Column]]
_VALUES_AT_A_TIME = 4096
_KEY_BYTES_AT_A_TIME = 2 << 20


@dataclass(frozen=True)
class LineProtocol:
    """How pairs become the lines that a command reads, and how the lines that it prints become pairs."""

    #: What a command reads between a key and its value. With None, it reads only the value.
    input_separator: bytes | None
    output_separator: bytes
    key_fields: int

    def lines(self, keys: Bytes, values: Bytes) -> Any:
        if self.input_separator is None:
            return values.suffixed(b"\n").data
        return join(keys, values, separator=self.input_separator, suffix=b"\n").data

    def pairs(self, lines: Bytes) -> tuple[Bytes, Bytes]:
        """Cut lines into keys and values. A line with too few separators is a key with an empty value."""
        fields = lines.split(self.output_separator, self.key_fields)
        has_value = fields.lengths() > self.key_fields
        starts = np.where(has_value, fields.items.starts.take(fields.offsets[1:] - 1), lines.ends)
        key_ends = starts - len(self.output_separator) * has_value
        return Bytes(lines.data, lines.starts, key_ends), Bytes(lines.data, starts, lines.ends)


def java_text(values: Column) -> Bytes:
    """An input format's keys or values, as Java would print them."""
    if isinstance(values, Nulls):
        return Bytes.repeat(b"(null)", len(values))
    if isinstance(values, Numbers) and values.kind is float:
        values = Text.from_list(list(map(double_text, values)))
    if isinstance(values, Numbers) and values.kind is bool:
        values = Text.from_list([str(value).lower() for value in values])
    return as_bytes(as_text(values))


class _Piped:
    """What the stages that run a command have in common."""

    context: Context

    def __init__(
        self,
        command: Command,
        protocol: LineProtocol,
        resources: TaskResources,
        comparator: Comparator | None,
        partitioner: Command | None,
    ) -> None:
        """If there is a `comparator`, the printed keys are turned into its sort keys.

        If there is a `partitioner`, the printed lines pass through it before they become pairs.
        """
        self.__name__ = " ".join(command.words)
        self._command, self._protocol, self._resources = command, protocol, resources
        self._comparator, self._partitioner = comparator, partitioner
        self._pipe: Pipe | None = None
        self._partitioning: PartitionProgram | None = None
        self._exits = contextlib.ExitStack()

    def _start(self, is_map: bool) -> Pipe:
        directory = TaskDirectory(self._resources, self.context, is_map, _hadoop_defaults(self.context))
        self._exits.callback(directory.close)
        self._pipe = Pipe(self._command, directory)
        self._exits.callback(self._pipe.close)
        if self._partitioner:
            self._partitioning = PartitionProgram(self._partitioner, directory)
            self._exits.callback(self._partitioning.close)
        return self._pipe

    def _pairs(self, lines: Bytes) -> tuple[Bytes | Tuples, Bytes]:
        keys, values = self._protocol.pairs(lines)
        return self._comparator.sort_keys(keys) if self._comparator else keys, values

    def _batches(self, blocks: Iterable[Bytes]) -> Batches:
        for lines in blocks:
            if self._partitioning:
                self._partitioning.add(lines)
            else:
                yield self._pairs(lines)

    def cleanup(self) -> Batches:
        yield from self._batches(self._pipe.finish() if self._pipe else ())
        if self._partitioning:
            for lines, parts in self._exits.enter_context(contextlib.closing(self._partitioning.finish())):
                keys, values = self._pairs(lines)
                yield with_parts(keys, parts), values

    def close(self) -> None:
        self._exits.close()


def _hadoop_defaults(context: Context) -> dict[str, str]:
    """Settings that scripts read from their environment, and that Hadoop sets even if the job does not."""
    defaults = {
        hadoop_keys.JOB_NAME: "streamjob",
        hadoop_keys.TIMEOUT: str(DEFAULT_TIMEOUT_MILLISECONDS),
        "mapreduce.input.fileinputformat.numinputfiles": str(len(context.input_paths)),
        "TMPDIR": tempfile.gettempdir(),
    }
    if context.output_path:
        defaults["mapreduce.output.fileoutputformat.outputdir"] = as_uri(context.output_path)
    with contextlib.suppress(KeyError, OSError):  # In a container, the user may have no name.
        defaults["mapreduce.job.user.name"] = getpass.getuser()
    return defaults


class CommandMapper(_Piped, Mapper):
    """Sends each line to the command, and cuts the lines that it prints into key and value."""

    pairs_lag = True

    def setup(self) -> None:
        self._start(is_map=True)

    def map_batch(self, keys: Column, values: Column) -> Batches:
        assert self._pipe
        text = java_text(values)
        lines = self._protocol.lines(
            text if self._protocol.input_separator is None else java_text(keys), text
        )
        return self._batches(self._pipe.feed(lines))


class CommandReducer(_Piped, Reducer):
    """Sends the command a line for each value, with its key in front, in the order of the keys."""

    is_map = False

    def _feed(self, keys: Bytes, values: Bytes) -> Batches:
        # Hadoop drops what a reducer with no input prints, so the command starts with its first line.
        pipe = self._pipe or self._start(self.is_map)
        return self._batches(pipe.feed(self._protocol.lines(keys, values)))

    def reduce_batch(self, keys: Column, groups: Lists[Bytes]) -> Batches:
        # Each value repeats its key, so the lines can be far larger than the batch.
        each_key = original_keys(keys).take(groups.parents())
        for start, stop in cut_by_size(each_key.sizes(), _KEY_BYTES_AT_A_TIME):
            yield from self._feed(each_key.slice(start, stop), groups.items.slice(start, stop))

    def reduce(self, key: Any, values: Iterator[bytes]) -> Iterator[tuple[Any, Any]]:
        while some := list(islice(values, _VALUES_AT_A_TIME)):
            keys = Bytes.repeat(original_key(key), len(some))
            for batch in self._feed(keys, Bytes.from_encoded(some)):
                yield from zip(*batch)


class CommandCombiner(CommandReducer):
    """Sends the command a mapper's sorted pairs, and takes those that it prints in their place."""

    is_map = True


class IdentityMapper(Mapper):
    """Passes on each key and value as text, except that whole numbers as keys sort as numbers."""

    independent_records = True

    def __init__(self, comparator: Comparator | None) -> None:
        self._comparator = comparator

    def map_batch(self, keys: Column, values: Column) -> Batches:
        if self._comparator:
            keys = self._comparator.sort_keys(java_text(keys))
        yield keys if isinstance(keys, Tuples) or keys.kind is int else java_text(keys), java_text(values)


class IdentityReducer(Reducer):
    """Writes each value with its key."""

    independent_keys = True

    def reduce_batch(self, keys: Column, groups: Lists[Bytes]) -> Batches:
        yield original_keys(keys).take(groups.parents()), groups.items

    def reduce(self, key: Any, values: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
        return zip(repeat(original_key(key)), values)
