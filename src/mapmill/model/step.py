"""One step of a job, as its author described it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

from mapmill.model.errors import UsageError, brief
from mapmill.model.records import record
from mapmill.model.stages import Mapper, Reducer, Stage, overrides, works_by_batch

MOST_REDUCERS = 99_999  # Part names have five digits.
_MOST_COGROUPED = 16  # A column holds no more variants than this.


@record
class Step:
    """The fields are Job's arguments. Mappers and reducers are functions, classes or instances."""

    mapper: Any = None
    combiner: Any = None
    reducer: Any = None
    reducers: int | None = None
    partitioner: Any = None
    sort_values: bool = False
    group_by: int | None = None
    descending: bool | tuple[bool, ...] = False
    total_order: bool = False
    name: str | None = None
    input_format: Any = None
    output_format: Any = None
    #: Paths, which go by their base names, or {name: path}.
    files: tuple[str, ...] | Mapping[str, str] = ()
    conf: Mapping[str, str] = field(default_factory=dict)
    cogroup: bool = False

    def __post_init__(self) -> None:
        for mapper in self.mappers:
            _check_stage("mapper", mapper, Mapper, "map", "key, value")
        _check_stage("combiner", self.combiner, Reducer, "reduce", "key, values")
        if self.cogroup:
            self._check_cogroup()
        else:
            _check_stage("reducer", self.reducer, Reducer, "reduce", "key, values")
        if self.partitioner is not None:
            if not hasattr(self.partitioner, "partition_batch"):
                _check_function("partitioner", self.partitioner, "key, reducers")
            if self.total_order:
                raise UsageError("total_order=True picks each key's part itself, so it takes no partitioner")
        if self.reducers is not None:
            check_whole_number("reducers", self.reducers, 0, MOST_REDUCERS)
        if self.group_by is not None:
            check_whole_number("group_by", self.group_by, 1)
        if self.reducers == 0 and self.reducer is not None:
            raise UsageError("reducers=0 makes a job map-only, so its reducer would never run")

    def _check_cogroup(self) -> None:
        if not isinstance(self.mapper, dict) or not 0 < len(self.mapper) <= _MOST_COGROUPED:
            raise UsageError(f"cogroup=True needs mapper={{name: mapper}}, for 1 to {_MOST_COGROUPED} inputs")
        if self.combiner is not None:
            raise UsageError(
                "cogroup=True takes no combiner. Sum an input up in a run of its own, and join that"
            )
        parameters = ", ".join(["key", *map(str, self.mapper)])
        if self.reducer is None or (is_stage(self.reducer) and works_by_batch(self.reducer, "reduce")):
            raise UsageError(f"cogroup=True needs a reducer of your own, which takes ({parameters})")
        _check_stage("reducer", self.reducer, Reducer, "reduce", parameters, 1 + len(self.mapper))

    @property
    def mappers(self) -> list[Any]:
        """The mapper, or each of those that a dict gives for different inputs."""
        return list(self.mapper.values()) if isinstance(self.mapper, dict) else [self.mapper]

    @property
    def parts(self) -> int:
        return 1 if self.reducers is None else self.reducers

    @property
    def title(self) -> str:
        stages = [name_of(stage) for stage in (*self.mappers, self.reducer) if stage is not None]
        return self.name or " > ".join(stages) or "sort"


def name_of(stage: Any) -> str:
    return str(getattr(stage, "__name__", type(stage).__name__))


def is_stage(stage: Any) -> bool:
    """Whether it is a Mapper or Reducer, as a class or an instance, and not a function."""
    return isinstance(stage, Stage) or (isinstance(stage, type) and issubclass(stage, Stage))


def check_whole_number(name: str, value: Any, least: int, most: int | None = None) -> None:
    if type(value) is not int or value < least or (most is not None and value > most):
        allowed = f"{least} or more" if most is None else f"from {least} to {most}"
        raise UsageError(f"{name} must be a whole number, {allowed}, not {brief(value)}")


def _check_stage(
    role: str, stage: Any, base: type[Stage], method: str, parameters: str, count: int = 2
) -> None:
    if stage is None:
        return
    kind = stage if isinstance(stage, type) else type(stage)
    if not issubclass(kind, base):
        if isinstance(stage, type | Stage):
            raise UsageError(f"the {role} {kind.__name__} must be a subclass of mapmill.{base.__name__}")
        _check_function(role, stage, parameters, count)
        return
    if isinstance(stage, type) and not _accepts(stage, 0):
        raise UsageError(f"{kind.__name__} needs arguments: pass {role}={kind.__name__}(...)")
    # A misspelt method would otherwise run as the identity.
    if kind is not base and not (overrides(stage, method) or overrides(stage, f"{method}_batch")):
        raise UsageError(f"the {role} {kind.__name__} defines neither {method}() nor {method}_batch()")


def _check_function(role: str, function: Any, parameters: str, count: int = 2) -> None:
    if not callable(function):
        raise UsageError(f"the {role} must be a function, not {brief(function)}")
    if not _accepts(function, count):
        hint = ". For a list from each input, pass cogroup=True" * (
            role == "reducer" and count == 2 and _accepts(function, 3)
        )
        number = "two" if count == 2 else count
        raise UsageError(f"the {role} {name_of(function)} must take {number} arguments: ({parameters}){hint}")


def _accepts(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # Some built-in functions show no signature.
        pass
    return True
