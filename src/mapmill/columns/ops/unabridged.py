"""`str` and `repr` that leave nothing out of a value and give the same text in every run.

At any depth, an array is shown as its list would be, and a set in a fixed order. A value whose text
would be abridged, or would hold a memory address, raises UnwritableError.
"""

from __future__ import annotations

import contextlib
import copy
import datetime
import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from mapmill.columns.arrays import UnwritableError, array_items, is_array, is_table, what_to_yield
from mapmill.columns.objects import ATOMS

Show = Callable[[Any], str]
#: Values that have no parts, and whose own text is whole.
_SCALARS = ATOMS | {datetime.date, datetime.datetime, datetime.time, datetime.timedelta, Decimal, complex}
_SCALARS |= {np.bool_, np.int32, np.int64, np.float32, np.float64}
_are_scalars = _SCALARS.issuperset
_DICT_REPRS = dict.__repr__, OrderedDict.__repr__, Counter.__repr__, defaultdict.__repr__
_ELLIPSIS = re.compile(r"\.\.\.|…")
#: If an object's text shows an array, a table, a set or an address, then this pattern matches it.
_WORTH_A_LOOK = re.compile(r"\.\.\.|…|0x|\(\[|array\(|[{\n]")


class _Shown:
    """Replaces an item in a copy of its container, so that the container's `repr` shows the item whole."""

    def __init__(self, value: Any) -> None:
        self._text = _text(value, repr)

    def __repr__(self) -> str:
        return self._text


def whole_text(value: Any, show: Show = str) -> str:
    """The value's complete text. `show` is `str` or `repr`."""
    try:
        return _text(value, show)
    except RecursionError:
        raise UnwritableError(f"a {type(value).__name__} holds itself, or is nested too deeply") from None
    except TypeError as error:
        if not re.search("returned non-string|must return a str, not", str(error)):  # Python 3.15 rewords it.
            raise
        raise UnwritableError(f"a {type(value).__name__} has no text: {error}") from None


def _text(value: Any, show: Show) -> str:
    if _is_plain(value) or isinstance(value, str):
        try:
            return show(value)
        except ValueError as error:  # An integer has more digits than Python will print.
            raise UnwritableError(str(error)) from None
    kind: Any = type(value)
    if is_array(kind):
        return _text(array_items(value), show)
    if is_table(kind):
        raise UnwritableError(f"the text of a {kind.__name__} leaves values out. {what_to_yield(value)}")
    if show is repr or kind.__str__ is object.__str__:
        if kind.__repr__ in (list.__repr__, tuple.__repr__):
            return repr((list if isinstance(value, list) else tuple)(map(_Shown, value)))
        if kind.__repr__ in _DICT_REPRS:
            return _dict_text(value)
        if kind.__repr__ in (set.__repr__, frozenset.__repr__):
            return _set_text(value)
    return _object_text(value, show(value))


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return _are_plain(value) and _are_plain(value.values())
    return _are_plain(value) if kind is list or kind is tuple else kind in _SCALARS


def _are_plain(values: Any) -> bool:
    return _are_scalars(map(type, values)) or all(map(_is_plain, values))


def _dict_text(value: dict[Any, Any]) -> str:
    if isinstance(value, defaultdict) and "0x" in repr(value.default_factory):
        raise UnwritableError("the text of this defaultdict has a memory address. Write dict(...) around it")
    if _are_plain(value) and _are_plain(value.values()):
        return repr(value)
    shown = copy.copy(value)
    shown.clear()
    for key, item in value.items():
        shown[_Shown(key)] = item if _is_plain(item) else _Shown(item)  # A Counter sorts by its numbers.
    return repr(shown)


def _set_text(value: set[Any] | frozenset[Any]) -> str:
    """Numbers hash alike in every process, so a set of them keeps Python's order. Others are sorted."""
    if all(map(_is_numeric, value)):
        return repr(value)
    items = "{" + ", ".join(sorted(_text(item, repr) for item in value)) + "}"
    return items if type(value) is set else f"{type(value).__name__}({items})"


def _is_numeric(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_numeric, value))
    return type(value) in (int, bool, float) and value == value  # NaN hashes by its address.


def _object_text(value: Any, text: str) -> str:
    """The object's own text, with each abridged attribute replaced by that attribute's whole `repr`."""
    if not _WORTH_A_LOOK.search(text):
        return text
    name = type(value).__name__
    if f"{id(value):x}" in text.lower():
        raise UnwritableError(f"the text of a {name} is only its address in memory. {what_to_yield(value)}")
    abridged = UnwritableError(f"the text of this {name} leaves values out. {what_to_yield(value)}")
    if hasattr(type(value), "__array__") and _ELLIPSIS.search(text):
        raise abridged
    wholes: dict[str, str] = {}
    for label, part, show, shown in _shown_parts(value, text, set()):
        whole = _text(part, show)
        if show is repr:
            label = label if label + shown in text else ""
            if wholes.setdefault(label + shown, label + whole) != label + whole:
                raise abridged  # Two different arrays look the same here.
        elif whole != shown and _ELLIPSIS.search(shown):
            raise abridged
    if all(shown == whole for shown, whole in wholes.items()):
        return text
    longest_first = sorted(wholes, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: wholes[found[0]], text)


def _shown_parts(value: Any, text: str, seen: set[int]) -> Iterator[tuple[str, Any, Show, str]]:
    """(label, part, str or repr, its result) for each part of the value that appears in the text."""
    seen.add(id(value))
    for label, part in _parts(value):
        if id(part) in seen or _is_plain(part):
            continue
        for show in repr, str:
            shown = ""
            with contextlib.suppress(Exception):  # A part that cannot be shown is not in the text.
                shown = show(part)
            if shown and shown in text:
                yield label, part, show, shown
                break
        else:
            if isinstance(part, list | tuple | dict):  # Its items may be shown one by one.
                yield from _shown_parts(part, text, seen)


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Attributes and items, each with the label that a dataclass or a named tuple would put before it."""
    state: Any = object.__getstate__(value)  # The __dict__, or that and the slots.
    for attributes in state if isinstance(state, tuple) else [state]:
        yield from ((f"{name}=", part) for name, part in (attributes or {}).items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        yield from ((f"{name}=", part) for name, part in zip(value._fields, value))
    elif isinstance(value, list | tuple | dict):
        yield from (("", part) for part in (value.values() if isinstance(value, dict) else value))
