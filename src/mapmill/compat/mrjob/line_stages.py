"""Mappers and reducers that run an MRJob's hooks on lines. They work with any protocol or command.

The whole line is always the value. The key is the line's bytes before its first tab if a shuffle follows,
and None otherwise.
"""

from __future__ import annotations

import contextlib
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, BinaryIO

from mapmill import BadRecordError, Context, Mapper, Reducer
from mapmill.columns import Bytes, Column, Text
from mapmill.compat.lines import as_bytes
from mapmill.compat.mrjob import compiled_hooks
from mapmill.compat.mrjob.file_formats import as_text
from mapmill.compat.mrjob.protocol import TextValueProtocol
from mapmill.compat.mrjob.reimport import JobFile
from mapmill.compat.mrjob.step import MRStep, grouped
from mapmill.compat.mrjob.task_process import entered
from mapmill.compat.pipes import Command, Pipe
from mapmill.compat.task_directory import TaskDirectory, TaskResources
from mapmill.model.errors import brief
from mapmill.model.stages import Adapter

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob

Pairs = Iterable[tuple[Any, Any]]
_FEED_BYTES = 256 << 10


@dataclass(frozen=True)
class TaskSpec:
    """What a task needs to make its own instance of the job, as every task does in mrjob."""

    kind: type[MRJob] | JobFile
    arguments: Sequence[str]
    resources: TaskResources
    #: The shipped files that go on sys.path.
    py_files: Sequence[str]
    step: int = 0
    role: str = "mapper"
    #: Whether the task's output goes into a shuffle.
    to_shuffle: bool = False


class _Filter:
    """Runs a *_cmd or *_pre_filter. It takes one line at a time, and sends them to the command in blocks."""

    def __init__(self, command: Command, directory: TaskDirectory) -> None:
        self.pipe, self._held = Pipe(command, directory), bytearray()

    def push(self, line: bytes) -> Iterable[bytes]:
        self._held += line + b"\n"
        return self._send() if len(self._held) >= _FEED_BYTES else ()

    def _send(self) -> Iterable[bytes]:
        held, self._held = self._held, bytearray()
        return chain.from_iterable(self.pipe.feed(held))

    def finish(self) -> Iterator[bytes]:
        yield from self._send()
        yield from chain.from_iterable(self.pipe.finish())


def _command(step: MRStep, role: str) -> Command | None:
    if given := step.hooks.get(f"{role}_cmd"):
        words = shlex.split(given) if isinstance(given, str) else given
        return Command(f"the {role}_cmd `{shlex.join(words)}`", tuple(words))
    if given := step.hooks.get(f"{role}_pre_filter"):
        words = ["sh", "-c", given] if shutil.which("sh") else shlex.split(given)
        return Command(f"the {role}_pre_filter `{given}`", tuple(words), (0, 1))  # grep's 1 is "no match".
    return None


def not_a_pair(thing: Any) -> BadRecordError:
    return BadRecordError(f"it gave {brief(thing)}, which is not a pair: write `yield key, value`")


