"""The columns that folders such as `day=2026-03-01/` give their files' rows, as in Hive and Spark."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mapmill.columns import Column, Dicts, Tuples, column
from mapmill.formats.base import Records
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.formats.rows.wide_rows import WideDicts
from mapmill.storage.listing import InputFile


def with_folder_columns(records: Records, file: InputFile) -> Records:
    """Add the folders' columns after each row's own, never replacing one. Only dict rows get them."""
    rows, given = records.values, dict(file.folder_columns)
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


def repeated(value: str | None, count: int) -> Column:
    return column([value]).take(np.zeros(count, np.int64))
