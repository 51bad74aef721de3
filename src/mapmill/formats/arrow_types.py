"""Give Python values an Arrow type by fixed rules, where Arrow's own inference would change them.

Invariant: `common_type` over any cutting of the values gives the type of them all together.
Limit: whole numbers among floats become floats; nothing else is converted.
"""

from __future__ import annotations

import datetime
import decimal
import functools
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill.columns import Column, Dicts, Lists, Nulls, Numbers, Strings, Tuples
from mapmill.model.errors import JobError, brief

MOST_FIELDS = 2000
_SCALARS: list[tuple[Any, Any]] = [  # A subclass comes before its base.
    (bool | np.bool_, pa.bool_()),
    (int | np.integer, pa.int64()),
    (float | np.floating, pa.float64()),
    (str, pa.large_string()),
    (bytes | bytearray, pa.large_binary()),
    (datetime.datetime, pa.timestamp("us")),
    (datetime.date, pa.date32()),
    (datetime.time, pa.time64("us")),
    (datetime.timedelta, pa.duration("us")),
    (decimal.Decimal, pa.decimal128(38, 0)),
    (list, pa.large_list(pa.null())),
    (tuple, pa.struct([("0", pa.null())])),
    (dict, pa.struct([])),
]


def unwritable(path: str, problem: object) -> JobError:
    return JobError(f"cannot write {f'the column {path}' if path else 'these rows'} to Parquet: {problem}")


def _inside(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _is_tuple(kind: Any) -> bool:
    return bool(kind.num_fields) and all(field.name == str(i) for i, field in enumerate(kind))


def _describe(kind: Any) -> str:
    if pa.types.is_struct(kind):
        return "tuple" if _is_tuple(kind) else "dict"
    return "list" if pa.types.is_large_list(kind) else str(kind).removeprefix("large_")


def common_type(first: Any, second: Any, path: str = "") -> Any:
    types = pa.types
    if first == second or types.is_null(first) or types.is_null(second):
        return second if types.is_null(first) else first
    if {first, second} == {pa.int64(), pa.float64()}:
        return pa.float64()
    if types.is_decimal(first) and types.is_decimal(second):
        return first if first.scale > second.scale else second
    if types.is_large_list(first) and types.is_large_list(second):
        return pa.large_list(common_type(first.value_type, second.value_type, path))
    if types.is_struct(first) and types.is_struct(second) and _is_tuple(first) == _is_tuple(second):
        if _is_tuple(first):
            _check_lengths({first.num_fields, second.num_fields}, path)
        fields = {field.name: field.type for field in first}
        for field in second:
            known = fields.get(field.name, pa.null())
            fields[field.name] = common_type(known, field.type, _inside(path, field.name))
        _check_names(list(fields), path)
        return pa.struct(fields)
    both = " and ".join(sorted(map(_describe, (first, second))))
    raise unwritable(path, f"it holds both {both}. Give it one type, or use --output-format jsonl")


def _check_lengths(lengths: set[int], path: str) -> None:
    if len(lengths) > 1 or 0 in lengths:
        raise unwritable(path, "its tuples are empty or differ in length. Yield lists instead")


def _check_names(names: Sequence[Any], path: str) -> None:
    if len(names) > MOST_FIELDS or not all(isinstance(name, str) for name in names):
        raise unwritable(
            path,
            f"a dict's keys name columns, so they are str and {MOST_FIELDS} at most. Yield list(its.items())",
        )


def to_array(values: Column | list[Any], path: str = "") -> Any:
    match values:
        case Nulls() | Numbers() | Strings():
            return values.pack().to_arrow()
        case Tuples():
            return _struct(list(map(str, range(len(values.fields)))), values.fields, path)
        case Dicts():
            return _struct(values.names, values.rows.fields, path)
        case Lists():
            items = to_array(values.items if len(values.items) else [], path)
            return pa.LargeListArray.from_arrays(Numbers(values.offsets).to_arrow(), items)
    return _from_python(list(values), path)


def _struct(names: Sequence[str], fields: Sequence[Any], path: str, missing: Any = None) -> Any:
    arrays = [to_array(field, _inside(path, name)) for name, field in zip(names, fields)]
    return pa.StructArray.from_arrays(arrays, names, mask=missing)


def _from_python(values: list[Any], path: str) -> Any:
    present = [value for value in values if value is not None]
    kinds = [_type_for(value, path) for value in dict(zip(map(type, present), present)).values()]
    kind = functools.reduce(functools.partial(common_type, path=path), kinds, pa.null())
    if pa.types.is_nested(kind):
        return _nested(values, present, path)
    if pa.types.is_timestamp(kind):
        zones = {pa.timestamp("us", None if value.utcoffset() is None else "UTC") for value in present}
        kind = functools.reduce(functools.partial(common_type, path=path), zones)
    try:
        if pa.types.is_decimal(kind):
            kind = pa.decimal128(38, max(0, *(-value.as_tuple().exponent for value in present)))
        return pa.array(values, kind)
    except OverflowError:
        raise unwritable(path, f"{brief(max(present, key=abs))} does not fit in 64 bits") from None
    except (ValueError, TypeError) as error:
        raise unwritable(path, error) from None


def _type_for(value: Any, path: str) -> Any:
    for python, arrow in _SCALARS:
        if isinstance(value, python):
            return arrow
    raise unwritable(path, f"it has no type for {brief(value)}, a {type(value).__name__}")


def _nested(values: list[Any], present: list[Any], path: str) -> Any:
    missing = pa.array([value is None for value in values], pa.bool_())
    if isinstance(present[0], list):
        offsets = pa.array(np.cumsum([0, *(len(value or ()) for value in values)]), pa.int64())
        items = to_array(list(chain.from_iterable(present)), path)
        return pa.LargeListArray.from_arrays(offsets, items, mask=missing)
    if isinstance(present[0], tuple):
        _check_lengths(set(map(len, present)), path)
        fields = [[value and value[i] for value in values] for i in range(len(present[0]))]
        return _struct(list(map(str, range(len(fields)))), fields, path, missing)
    names = list(dict.fromkeys(chain.from_iterable(present)))
    _check_names(names, path)
    if not names:
        return pa.array(values, pa.struct([]))
    fields = [[value.get(name) if value else None for value in values] for name in names]
    return _struct(names, fields, path, missing)