class Task(Adapter):
    """The part that mappers and reducers share: it makes the job, and runs its *_init and *_final hooks."""

    context: Context
    _shuffles_json = False

    def __init__(self, spec: TaskSpec, name: str) -> None:
        self._spec, self.__name__ = spec, name
        self._exits = contextlib.ExitStack()

    def setup(self) -> Pairs:
        self._make_job({})
        return self._around("init")

    def _make_job(self, streams: Mapping[str, BinaryIO]) -> None:
        spec, role, kind = self._spec, self._spec.role, self._spec.kind
        self._directory = TaskDirectory(spec.resources, self.context, role != "reducer", {})
        self._exits.callback(self._directory.close)
        self._exits.enter_context(entered(self._directory, spec.py_files))
        if isinstance(kind, JobFile):
            kind = self._exits.enter_context(kind.imported(spec.arguments))
        job = self._job = kind.__new__(kind)
        job.mapmill_context, job.mapmill_streams = self.context, streams
        job.mapmill_counters = self.context
        kind.__init__(job, args=spec.arguments)
        vars(job.options).update({"step_num": spec.step, f"run_{role}": True})
        step = job.steps()[spec.step]
        self._hooks, self._sorts_values = step.hooks, bool(job.sort_values())
        self._in_python = role in step.roles(spec.step) and step.is_python(role)
        if self._in_python:
            self._read, self._write = job.pick_protocols(spec.step, role)
        command = _command(step, role)
        self._filter = command and _Filter(command, self._directory)
        if self._filter:
            self._exits.callback(self._filter.pipe.close)
        self.hook: Callable[[Any, Any], Pairs | None] = step[f"{role}_raw"] or step[role]

    def cleanup(self) -> Pairs:
        return self._around("final")

    def close(self) -> None:
        self._exits.close()

    def to_compile(self) -> Callable[..., Any]:
        is_mapper, read = self._spec.role == "mapper", compiled_hooks.read_json_group
        if is_mapper:
            kind = type(getattr(self._read, "__self__", None))
            is_unstripped = kind is TextValueProtocol and self._spec.step > 0
            read = compiled_hooks.read_last_text_value if is_unstripped else compiled_hooks.READERS[kind]  # type: ignore[assignment]
        if self._shuffles_json and self._spec.to_shuffle:
            encode = compiled_hooks.as_json_pairs(keeps_numbers=not self._sorts_values)
        else:
            write = compiled_hooks.WRITERS[type(getattr(self._write, "__self__", None))]
            encode = compiled_hooks.as_lines(write, self._spec.to_shuffle, self._sorts_values)
        return compiled_hooks.around(self.hook, read, encode, is_mapper)

    def to_compiled(self, values: Column) -> Column | None:
        return as_text(values) if isinstance(values, Bytes) else values

    def from_compiled(self, keys: Any, values: Any) -> tuple[Column, Column]:
        if self._shuffles_json and self._spec.to_shuffle:
            return keys, values
        keys, values = (as_bytes(side) if isinstance(side, Text) else side for side in (keys, values))
        return keys, values

    def _around(self, moment: str) -> Pairs:
        hook = self._hooks.get(f"{self._spec.role}_{moment}")
        return self._encode(hook() or ()) if hook else []

    def _encode(self, pairs: Pairs) -> Pairs:
        lines = self._lines(pairs)
        return self._pass_on(chain.from_iterable(map(bytes.split, lines, repeat(b"\n"))))

    def _lines(self, pairs: Pairs) -> Iterator[bytes]:
        write = self._write
        for pair in pairs:
            try:
                key, value = pair
            except (TypeError, ValueError):
                raise not_a_pair(pair) from None
            yield write(key, value)

    def _pass_on(self, lines: Iterable[bytes]) -> Pairs:
        if not self._spec.to_shuffle:
            return ((None, line) for line in lines)
        # If the key includes its tab, sorting by key and then by value gives the order of whole lines.
        with_tab = self._sorts_values
        return ((line[: at + with_tab] if (at := line.find(b"\t")) >= 0 else line, line) for line in lines)


class LineMapper(Task, Mapper):
    """Reads each line with the job's protocol, calls its mapper, and writes the pairs as lines."""

    def map(self, first: Any, line: Any) -> Pairs:
        if type(line) is str:  # The input format has decoded it, or it is mapper_raw's path and URI.
            return self._encode(self.hook(first if type(first) is str else None, line) or ())
        return self._mapped(self._filter.push(line) if self._filter else [line])

    def _mapped(self, lines: Iterable[bytes]) -> Pairs:
        if not self._in_python:
            return self._pass_on(lines)
        results = (self.hook(*self._read(line.rstrip(b"\r\n"))) or () for line in lines)
        return self._encode(chain.from_iterable(results))

    def cleanup(self) -> Pairs:
        if self._filter:
            yield from self._mapped(self._filter.finish())
        yield from super().cleanup()


class LineReducer(Task, Reducer):
    """Reads the sorted lines with the job's protocol, and calls its hook for each run of equal keys."""

    def setup(self) -> Pairs:
        pairs = super().setup()
        # Only the protocol can tell which lines have equal keys. So all lines are saved in this file first,
        # and `cleanup` groups them and calls the hook.
        self._waiting = self._exits.enter_context(tempfile.TemporaryFile(dir=self.context.local_folder()))  # noqa: SIM115
        return pairs

    def reduce(self, key: Any, values: Iterator[bytes]) -> Pairs:
        lines = sorted(values) if self._sorts_values and self._spec.role == "combiner" else values
        return self._take(chain.from_iterable(map(self._filter.push, lines)) if self._filter else lines)

    def _take(self, lines: Iterable[bytes]) -> Pairs:
        if not self._in_python:
            return self._pass_on(lines)
        self._waiting.writelines(line + b"\n" for line in lines)
        return []

    def cleanup(self) -> Pairs:
        if self._filter:
            yield from self._take(self._filter.finish())
        self._waiting.seek(0)
        pairs = (self._read(line.rstrip(b"\r\n")) for line in self._waiting)
        for key, values in grouped(pairs):
            try:
                yield from self._encode(self.hook(key, values) or ())
            except Exception as error:
                error.add_note(f"at the key {brief(key)}")
                raise
        yield from super().cleanup()
