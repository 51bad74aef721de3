"""Stages for a job that uses `self.stdin` or `self.stdout`, or that overrides methods such as `run_mapper`.

As in mrjob, such a task is a filter: it reads its whole input from one file and writes lines to another.
"""

from __future__ import annotations

import dis
import inspect
import io
import tempfile
from collections.abc import Iterable
from itertools import pairwise
from types import FunctionType
from typing import Any

from mapmill import Mapper
from mapmill.compat.mrjob.line_stages import LineReducer, Pairs, Task
from mapmill.usercode.source import nested_code

_TASK_METHODS = {
    "run_mapper", "run_combiner", "run_reducer", "map_pairs", "combine_pairs", "reduce_pairs",
    "_read_input", "_wrap_protocols", "stdin", "stdout",
}  # fmt: skip


def uses_stdio(kind: type) -> bool:
    """Whether a job needs these stages. A use of the streams that is missed here fails its task."""
    own = [vars(each) for each in kind.__mro__ if not each.__module__.startswith(f"{__package__}.")]
    if any(_TASK_METHODS & members.keys() for members in own):
        return True
    methods = _functions(value for members in own for value in members.values())
    namespaces = {id(method.__globals__): method.__globals__ for method in methods}.values()
    helpers = _functions(value for namespace in namespaces for value in namespace.values())
    return any(map(_reads_stream_attribute, methods + helpers))


def _functions(values: Iterable[Any]) -> list[FunctionType]:
    return [inspect.unwrap(value) for value in values if type(value) is FunctionType]


def _reads_stream_attribute(function: Any) -> bool:
    """Whether it reads `.stdin` or `.stdout` of its first argument."""
    if not (outermost := getattr(function, "__code__", None)) or not outermost.co_argcount:
        return False
    for code in nested_code(outermost):
        steps = dis.get_instructions(code) if {"stdin", "stdout"} & {*code.co_names} else ()
        for load, step in pairwise(steps):
            # Since Python 3.13, one instruction may name two variables.
            loaded = load.argval[-1:] if isinstance(load.argval, tuple) else (load.argval,)
            if step.argval in ("stdin", "stdout") and loaded == outermost.co_varnames[:1]:
                return True
    return False


class _StdioTask(Task):
    def setup(self) -> Pairs:
        self._input, self._output = (
            self._exits.enter_context(tempfile.TemporaryFile(dir=self.context.local_folder()))  # noqa: SIM115
            for _ in range(2)
        )
        # The job gets file objects of its own, which it may wrap or close.
        self._streams: dict[str, Any] = {
            "stdin": open(self._input.fileno(), "rb", closefd=False),  # noqa: SIM115
            "stdout": open(self._output.fileno(), "wb", closefd=False),  # noqa: SIM115
        }
        for stream in self._streams.values():
            self._exits.enter_context(stream)
        self._make_job(self._streams)
        self._job.options.args = []
        return []

    def _take(self, lines: Iterable[bytes]) -> Pairs:
        self._input.writelines(line + b"\n" for line in lines)
        return []

    def cleanup(self) -> Pairs:
        if self._filter:
            self._take(self._filter.finish())
        self._input.seek(0)
        getattr(self._job, f"run_{self._spec.role}")(self._spec.step)
        for stream in *vars(self._job).values(), self._streams["stdout"]:
            if isinstance(stream, io.IOBase) and not stream.closed:  # The job may keep a wrapper of stdout.
                stream.flush()
        self._output.seek(0)
        yield from self._pass_on(line.removesuffix(b"\n") for line in self._output)


class StdioMapper(_StdioTask, Mapper):
    """Saves its lines, and then has the job's `run_mapper` read them as its stdin."""

    pairs_lag = True

    def map(self, first: Any, line: Any) -> Pairs:
        if type(line) is str:  # These are mapper_raw's path and URI. The file exists only during this call.
            self._job.options.args = [first, line]
            return super().cleanup()
        return self._take(self._filter.push(line) if self._filter else [line])

    def cleanup(self) -> Pairs:
        return [] if "mapper_raw" in self._hooks else super().cleanup()


class StdioReducer(_StdioTask, LineReducer):
    """Saves the sorted lines, and then has the job's `run_reducer` or `run_combiner` read them."""
