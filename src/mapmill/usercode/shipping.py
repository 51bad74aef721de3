"""Pickle a user's code, so that every use, here or in another process, starts from the same copy."""

from __future__ import annotations

import contextlib
import functools
import io
import pickle
import threading
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from mapmill.columns import classes, pickling
from mapmill.model.errors import UsageError
from mapmill.model.records import record
from mapmill.model.stages import Stage
from mapmill.model.step import name_of
from mapmill.usercode import random_streams
from mapmill.usercode.copying import Contents, CopyingPickler, InPlacePickler
from mapmill.usercode.files import is_built_in, user_modules
from mapmill.usercode.interpreter_settings import InterpreterSettings

_Dumped = tuple[bytes, CopyingPickler]
_registry_lock = threading.Lock()
#: A pickler does not report the sets that it meets, but each leaves these bytes. So may other data.
_SET_MARKS = pickle.EMPTY_SET + pickle.MEMOIZE, pickle.FROZENSET + pickle.MEMOIZE


class Copy(NamedTuple):
    """One copy of a function, class or instance."""

    code: Any
    #: Its own copies of the classes whose instances may reach it, by token.
    classes: dict[str, type]
    #: What the functions of `random` and `numpy.random` draw from while it runs, by module.
    module_generators: dict[str, Any]
    #: All of its random generators, each with whether this is the first stage to have it.
    generators: list[tuple[Any, bool]]
    #: The globals of its copies of the user's modules.
    namespaces: list[dict[str, Any]]


class _Unpickler(pickle.Unpickler):
    in_place: tuple[Any, ...]

    def persistent_load(self, index: int) -> Any:
        return self.in_place[index]


@record
class PackedCode:
    """A pickled mapper, combiner, reducer or partitioner. Every use gets a fresh copy in the same state."""

    pickled: bytes
    #: Objects that cannot be pickled. Every copy uses the originals, so it must be in this process.
    in_place: tuple[Any, ...]
    #: Whether it uses the functions of `random` or `numpy.random`, whose state a whole process shares.
    draws_from_modules: bool
    uses_re: bool
    #: Whether the seed of its process's hash() may show, as it does in the order of a set of strings.
    may_show_seed: bool
    #: Its place among the job's stages, in the order in which pairs flow.
    number: int
    settings: InterpreterSettings

    def unpack(self) -> Copy:
        unpickler = _Unpickler(io.BytesIO(self.pickled))
        unpickler.in_place = self.in_place
        copy: Copy = unpickler.load()
        return copy

    @contextlib.contextmanager
    def in_use(self, stream: random_streams.Stream) -> Iterator[Any]:
        """A fresh copy, with its own classes, settings and random numbers in force in this thread.

        `stream` tells this use from the stage's others. It is all zeros for the first piece or partition.
        """
        copy = self.unpack()
        for generator, is_first_stage in copy.generators:
            if any(stream) or not is_first_stage:
                random_streams.branch(generator, (self.number, *stream))
        with (
            classes.using(copy.classes),
            self.settings.for_this_thread(),
            random_streams.as_module_generators(copy.module_generators),
        ):
            yield copy.code
        _flush_files(copy.namespaces)


def _flush_files(namespaces: list[dict[str, Any]]) -> None:
    """Python flushes a global file at exit, but a copy's globals are dropped without that."""
    for namespace in namespaces:
        for value in namespace.values():
            if type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with contextlib.suppress(ValueError):  # It is closed already.
                    value.flush()


class Shipper:
    """Packs a job's code, and notes what it refers to. Pack it in the order in which pairs flow."""

    def __init__(self, input_classes: Mapping[str, type] | None = None) -> None:
        """`input_classes` are those of the user's classes, by token, whose instances are in the input."""
        self.settings = InterpreterSettings.capture()
        self.contents = Contents({kind: token for token, kind in (input_classes or {}).items()})
        self._packed, self._user_modules = 0, user_modules()
        self._module_generators: dict[str, Any] | None = None

    @property
    def classes(self) -> dict[str, type]:
        """The originals of the classes copied so far that can be keys or values."""
        return _value_classes(self.contents)

    def pack(self, code: Any, role: str, may_share_process: bool = False) -> PackedCode:
        """Pickle a stage. The user's own modules go with it, with their globals as they are now."""
        try:
            pickled, pickler = self._dump(code, may_share_process, CopyingPickler)
        except Exception:
            pickled, pickler = self._dump_around_failures(code, role, may_share_process)
        self.contents.add(met := pickler.contents)
        self._packed += 1
        has_sets = met.has_sets or any(mark in pickled for mark in _SET_MARKS)
        may_show_seed = (has_sets or met.calls_hash or met.uses_unknown_library) and not is_built_in(code)
        uses = met.mentions_random, "re" in met.modules, may_show_seed
        return PackedCode(pickled, tuple(pickler.in_place), *uses, self._packed, self.settings)

    def pack_values(self, values: Any) -> pickling.Call:
        """What unpickles as these values, with copies of their classes that a stage takes for its own."""
        pickler = CopyingPickler(file := io.BytesIO(), self.contents.tokens)
        with _by_value(self._user_modules):
            pickler.dump(values)
        self.contents.add(pickler.contents)
        return pickling.Call(pickle.loads, file.getvalue())

    def _dump_around_failures(self, code: Any, role: str, may_share_process: bool) -> _Dumped:
        """A module may hold a connection or a lock, which the step may or may not use."""
        try:
            pickling.dumps(code)  # With importable modules by name, only a script's own objects can fail.
            names = self._dump(code, may_share_process, InPlacePickler)[1].contents.names
            return self._dump(code, may_share_process, functools.partial(InPlacePickler, names=names))
        except Exception as error:
            raise UsageError(
                f"the {role} {name_of(code)} cannot be copied to a worker: {error}. "
                "Open files, locks and connections in the setup() of a Mapper or Reducer"
            ) from None

    def _dump(
        self, code: Any, may_share_process: bool, new_pickler: Callable[..., CopyingPickler]
    ) -> _Dumped:
        pickler = new_pickler(file := io.BytesIO(), self.contents.tokens)
        met = pickler.contents

        def module_generators() -> dict[str, Any]:
            # An unknown library may use the modules' generators too. But their state belongs to the whole
            # process, so it cannot be set for a stage that shares its process with other threads.
            if not met.mentions_random and (may_share_process or not met.uses_unknown_library):
                return {}
            self._module_generators = self._module_generators or random_streams.take_module_generators()
            return self._module_generators

        def generators() -> list[tuple[Any, bool]]:
            return [(each, number not in self.contents.generators) for number, each in met.generators.items()]

        later: Any = map(
            _Later, [lambda: _value_classes(met), module_generators, generators, pickler.namespaces]
        )
        with _by_value(self._user_modules):
            pickler.dump(Copy(code, *later))
        return file.getvalue(), pickler


class _Later:
    """Pickles as the result of `compute`, which is called after all that precedes it is pickled."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self._compute = compute

    def __reduce__(self) -> tuple[Any, ...]:
        value = self._compute()
        return type(value), (value,)


def _value_classes(contents: Contents) -> dict[str, type]:
    return {token: kind for kind, token in contents.tokens.items() if not issubclass(kind, Stage)}


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    with _registry_lock:
        already = cloudpickle.list_registry_pickle_by_value()
        added = [module for module in modules if module.__name__ not in already]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
