"""For `partition_by`, gather a task's encoded rows and hand them on folder by folder.

Rows are encoded first and sorted afterwards. So layouts are merged in the order of the rows, wherever the
lots were cut, and a folder with few rows costs little.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mapmill.columns import order_by_code
from mapmill.formats.base import Encoded
from mapmill.formats.rows.partitioning import FolderValues, TableOutput
from mapmill.kernels.kernel import I64
from mapmill.runtime.output.partitioned import check_folder_count, part_in_folder
from mapmill.runtime.output.parts import Part


class FolderSorter:
    """Each folder's rows keep their order. `keep` gets (part, chunk, rows, bytes)."""

    def __init__(self, table: TableOutput, limit: int, keep: Callable[[Part, Any, int, int], None]) -> None:
        self._table, self._limit, self._keep = table, limit, keep
        self._numbers: dict[FolderValues, int] = {}
        self._chunks: list[Any] = []
        self._codes: list[I64] = []
        self._lot: tuple[Part, Any] | None = None
        self._size = 0

    def numbers_of(self, folders: Sequence[FolderValues]) -> I64:
        numbers = [self._numbers.setdefault(folder, len(self._numbers)) for folder in folders]
        check_folder_count(self._table.partition_by, len(self._numbers))
        return np.array(numbers, np.int64)

    def add(self, part: Part, encoded: Encoded, numbers: I64) -> None:
        """`numbers` has the number of each row's folder."""
        if (lot := (part_in_folder(part), self._table.kind_of(encoded.chunk))) != self._lot:
            self.flush()
        self._chunks.append(encoded.chunk)
        self._codes.append(numbers)
        self._lot, self._size = lot, self._size + encoded.nbytes + 4 * numbers.nbytes
        if self._size >= self._limit:
            self.flush()

    def flush(self) -> None:
        if not self._chunks or not self._lot:
            return
        order, bounds = order_by_code(np.concatenate(self._codes), len(self._numbers))
        chunks, self._chunks, self._codes, self._size = self._chunks, [], [], 0
        counts = [(folder, count) for folder, count in zip(self._numbers, np.diff(bounds).tolist()) if count]
        ends = np.cumsum([0, *(count for _, count in counts)]).tolist()
        for (folder, count), (chunk, size) in zip(counts, self._table.rearranged(chunks, order, ends)):
            self._keep(self._lot[0]._replace(folder_values=folder), chunk, count, size)
