"""The columns that folders such as `day=2026-03-01/` give their files' rows, as in Hive and Spark."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mapmill.columns import Column, Dicts, Tuples, column
from mapmill.formats.base import Records
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.formats.rows.wide_rows import WideDicts
from mapmill.model.errors import InputError
from mapmill.storage import hive
from mapmill.storage.listing import InputFile


def folder_columns(file: InputFile, types: Collection[str]) -> dict[str, Any]:
    """`types` names those that the file's format can hold. A column of any other type is text."""
    columns: dict[str, Any] = dict(file.folder_columns)
    for name, type_name in file.folder_types:
        if type_name in types and (text := columns.get(name)) is not None:
            try:
                columns[name] = hive.PARSERS[type_name](text)
            except (ValueError, KeyError):
                raise InputError(
                    f"{file.label}: {hive.TYPES_FILE} says that each {name} is of type {type_name}, "
                    f"but {text!r} is not"
                ) from None
    return columns


def with_folder_columns(records: Records, file: InputFile, types: Collection[str] = ()) -> Records:
    """Add the folders' columns after each row's own, never replacing one. Only dict rows get them."""
    rows, given = records.values, folder_columns(file, types)
    if not given or isinstance(rows, Tuples):
        return records
    if not isinstance(rows, Dicts):
        values = rows.to_list()
        for row in (row for row in values if isinstance(row, dict)):
            for name, value in given.items():
                row.setdefault(name, value)
        return replace(records, values=column(values))
    added = {name: value for name, value in given.items() if name not in rows.names}
    if isinstance(rows, WideDicts):
        return replace(records, values=rows.with_constants(added))

    def field(name: str) -> Column:
        return repeated(added[name], len(rows)) if name in added else rows.field(name)

    return replace(records, values=LazyDicts([*rows.names, *added], len(rows), field))


def repeated(value: Any, count: int) -> Column:
    return column([value]).take(np.zeros(count, np.int64))
