"""Decide whether calls of a user's function may be split among copies, reordered, skipped or repeated.

This is the only place that judges user code, and it works from an allow list. A callable is harmless only
if it is a listed library function, or Python code whose every operation has been read and found harmless.
Whatever cannot be read or is not listed counts as keeping state.

The code is read, never run, against the objects that exist now. So to judge a step that has a `setup`, call
that first. Statements are read without regard to their order, again and again until nothing new is learnt.

The analysis is one object, built in layers. Each file's class extends that of the next:
`reader` (syntax), `calls`, `attributes`, `objects` (existing values) and `facts` (what has been learnt).
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mapmill.model.records import record
from mapmill.usercode.effects.facts import StateError
from mapmill.usercode.effects.reader import Reader
from mapmill.usercode.effects.sharing import ANYTHING, OWN
from mapmill.usercode.source import Finding


@record
class Effects:
    """The verdict on a function. A field is None or False only if the analysis has proved that it is."""

    #: Why one call might affect another. If there is no reason, calls may be reordered and split up.
    state: Finding | None = None
    #: Why a call might be noticed in some other way than by its pairs, counters and side outputs.
    noticeable: Finding | None = None
    #: Whether it asks its context which file, piece or partition it is working on.
    reads_position: bool = False

    @property
    def obstacle(self) -> Finding | None:
        """Why a call may not be skipped or repeated. If there is no reason, the function is pure."""
        return self.state or self.noticeable


def effects_of(
    function: Any, value_classes: Iterable[type] = (), shares_arguments: bool = False, new_stage: Any = None
) -> Effects:
    """Judge a callable.

    `value_classes` are the user's classes whose instances may be among the arguments. Arguments belong to
    the call, which may change them, unless `shares_arguments` is true. It may also set up `new_stage`.
    """
    reader = Reader()
    reader.new_stage = new_stage
    try:
        reader.read_until_settled(function, list(value_classes), ANYTHING if shares_arguments else OWN)
    except StateError as error:
        return Effects(error.finding)
    except RecursionError:
        return Effects(reader.finding("its helpers are nested too deeply to read"))
    return Effects(None, reader.noticeable, reader.reads_position)
