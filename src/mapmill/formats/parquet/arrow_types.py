"""The rules that give all values of a Parquet column one Arrow type.

Invariant: however the values are cut into batches, `common_type` of the batches is the same.
Limit: whole numbers among floats become floats; nothing else is converted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from mapmill.model.errors import JobError

MOST_FIELDS = 2000


def unwritable(path: str, problem: object) -> JobError:
    return JobError(f"cannot write {f'the column {path}' if path else 'these rows'} to Parquet: {problem}")


def inside(path: str, name: str) -> str:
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
            check_lengths({first.num_fields, second.num_fields}, path)
        fields = {field.name: field.type for field in first}
        for field in second:
            known = fields.get(field.name, pa.null())
            fields[field.name] = common_type(known, field.type, inside(path, field.name))
        check_names(list(fields), path)
        return pa.struct(fields)
    both = " and ".join(sorted(map(_describe, (first, second))))
    raise unwritable(path, f"it holds both {both}. Give it one type, or use --output-format jsonl")


def check_lengths(lengths: set[int], path: str) -> None:
    if len(lengths) > 1 or 0 in lengths:
        raise unwritable(path, "its tuples are empty or differ in length. Yield lists instead")


def check_names(names: Sequence[Any], path: str) -> None:
    if len(names) > MOST_FIELDS or not all(isinstance(name, str) for name in names):
        raise unwritable(
            path,
            f"a dict's keys become column names, so they must be str, and {MOST_FIELDS} at most. "
            "Yield list(the_dict.items()) instead",
        )


def check_fits(found: Any, given: Any, path: str = "") -> None:
    """Refuse the user's schema if Arrow would convert to it by dropping a field or the time of day."""
    types = pa.types
    if types.is_struct(found) and types.is_struct(given):
        for field in found:
            if (place := given.get_field_index(field.name)) < 0:
                raise unwritable(inside(path, field.name), "the schema does not have it")
            check_fits(field.type, given[place].type, inside(path, field.name))
    elif types.is_large_list(found) and types.is_nested(given) and hasattr(given, "value_type"):
        check_fits(found.value_type, given.value_type, path)
    elif types.is_timestamp(found) and (types.is_date(given) or types.is_time(given)):
        raise unwritable(path, f"it holds datetimes, of which the schema's {given} would keep only a part")
