"""mrjob.step: the steps that a job lists in `steps()`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NoReturn

from mapmill.model.errors import JobError, UsageError

ROLES = "mapper", "combiner", "reducer"
HOOKS = (
    *(role + end for role in ROLES for end in ("", "_init", "_final", "_cmd", "_pre_filter")),
    "mapper_raw",
)
#: What `runner.run()` raises.
StepFailedException = JobError
#: Placeholders in the arguments of a JarStep.
INPUT, OUTPUT, GENERIC_ARGS = "<input>", "<output>", "<generic args>"

_IDENTITIES: dict[str, Callable[[Any, Any], Iterable[tuple[Any, Any]]]] = {
    "mapper": lambda key, value: [(key, value)],
    "combiner": lambda key, values: ((key, value) for value in values),
    "reducer": lambda key, values: ((key, value) for value in values),
}


class MRStep:
    """One map and reduce step: its hooks, by name, and its own settings."""

    def __init__(self, *, jobconf: Mapping[str, Any] | None = None, **hooks: Any) -> None:
        for name in hooks.keys() - HOOKS:
            raise TypeError(f"MRStep() has no hook called {name}")
        self.jobconf = dict(jobconf or {})
        self.hooks = {name: hook for name, hook in hooks.items() if hook}
        if not self.hooks:
            raise ValueError("MRStep() needs a mapper, a combiner or a reducer")
        for role in ROLES:
            if f"{role}_cmd" in self.hooks and len(self.hooks_of(role)) > 1:
                raise ValueError(f"{role}_cmd cannot go with the {role}'s other hooks")
        if "mapper_raw" in self.hooks and self.hooks.keys() & {"mapper", "mapper_pre_filter"}:
            raise ValueError("mapper_raw cannot go with mapper or mapper_pre_filter")

    def __getitem__(self, name: str) -> Any:
        """A hook, or None. A mapper, combiner or reducer that is left out passes its pairs on."""
        return self.hooks.get(name) or _IDENTITIES.get(name)

    def hooks_of(self, role: str) -> list[str]:
        return [name for name in self.hooks if name.startswith(role)]

    def roles(self, number: int) -> list[str]:
        """The roles that run. The first step always has a mapper, and so does a step with a combiner."""
        implies_mapper = number == 0 or self.hooks_of("combiner")
        return [role for role in ROLES if self.hooks_of(role) or (role == "mapper" and implies_mapper)]

    def is_python(self, role: str) -> bool:
        return f"{role}_cmd" not in self.hooks


def grouped(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The arguments for a reducer or combiner: a key and its values, for each run of equal keys."""
    return ((key, map(itemgetter(1), group)) for key, group in groupby(pairs, itemgetter(0)))


class _NeedsJava:
    def __new__(cls, *_: Any, **__: Any) -> NoReturn:
        raise UsageError(f"{cls.__name__} is not supported: only MRStep is")


class JarStep(_NeedsJava): ...


class SparkStep(_NeedsJava): ...


class SparkJarStep(_NeedsJava): ...


class SparkScriptStep(_NeedsJava): ...
