"""An MRJob's hooks as mappers and reducers that pass lines, with any protocol or command.

A line goes into a shuffle as (its bytes before the tab, the line), and elsewhere as (None, the line).
"""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from mapmill import BadRecordError, Context, Mapper, Reducer
from mapmill.compat.mrjob.job import MRJob
from mapmill.compat.mrjob.step import MRStep
from mapmill.compat.pipes import Command, Pipe
from mapmill.compat.task_directory import Supplies, Workplace
from mapmill.model.errors import brief
from mapmill.storage import is_url

Pairs = Iterable[tuple[Any, Any]]
_FEED_BYTES = 256 << 10


@dataclass(frozen=True)
class Recipe:
    """How a task makes its own instance of the job, as each of mrjob's does."""

    kind: type[MRJob]
    arguments: Sequence[str]
    supplies: Supplies
    step: int
    role: str
    #: Whether what it emits is sorted next.
    to_shuffle: bool


class _Filter:
    """A *_cmd or *_pre_filter, a line at a time."""

    def __init__(self, command: Command, place: Workplace) -> None:
        self.pipe, self._held = Pipe(command, place), bytearray()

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


@contextlib.contextmanager
def _moved_into(place: Workplace) -> Iterator[None]:
    """Hooks open shipped files by name, import them, and read their settings from the environment."""
    variables = dict(place.variables)
    # Unlike Hadoop, mrjob leaves a relative path relative.
    if (path := place.context.input_file) and not is_url(str(path)):
        variables["mapreduce_map_input_file"] = variables["map_input_file"] = f"file://{path}"
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    sys.path.insert(0, str(place.folder))
    try:
        with contextlib.chdir(place.folder):
            yield
    finally:
        sys.path.remove(str(place.folder))
        sys.path_importer_cache.pop(str(place.folder), None)
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def not_a_pair(thing: Any) -> BadRecordError:
    return BadRecordError(f"it gave {brief(thing)}, which is not a pair: write `yield key, value`")


class Task:
    context: Context

    def __init__(self, recipe: Recipe, name: str) -> None:
        self._recipe, self.__name__ = recipe, name
        self._exits = contextlib.ExitStack()

    def setup(self) -> Pairs:
        recipe, role = self._recipe, self._recipe.role
        self._place = Workplace(recipe.supplies, self.context, role != "reducer")
        self._exits.callback(self._place.close)
        self._exits.enter_context(_moved_into(self._place))
        job = recipe.kind.__new__(recipe.kind)
        job.mapmill_context = self.context
        recipe.kind.__init__(job, args=recipe.arguments)
        job.options.step_num = recipe.step
        step = job.steps()[recipe.step]
        self._hooks, self._sorts_values = step.hooks, bool(job.sort_values())
        self._in_python = role in step.roles(recipe.step) and step.is_python(role)
        if self._in_python:
            self._read, self._write = job.pick_protocols(recipe.step, role)
        command = _command(step, role)
        self._filter = command and _Filter(command, self._place)
        if self._filter:
            self._exits.callback(self._filter.pipe.close)
        self._call: Callable[[Any, Any], Pairs | None] = (
            step.hooks.get(role) or step.hooks.get(f"{role}_raw") or _IDENTITIES[role]
        )
        return self._around("init")

    def cleanup(self) -> Pairs:
        return self._around("final")

    def close(self) -> None:
        self._exits.close()

    def _around(self, moment: str) -> Pairs:
        hook = self._hooks.get(f"{self._recipe.role}_{moment}")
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
        if not self._recipe.to_shuffle:
            return ((None, line) for line in lines)
        # With the tab, keys and then values sort as whole lines do.
        with_tab = self._sorts_values
        return ((line[: at + with_tab] if (at := line.find(b"\t")) >= 0 else line, line) for line in lines)


_IDENTITIES: dict[str, Callable[[Any, Any], Pairs]] = {
    "mapper": lambda key, value: [(key, value)],
    "combiner": lambda key, values: ((key, value) for value in values),
    "reducer": lambda key, values: ((key, value) for value in values),
}


class LineMapper(Task, Mapper):
    """Reads each line with the job's protocol, calls its mapper, and writes the pairs as lines."""

    def map(self, first: Any, line: Any) -> Pairs:
        if type(line) is str:  # The input format has decoded it, or it is mapper_raw's path and URI.
            return self._encode(self._call(first if type(first) is str else None, line) or ())
        return self._mapped(self._filter.push(line) if self._filter else [line])

    def _mapped(self, lines: Iterable[bytes]) -> Pairs:
        if not self._in_python:
            return self._pass_on(lines)
        results = (self._call(*self._read(line.rstrip(b"\r\n"))) or () for line in lines)
        return self._encode(chain.from_iterable(results))

    def cleanup(self) -> Pairs:
        if self._filter:
            yield from self._mapped(self._filter.finish())
        yield from super().cleanup()


class LineReducer(Task, Reducer):
    """Reads the sorted lines with the job's protocol, and calls its hook for each run of equal keys."""

    def setup(self) -> Pairs:
        pairs = super().setup()
        # Only a protocol knows where a key's lines end. They wait here, so that the hook can pull them.
        self._waiting = self._exits.enter_context(tempfile.TemporaryFile(dir=self.context.local_folder()))  # noqa: SIM115
        return pairs

    def reduce(self, key: Any, values: Iterator[bytes]) -> Pairs:
        lines = sorted(values) if self._sorts_values and self._recipe.role == "combiner" else values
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
        for key, group in groupby(pairs, itemgetter(0)):
            try:
                yield from self._encode(self._call(key, map(itemgetter(1), group)) or ())
            except Exception as error:
                error.add_note(f"at the key {brief(key)}")
                raise
        yield from super().cleanup()
