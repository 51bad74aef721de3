"""The unit in which a task hands back its output."""

from __future__ import annotations

from typing import NamedTuple

from mapmill.shuffle.spool import Ref


class Chunk(NamedTuple):
    """A batch of one part's pairs, kept in memory or in a scratch file.

    The last step's chunks are encoded for the output file. An earlier step's are (keys, values) columns.
    """

    ref: Ref
    rows: int
    size: int
