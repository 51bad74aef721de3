"""Mapper and Reducer, the base classes for stages that keep state or work on batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mapmill.model.context import Context

Pairs = Iterable[tuple[Any, Any]] | None


class Stage:
    """What mappers and reducers share. Each use gets a fresh copy."""

    context: Context
    #: Batch methods share one process, on threads. Set this if yours spend their time in Python.
    needs_process = False
    #: Set by the stages of mapmill's built-in jobs, which run no code of the user's and have no side effects.
    #: It does not count in a class that is defined outside mapmill.
    built_in = False
    #: Set this if the stage changes what a whole process shares, such as the working folder. It then runs
    #: only in worker processes, and never in the one that calls the job.
    needs_own_process = False

    def setup(self) -> Pairs:
        """Called first. `self.context` is there from now on."""
        return None

    def cleanup(self) -> Pairs:
        """Called last, unless the step failed."""
        return None

    def close(self) -> None:
        """Called at the very end, also after a failure, to let go of files and processes."""


class Mapper(Stage):
    """Sees one piece of one file, in order. Define `map`, `map_batch`, or both."""

    #: True promises that a record's pairs depend on that record alone, so one copy may see many files.
    independent_records = False
    #: True if pairs may come later than the record that they are for, so a trace does not match them up.
    pairs_lag = False

    def map(self, key: Any, value: Any) -> Pairs:
        return [(key, value)]

    def map_batch(self, keys: Any, values: Any) -> Any:
        """Yield (keys, values) as columns. Return NotImplemented to leave the batch to `map`."""
        return NotImplemented if overrides(self, "map") else [(keys, values)]

    def value_for_trace(self, value: Any) -> Any:
        """What a trace shows for a value that this mapper yields. It may use `context`, but not `setup`."""
        return value


class Reducer(Stage):
    """Sees one whole partition, in key order. Define `reduce`, `reduce_batch`, or both."""

    #: True promises that a key's pairs depend on that key alone, so copies may share a partition.
    independent_keys = False

    def reduce(self, key: Any, values: Iterator[Any]) -> Pairs:
        return ((key, value) for value in values)

    def reduce_batch(self, keys: Any, groups: Any) -> Any:
        """Yield (keys, values) as columns. Return NotImplemented to leave the batch to `reduce`.

        If there is a `reduce` too, it gets any group that is too large to hold in memory.
        """
        return NotImplemented if overrides(self, "reduce") else [(keys.take(groups.parents()), groups.items)]


class Adapter:
    """For a stage that calls a hook of another framework's job, such as mrjob's, so that it can be compiled.

    The records that fall back go to its own `map` or `reduce`. Only `obstacle` is used before setup.
    """

    #: Why it cannot be compiled, if that is known beforehand.
    obstacle = ""
    #: The user's own function, whose calls must not affect each other.
    hook: Callable[..., Any]

    def to_compile(self) -> Callable[..., Any]:
        """A plain function that does what `map` or `reduce` does, on the next two methods' columns."""
        raise NotImplementedError

    def to_compiled(self, values: Any) -> Any:
        """A batch's values as that function takes them, or None if they cannot be."""
        raise NotImplementedError

    def from_compiled(self, keys: Any, values: Any) -> tuple[Any, Any]:
        raise NotImplementedError


def method_of(role: str) -> str:
    """The method that a mapper, a combiner or a reducer is called by."""
    return "map" if role == "mapper" else "reduce"


def overrides(stage: Stage | type[Stage], method: str) -> bool:
    """Whether a mapper or reducer has its own version of a method."""
    kind = stage if isinstance(stage, type) else type(stage)
    base = Mapper if issubclass(kind, Mapper) else Reducer
    return method in vars(stage) or getattr(kind, method) is not getattr(base, method)


def works_by_batch(stage: Stage | type[Stage], method: str) -> bool:
    """Whether to call the stage's batch method. We do not if a subclass has overridden only `method`."""
    kind = stage if isinstance(stage, type) else type(stage)
    for owner in (stage, *kind.__mro__):
        if f"{method}_batch" in vars(owner):
            return owner not in (Mapper, Reducer)
        if method in vars(owner):
            break
    return False
