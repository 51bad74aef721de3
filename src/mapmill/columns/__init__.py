"""Columns and the operations on them, for `map_batch` and `reduce_batch`.

>>> words = column(["to be or", "not to be"]).split().items
>>> keys, groups = group(words, Nulls(len(words)))
>>> join(keys, column(groups.lengths()), separator="=").to_list()
['be=2', 'not=1', 'or=1', 'to=2']
"""

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.building import concat, cut_by_size
from mapmill.columns.converting import column
from mapmill.columns.mixed import Mixed
from mapmill.columns.nested import Dicts, Lists, Tuples
from mapmill.columns.objects import Objects
from mapmill.columns.ops.characters import CharacterRuns, lowered
from mapmill.columns.ops.formatting import as_text, join, join_lists
from mapmill.columns.ops.grouping import distinct, group, order_by_code, ranks, runs, sort_order
from mapmill.columns.ops.hashing import hash_strings
from mapmill.columns.strings import Bytes, Strings, Text
from mapmill.columns.times import Dates, Datetimes, Timedeltas

__all__ = [
    "Bytes",
    "CharacterRuns",
    "Column",
    "Dates",
    "Datetimes",
    "Dicts",
    "Lists",
    "Mixed",
    "Nulls",
    "Numbers",
    "Objects",
    "Strings",
    "Text",
    "Timedeltas",
    "Tuples",
    "as_text",
    "column",
    "concat",
    "cut_by_size",
    "distinct",
    "group",
    "hash_strings",
    "join",
    "join_lists",
    "lowered",
    "order_by_code",
    "ranks",
    "runs",
    "sort_order",
]
