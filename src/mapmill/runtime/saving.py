"""Copy the caller's records and tables to scratch, a batch at a time, where any worker can read them."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from mapmill.columns import Column
from mapmill.columns.pickling import Call
from mapmill.model.errors import BadRecordError, InputError
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.stored_pairs import Origin, StoredPairs
from mapmill.runtime.tasks.collector import Collector
from mapmill.shuffle.spool import Spool
from mapmill.usercode.shipping import Shipper


def save_records(
    scratch: ScratchFolder, label: str, records: Iterable[Any], limit: int | None
) -> StoredPairs:
    """Each record is taken as it is when the iterable gives it, just as a mapper's pairs are."""
    chunks: list[Chunk] = []
    shipper, origin = Shipper(), Origin(scratch, label, is_numbered=True)
    numbered = enumerate(islice(records, limit and min(limit, sys.maxsize)))

    def keep(keys: Column, values: Column) -> None:
        [ref] = spool.keep([shipper.pack_values((keys.pack(), values.pack()))], 0)
        chunks.append(Chunk(ref, len(keys), keys.nbytes + values.nbytes))

    def failed(_: int, error: BaseException) -> None:
        if isinstance(error, BadRecordError):
            raise InputError(f"cannot read {label}: {error}") from None
        raise error  # It is the caller's own, from the iterable.

    with contextlib.closing(Spool(scratch, "input", None)) as spool:
        collector = Collector(keep, sorts_keys=False, whole_records=False)
        collector.call_each(lambda *_: numbered, [None], [None], failed)
        collector.flush()
    return StoredPairs.of(origin, chunks, shipper.classes)


def save_table(scratch: ScratchFolder, label: str, table: Any, limit: int | None) -> StoredPairs:
    """Arrow's batches are stored as they are, and tasks decode the columns in use."""
    from mapmill.formats.rows.tables import as_pairs, open_table, packed_batches

    if isinstance(opened := open_table(table, label), Generator):
        return save_records(scratch, label, opened, limit)
    chunks, first = [], 0
    with opened, contextlib.closing(Spool(scratch, "input", None)) as spool:
        for packed, rows in packed_batches(opened, label):
            chunks.append(Chunk(spool.keep([Call(as_pairs, packed, first, label)], 0)[0], rows, len(packed)))
            first += rows
            if limit and first >= limit:
                break
    return replace(StoredPairs.of(Origin(scratch, label, is_numbered=True), chunks, {}), uses_arrow=True)
