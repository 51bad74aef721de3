"""Columns as JSON text.

Invariant: every row is what `dumps` gives for it, whichever kind of column holds it.
"""

from __future__ import annotations

import datetime
import decimal
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from mapmill.columns import (
    Bytes,
    Column,
    Dates,
    Datetimes,
    Dicts,
    Lists,
    Mixed,
    Nulls,
    Numbers,
    Strings,
    Text,
    Tuples,
    as_text,
    join_lists,
)
from mapmill.columns.arrays import UnwritableError, array_items, is_array, python_time, what_to_yield
from mapmill.columns.objects import ATOMS
from mapmill.formats.rows.escaping import Escaping
from mapmill.formats.rows.pairs import weave
from mapmill.formats.rows.wide_rows import is_wide
from mapmill.model.errors import brief

_are_atoms, _are_str = ATOMS.issuperset, frozenset({str}).issuperset


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if is_array(value.__class__):
        return array_items(value)
    if isinstance(value, np.datetime64):
        return str(value) if isinstance(item := python_time(value), np.datetime64) else item
    if isinstance(value, np.number | np.bool_) and value.dtype.kind != "m" and value.itemsize <= 8:
        return value.item()
    raise UnwritableError(f"JSON has no {type(value).__name__}. {what_to_yield(value)}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)
_ESCAPING = Escaping(
    range(32), "\\", lambda each: json.encoder.encode_basestring(each)[1:-1], adds_quotes=False
)


def dumps(value: Any) -> bytes:
    try:
        text = _ENCODER.encode(value)
        if "{" in text:
            _check_names(value)
        return text.encode(errors="backslashreplace")  # A lone surrogate becomes \udXXX.
    except UnwritableError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise UnwritableError(f"JSON cannot hold {brief(value)}: {error}") from None


def _check_names(value: Any) -> None:
    """JSON writes the keys 1 and "1" alike, and a reader would keep only one of their values."""
    if isinstance(value, dict):
        if not _are_str(map(type, value)) and len(set(map(type, value))) > 1:
            names = json.loads(json.dumps(dict.fromkeys(value)))
            if len(names) < len(value):
                raise UnwritableError(
                    f"two of the keys {brief(list(value))} are one name in JSON. Give them one type"
                )
        value = value.values()
    elif not isinstance(value, list | tuple):
        return
    if not _are_atoms(map(type, value)):
        for item in value:
            if type(item) not in ATOMS:
                _check_names(item)


def json_pieces(values: Column | list[Any]) -> list[str | Strings]:
    """What `weave` joins into each row's JSON."""
    match values:
        case Nulls():
            return ["null"]
        case Numbers() if values.kind is int or (values.kind is float and np.isfinite(values.array).all()):
            return [as_text(values)]
        case Numbers() if len(values):
            return [Text.from_encoded([dumps(values.to_list())[1:-1]]).split(",").items]
        case Text():
            return ['"', _ESCAPING.where_needed(values), '"']
        case Tuples() if not is_wide(values.fields):
            return _enclosed("[", map(json_pieces, values.fields), "]")
        case Dicts() if not is_wide(values.names):
            named = zip(values.names, values.rows.fields)
            members = ([f"{dumps(name).decode()}:", *json_pieces(field)] for name, field in named)
            return _enclosed("{", members, "}")
        case Mixed():
            texts: list[Any] = [weave(json_pieces(variant), len(variant)) for variant in values.variants]
            return [values.arranged(Bytes.concat(texts))]
        case Dates() | Datetimes():
            return ['"', as_text(values), '"']
        case Lists():
            items = weave(json_pieces(values.items), len(values.items))
            return ["[", join_lists(Lists(values.offsets, items), ","), "]"]
    return [Text.from_encoded(list(map(dumps, values)))]


def _enclosed(opening: str, members: Iterable[list[str | Strings]], closing: str) -> list[str | Strings]:
    return [opening, *[piece for member in members for piece in (",", *member)][1:], closing]
