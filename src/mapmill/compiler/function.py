"""A user's function as the runtime sees it: it takes batches, and compiles for them as need be."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import field, replace
from typing import Any

import numpy as np

from mapmill.columns import Column, Lists
from mapmill.compiler.captures import Path, follow, is_constant, signature_of
from mapmill.compiler.emitter import TooLargeError
from mapmill.compiler.program import Program, Request, compile_function
from mapmill.compiler.running import Outcome, Run
from mapmill.compiler.shapes import Shape
from mapmill.model.records import record
from mapmill.usercode.source import Finding

_MOST_PROGRAMS = 8
#: After this many programs, a constant that differs between copies is loaded instead of compiled in.
_MOST_SPECIALIZED = 2
#: Rarer kinds of value are at first left to the interpreter, since each makes the code longer.
_RARE = 0.01
#: With a larger share of its records falling back than this, compiled code costs more than it saves.
HOPELESS = 0.9
#: A smaller batch says little about the next. A pause is counted in batches.
_TELLING_BYTES, _LONGEST_PAUSE = 32 << 10, 15
FAULT = "mapmill failed to compile it"
_TOO_OFTEN = Finding("", 0, "it has been compiled too many times")


@record(frozen=False)
class _Programs:
    """What this process has compiled for one stage. The newest comes first."""

    programs: list[Program] = field(default_factory=list)
    attempts: int = 0
    refusal: Finding = _TOO_OFTEN
    #: After nearly all of a batch has fallen back: why, how many batches are left untried, and how many were.
    setback: Finding = _TOO_OFTEN
    batches_to_skip: int = 0
    last_pause: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


@functools.lru_cache(maxsize=32)
def _programs_of(stage: object, source: object, role: str, sorts_keys: bool) -> _Programs:
    programs = _lasting_programs(source, role, sorts_keys) if source else []
    del programs[_MOST_PROGRAMS:]
    return _Programs(programs)


@functools.lru_cache(maxsize=32)
def _lasting_programs(source: object, role: str, sorts_keys: bool) -> list[Program]:
    return []


def _all_left(records: int, reason: Finding) -> Outcome:
    return Outcome(records, {}, np.arange(records), [reason], np.zeros(records, np.int64), {})


def _differences(program: Program, function: Any) -> dict[Path, Any]:
    """The captures of this copy that are not what the program was compiled for."""
    found = {}
    for path, signature in program.guards.items():
        try:
            if signature_of(value := follow(function, path)) != signature:
                found[path] = value
        except (LookupError, AttributeError, TypeError):
            found[path] = NotImplemented
    return found


class CompiledFunction:
    """One copy of a function whose calls are known not to affect each other."""

    def __init__(
        self,
        function: Any,
        stage: object,
        role: str,
        sorts_keys: bool,
        most_bytes: int,
        check_cancelled: Callable[[], None] = lambda: None,
        source: object = None,
    ) -> None:
        """`most_bytes` limits the arena, and the output too.

        Copies with the same `stage` share programs, and so do later runs' stages with the same `source`.
        """
        self._function, self._shared = function, _programs_of(stage, source, role, sorts_keys)
        self._blank = Request(role, sorts_keys, Shape(), Shape(), frozenset())
        self._new_run = functools.partial(Run, most_bytes=most_bytes, check_cancelled=check_cancelled)
        self._run: Run | None = None
        self._tried: list[Program] = []
        self._refusal: Finding | None = None

    @property
    def shows_set_order(self) -> bool:
        return self._run is not None and self._run.program.shows_set_order

    def is_dead_end(self, reason: Finding) -> bool:
        """Whether the reason lies in the function's code, so that other records would fare no better."""
        return self._run is None or reason in self._run.program.dead_ends

    def run_if_it_pays(self, keys: Column, values: Column) -> Iterator[Outcome]:
        """As `run`, but the interpreter gets all of a batch that it would get nearly all of.

        Ever more batches are then left untried, so a function that keeps falling back costs nothing extra.
        """
        shared = self._shared
        if shared.batches_to_skip > 0:
            shared.batches_to_skip -= 1
            return iter([_all_left(len(keys), shared.setback)])
        outcomes = self.run(keys, values)
        first = next(outcomes)
        if len(first.left) <= HOPELESS * len(keys):
            shared.last_pause = 0
        elif values.nbytes >= _TELLING_BYTES:
            shared.setback = first.reasons[np.bincount(first.reason_numbers).argmax()]
            shared.batches_to_skip = shared.last_pause
            shared.last_pause = min(2 * shared.last_pause + 1, _LONGEST_PAUSE)
            return iter([_all_left(len(keys), shared.setback)])
        return itertools.chain([first], outcomes)

    def run(self, keys: Column, values: Column) -> Iterator[Outcome]:
        if not self._fits(keys, values) and not self._refusal:
            with self._shared.lock:
                self._find_program(keys, values)
        if self._run:
            return self._run.outcomes()
        return iter([_all_left(len(keys), self._refusal or self._shared.refusal)])

    def _fits(self, keys: Column, values: Column) -> bool:
        """Bind the batch, and say whether the program can read nearly all of it."""
        if not self._run:
            return False
        if (unreadable := self._run.bind(keys, values)) is None:
            return True
        if self._blank.role != "mapper" and isinstance(values, Lists):
            return bool(values.lengths()[unreadable].sum() <= 2 * _RARE * len(values.items))
        return bool(unreadable.sum() <= 2 * _RARE * len(keys))

    def _find_program(self, keys: Column, values: Column) -> None:
        shared = self._shared
        for program in shared.programs:
            if program not in self._tried and not _differences(program, self._function):
                self._start(program)
                if self._fits(keys, values):
                    return
        for least_share in _RARE, 0:
            if shared.attempts >= _MOST_PROGRAMS:
                return
            if not (request := self._widened(keys, values, least_share)):
                continue
            shared.attempts += 1
            try:
                shared.programs.insert(0, compile_function(self._function, request))
            except (TooLargeError, RecursionError):
                shared.attempts, shared.refusal = _MOST_PROGRAMS, Finding("", 0, "it is too long to compile")
                return
            except Exception as error:  # The interpreter can still run the job.
                shared.attempts, shared.refusal = _MOST_PROGRAMS, Finding("", 0, f"{FAULT}: {error!r}")
                return
            self._start(shared.programs[0], is_new=True)
            if self._fits(keys, values) or not self._run:
                return

    def _start(self, program: Program, is_new: bool = False) -> None:
        self._tried.append(program)
        loaded = (run := self._new_run(program)).load_tables(self._function)
        if loaded is True:
            self._run = run
        elif loaded or is_new:  # An older program may just have been made for other tables.
            self._refusal = loaded or Finding("", 0, "a table holds values of a kind that is not compiled")

    def _widened(self, keys: Column, values: Column, least_share: float) -> Request | None:
        """None if compiling again would not help."""
        programs = self._shared.programs
        old = programs[0].request if programs else self._blank
        request = replace(old, keys=old.keys.copy(), values=old.values.copy())
        has_learnt = request.keys.learn(keys, least_share) | request.values.learn(values, least_share)
        if len(programs) >= _MOST_SPECIALIZED:
            differing = _differences(programs[0], self._function)
            varying = {path for path, value in differing.items() if is_constant(value)}
            request = replace(request, varying=old.varying | varying)
        return request if has_learnt or not self._run else None
