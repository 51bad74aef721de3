"""What to write in place of the mistakes that people make in their first jobs."""

from __future__ import annotations

import contextlib
import dis
import re
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from mapmill.model.errors import BadRecordError
from mapmill.usercode.files import PACKAGE

_AS_A_LIST = "Start with `{0} = list({0})`"
#: The errors that code typically raises when it is given an empty sequence.
_OF_NO_ITEMS = ZeroDivisionError, ValueError, IndexError, UnboundLocalError, StopIteration
_END: Any = object()


def hint_for(role: str, error: BaseException) -> str | None:
    """For an error of a mapper, combiner or reducer, while its traceback still has the step's variables."""
    if isinstance(error, BadRecordError):  # Its message is complete.
        return None
    if isinstance(error.__cause__, StopIteration):  # A generator turns StopIteration into RuntimeError.
        error = error.__cause__
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames = [frame for frame in frames if not frame.f_code.co_filename.startswith(PACKAGE)]
    text = str(error) if type(error) in (TypeError, AttributeError) else ""
    if "has no attribute 'context'" in text:
        return "self.context is there from setup() on, not in __init__()"
    if not frames and re.search(r"\.(map|reduce)(_batch)?\(\) takes 2 positional arguments but 3", text):
        return "a method takes self first"
    if role == "mapper":
        return _about_the_key(frames[0], text) if frames else None
    if not frames and re.search("iterator'|chain'", text):
        return "it is called with (key, values) and yields pairs. Sum, Min and Max are ready made"
    if re.search(r"for \+=?: '(int|float)' and 'str'", text):
        return "values arrive as the mapper yielded them. To add them up, yield int(...) or float(...) there"
    return next(filter(None, (_about_the_values(frame, error, text) for frame in frames)), None)


def _last_arguments(frame: FrameType, count: int) -> dict[str, Any]:
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount][-count:]
    return {name: frame.f_locals.get(name) for name in names}


def _about_the_key(frame: FrameType, text: str) -> str | None:
    arguments = _last_arguments(frame, 2)
    missing = re.match(r"'int' object has no attribute '(\w+)'", text)
    if missing and hasattr(str, missing[1]) and list(map(type, arguments.values())) == [int, str]:
        key, value = arguments
        return f"a mapper's arguments are (key, value): `{key}` is the line's offset, and `{value}` the line"
    return None


def _about_the_values(frame: FrameType, error: BaseException, text: str) -> str | None:
    for name, values in _last_arguments(frame, 1).items():
        if not isinstance(values, Iterator) or not name.isidentifier():
            continue
        if f"{type(values).__name__}'" in text:
            return f"`{name}` is an iterator, not a list. {_AS_A_LIST.format(name)}"
        if isinstance(error, _OF_NO_ITEMS) and _reads(frame.f_code, name) > 1 and _is_used_up(values):
            return f"`{name}` can be read only once, and is empty the second time. {_AS_A_LIST.format(name)}"
    return None


def _reads(code: CodeType, name: str) -> int:
    """How many places in a function read a variable."""
    loads = (step for step in dis.get_instructions(code) if re.search("LOAD_(FAST|DEREF)", step.opname))
    own = sum(
        (step.argval if isinstance(step.argval, tuple) else (step.argval,)).count(name) for step in loads
    )
    inner = (part for part in code.co_consts if isinstance(part, CodeType) and name in part.co_freevars)
    return own + sum(_reads(part, name) for part in inner)


def _is_used_up(values: Iterator[Any]) -> bool:
    with contextlib.suppress(Exception):
        return next(values, _END) is _END
    return False
