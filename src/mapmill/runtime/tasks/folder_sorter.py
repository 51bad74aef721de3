"""For `partition_by`, gather a task's rows and hand them on folder by folder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from mapmill.columns import Column, Nulls, concat, order_by_code
from mapmill.formats.rows.partitioning import FolderValues, split_off
from mapmill.kernels.kernel import I64
from mapmill.runtime.output.partitioned import check_folder_count, part_in_folder
from mapmill.runtime.output.parts import Part


class FolderSorter:
    """Each folder's rows keep their order. Many are gathered first, because every chunk has a fixed cost."""

    def __init__(
        self, names: Sequence[str], limit: int, write: Callable[[Part, Column, Column], None]
    ) -> None:
        self._names, self._limit, self._write = names, limit, write
        self._numbers: dict[FolderValues, int] = {}
        self._batches: list[tuple[I64, Column]] = []
        self._part: Part | None = None
        self._size = 0

    def add(self, part: Part, keys: Column, values: Column) -> None:
        if part != self._part:
            self.flush()
        folders, codes, rows = split_off(self._names, keys, values)
        numbers = np.array([self._numbers.setdefault(folder, len(self._numbers)) for folder in folders])
        check_folder_count(self._names, len(self._numbers))
        self._batches.append((numbers.take(codes), rows.pack()))
        self._part, self._size = part, self._size + rows.nbytes + codes.nbytes
        if self._size >= self._limit:
            self.flush()

    def flush(self) -> None:
        if not self._batches:
            return
        assert self._part
        order, bounds = order_by_code(
            np.concatenate([codes for codes, _ in self._batches]), len(self._numbers)
        )
        rows, self._batches, self._size = concat([rows for _, rows in self._batches]), [], 0
        rows = rows.take(order)
        for folder, (start, stop) in zip(self._numbers, pairwise(bounds.tolist())):
            if stop > start:
                self._write(part_in_folder(self._part, folder), Nulls(stop - start), rows.slice(start, stop))
