"""`partition_by`: take some columns out of each row, to be kept in the names of its folders."""

from __future__ import annotations

import datetime
import functools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Bytes, Column, Dates, Dicts, Nulls, Numbers, Strings, Tuples, distinct
from mapmill.columns.building import from_list
from mapmill.columns.mixed import variants_of
from mapmill.formats.base import InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.rows.pairs import as_rows
from mapmill.kernels.kernel import I64, U8
from mapmill.model.errors import JobError, UsageError, brief
from mapmill.storage import hive

_LONGEST_NAME = 255  # In bytes, on Linux, macOS and HDFS.


class FolderValue(NamedTuple):
    """A value as its folder holds it. The type tells 1 from "1" and from True."""

    type_name: str
    text: str | None


#: A value for each column of `partition_by`.
FolderValues = tuple[FolderValue, ...]
NO_VALUE = FolderValue("", None)


@dataclass(frozen=True)
class TableOutput(OutputFormat):
    """A format whose pairs are rows with named columns."""

    #: The columns whose values name the folders, from the outermost in.
    partition_by: Sequence[str] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        names = (self.partition_by,) if isinstance(self.partition_by, str) else tuple(self.partition_by or ())
        object.__setattr__(self, "partition_by", names)
        for name in names:
            # Readers skip a folder that starts with _ or a dot, and do not all unescape a column's name.
            if not isinstance(name, str) or name[:1] in "_. " or hive.SPECIAL.search(name.replace(" ", "")):
                raise UsageError(
                    f"partition_by cannot use {brief(name)}: a column's name must not be empty, start with "
                    "_ or . or a space, or hold punctuation such as / = : or %"
                )
        if len(set(names)) < len(names):
            raise UsageError(f"partition_by names a column twice: {', '.join(names)}")

    def folder_columns(self) -> Sequence[str]:
        return self.partition_by

    def kind_of(self, chunk: Any) -> Any:
        """Only chunks of one kind are rearranged together."""
        return None

    @abstractmethod
    def rearranged(self, chunks: list[Any], order: I64, bounds: list[int]) -> Iterator[tuple[Any, int]]:
        """Put the chunks' rows in this order, and cut them at the bounds. Yield each chunk with its size.

        It may empty the list, to free memory.
        """


def rearranged_lines(text: U8, ends: I64, order: I64) -> tuple[U8, I64]:
    """The lines of a text in this order, and the offsets of their starts and of the last one's end."""
    return Bytes.from_offsets(text, np.append(0, ends)).take(order).contiguous()


def split_off(names: Sequence[str], keys: Column, values: Column) -> tuple[list[FolderValues], I64, Column]:
    """The batch's distinct folders, each row's index among them, and the rows without those columns."""
    rows = as_rows(keys, values)[0]
    for row in rows[:1] if isinstance(rows, Dicts) else rows:
        _check_columns(names, row)
    rest: Column
    if isinstance(rows, Dicts):
        taken, others = list(map(rows.field, names)), [name for name in rows.names if name not in names]
        rest = Dicts(others, Tuples(*map(rows.field, others)))
    else:
        taken = [from_list([row[name] for row in rows]) for name in names]
        rest = from_list([{name: row[name] for name in row if name not in names} for row in rows])
    found, codes = zip(*map(_folder_values, names, taken))
    if len(names) == 1:
        return [(value,) for value in found[0]], codes[0], rest
    combinations, folder_codes = distinct(Tuples(*map(Numbers, codes)))
    return [tuple(map(list.__getitem__, found, each)) for each in combinations], folder_codes, rest


def _check_columns(names: Sequence[str], row: dict[str, Any]) -> None:
    for name in names:
        if name not in row:
            raise JobError(
                f"partition_by needs the column {name}, but a row has only {brief(list(row))}. "
                "Yield (None, {column: value}) to name a row's columns"
            )
    if len(row) == len(names):
        raise JobError(f"partition_by takes every column of {brief(row)}, which leaves nothing for the file")


def _folder_values(name: str, values: Column) -> tuple[list[FolderValue], I64]:
    typed = [variant for variant in variants_of(values) if not isinstance(variant, Nulls)]
    if len(typed) == 1 and isinstance(typed[0], Strings | Numbers | Dates):
        unique, codes = distinct(values)
        return [_cached_folder_value(name, value) for value in unique], codes
    numbers: dict[FolderValue, int] = {}
    codes = np.array([numbers.setdefault(_folder_value(name, value), len(numbers)) for value in values])
    return list(numbers), codes


def _folder_value(name: str, value: Any) -> FolderValue:
    def refused(problem: str) -> JobError:
        return JobError(f"the value {brief(value)} of the column {name} cannot name a folder: {problem}")

    if value is None:
        return NO_VALUE
    if isinstance(value, np.integer | np.bool_ | np.str_):
        value = value.item()
    if type(value) not in (str, int, bool, datetime.date, datetime.datetime) or getattr(
        value, "tzinfo", None
    ):
        raise refused("give a str, int, bool, date, datetime with no zone, or None")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if text == hive.NULL:
        raise refused("it would be read back as None")
    try:
        size = len(f"{name}={hive.escaped(text)}".encode())
    except UnicodeEncodeError:
        raise refused("it is not valid Unicode") from None
    if size > _LONGEST_NAME:
        raise refused(f"the name would have {size} bytes, and file systems allow {_LONGEST_NAME}")
    return FolderValue(type(value).__name__, text)


_cached_folder_value = functools.lru_cache(maxsize=1 << 14, typed=True)(_folder_value)


@dataclass(frozen=True)
class KeysFromFolders(InputFormat):
    """Reads back the pairs of an output with `partition_by=key`, whose rows now have that column last."""

    rows: InputFormat

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in self.rows.read(pieces, settings):
            pairs = [
                (row["key"], row["value"]) if key is None and tuple(row) == ("value", "key") else (key, row)
                for key, row in zip(records.keys, records.values)
            ]
            yield Records(
                from_list([key for key, _ in pairs]), from_list([v for _, v in pairs]), records.place
            )
