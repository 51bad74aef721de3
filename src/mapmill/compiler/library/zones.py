"""A `ZoneInfo` as a table of its offsets, for the years that most data is from."""

from __future__ import annotations

import functools
from bisect import bisect_left
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.native.dates import last_entry_up_to
from mapmill.kernels.ir import Word

#: Every day from 1990 to 2040, as timestamps. No zone has changed its offset twice in one of them.
_DAYS = range(631_152_000, 2_208_988_801, 86_400)


@functools.lru_cache(maxsize=16)
def _changes(zone: Any) -> list[int]:
    """Timestamps, each followed by the offset in microseconds that holds from then on."""

    def offset_at(timestamp: int) -> Any:
        return datetime.fromtimestamp(timestamp, zone).utcoffset()

    starts = [_DAYS[0]]
    for day, (old, new) in zip(_DAYS, pairwise(map(offset_at, _DAYS))):
        if new != old:
            seconds = range(day, day + _DAYS.step + 1)
            starts.append(day + bisect_left(seconds, True, key=lambda at: offset_at(at) != old))
    return [word for at in starts for word in (at, offset_at(at) // timedelta(microseconds=1))]


def offset_in(out: Emitter, zone: Any, timestamp: Word) -> Word:
    is_outside = out.code.outside(timestamp - _DAYS[0], _DAYS[-1] - _DAYS[0])
    out.fall_back_if(is_outside, "a named time zone is compiled only from 1990 to 2039")
    table = _changes(zone)
    return out.load(out.helper(last_entry_up_to, out.data.add_words(table), len(table) // 2, timestamp) + 8)
