"""Friend lists and edge lists, as people type them and spreadsheets save them.

`_user_and_friends`, `_edge` and `_edge_in_columns` define what a line means. Most lines are simply fields
with one separator between them. A kernel finds those, so that only the other lines are parsed in Python.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mapmill import BadRecordError
from mapmill.columns import CharacterRuns, Column, Numbers, Text, concat
from mapmill.jobs.friends.sort_keys import to_sort_keys
from mapmill.jobs.lines import as_lines
from mapmill.kernels.kernel import I64

_LIKE_COMMAS = "，、；;。"
# Spreadsheets put quotes around a cell that has commas. The last two characters are invisible.
_IGNORED = '"“”\ufeff\u200b'
_NEEDS_CLEANING = f"：{_LIKE_COMMAS}{_IGNORED}"
_TO_PLAIN_PUNCTUATION = str.maketrans(f"：{_LIKE_COMMAS}", ":" + "," * len(_LIKE_COMMAS), _IGNORED)
_WITHOUT_QUOTES = str.maketrans("", "", _IGNORED)
_ONLY_NUMBERS = re.compile(r" *(?:[-+.\deE]++ *+\t? *+)+")
# A list, tuple or set as a program prints it. A name in it may have brackets of its own.
_LISTS = (rf"\{a}((?:[^\{a}\{z}]++|\{a}[^\{a}\{z}]*\{z})*)\{z}" for a, z in ("[]", "()", "{}"))
_IN_BRACKETS = re.compile(rf"\s*(?:{'|'.join(_LISTS)}|set\(\))[\s,]*")
_IN_QUOTES = re.compile(r"(?<![^,])\s*'([^,]*)'\s*(?![^,])")
# A whole line, or all that follows its tab, as a spreadsheet quotes a cell.
_SPREADSHEET_CELL = re.compile(r'(?:^|(?<=\t))"((?:[^"]|"")*+)"(?=[\s,;]*$)')
_QUOTED = re.compile(r"""(?<![^\s:：,，、;；\[({])(?:"[^"]*"|“[^”]*”|'.*?'(?!\w))""")
_HAS_COMMA = re.compile(f"[,{_LIKE_COMMAS}]")
_HAS_BRACKET = re.compile(r"[\[({]")
_UNCLOSED = re.compile(r"\s*(?:\[[^]]*|\([^)]*|\{[^}]*)")
_EXCEL_DELIMITER = re.compile(r"sep=[,|\t]\s*")
_TRAILING_COMMENT = re.compile(r"\s#(\s|$)|(?<=[^\s,:])\s+#(?!\d)")
_USER_AND_FRIENDS = re.compile(r"\s*([^:\t]*)(?:\t\s*:|[:\t])(.*)", re.DOTALL)
_COLUMN_TITLE = (
    r"(?:(?:user|person|name|friend|source|target|src|dst|from|to|node|id"
    r"|用户|姓名|好友|朋友|列表|编号|起点|终点|节点)s?[ _]?)+"
)
_HEADER = re.compile(
    rf"\W*{_COLUMN_TITLE}[^\w:]+{_COLUMN_TITLE}\W*|\W*(?:node_?|id_?)1\W+(?:node_?|id_?)2\W*"
    r"|\W*(?:user|name|person|用户|姓名)\W*[:：]\W*(?:friends|(?:好友|朋友)(?:列表)?)\W*",
    re.IGNORECASE,
)


def _fields_between(separators: str) -> CharacterRuns:
    inside = re.compile(f"[^{separators}#%{_NEEDS_CLEANING}]").match
    return CharacterRuns(lambda character: inside(character) and not character.isspace(), inside)


_LIST_FIELDS, _EDGE_FIELDS = _fields_between(r":\t\[({'"), _fields_between(r"\s,:\[({")


def _cleaned(line: str) -> str:
    """The line with plain punctuation, and without quotes or a comment."""
    line = line.translate(_TO_PLAIN_PUNCTUATION)
    if line.lstrip().startswith("#") or _EXCEL_DELIMITER.fullmatch(line):
        return ""
    return _TRAILING_COMMENT.split(line, 1)[0]


def _check_quotes(line: str) -> None:
    """Refuse a quoted name such as "Lee, Ann", which would become two people once its quotes are dropped."""
    if '"' in line:
        line = _SPREADSHEET_CELL.sub(lambda cell: cell[1].replace('""', '"'), line, count=1)
    elif "'" not in line and "“" not in line:
        return
    line = _TRAILING_COMMENT.split(line, 1)[0]
    for quoted in _QUOTED.finditer(line):
        # One pair of quotes may be around all of a user's friends, unless they read as `Last, First`.
        is_the_list = line[: quoted.start()].rstrip().endswith((":", "：")) and _is_blank(
            line[quoted.end() :]
        )
        if _HAS_COMMA.search(quoted[0]) and not (
            is_the_list and quoted[0][0] != "'" and ", " not in quoted[0]
        ):
            raise BadRecordError(
                f"a name cannot hold a comma, as {quoted[0]} does. Take out the comma, or the quotes if "
                "these are several friends"
            )


def _check_brackets(names: str, are_in_a_list: bool) -> None:
    """Refuse a name such as [deleted]. As a user's only friend, it would be read as a list of `deleted`."""
    for name in names.split(","):
        if _UNCLOSED.fullmatch(name) or (not are_in_a_list and _IN_BRACKETS.fullmatch(name)):
            raise BadRecordError(
                f"the brackets of {name.strip()!r} are not around a whole list of names. "
                "If brackets belong to names in this file, use --bracketed-names"
            )


def _is_blank(line: str) -> bool:
    return not line.replace(",", "").strip()


def _unbracketed(text: str) -> str | None:
    listed = _IN_BRACKETS.fullmatch(text)
    return _IN_QUOTES.sub(r"\1", "".join(listed.groups(""))) if listed else None


def _user_and_friends(typed: str, bracketed_names: bool) -> tuple[str, str] | None:
    if _is_blank(line := _cleaned(typed)):
        return None
    if not (parts := _USER_AND_FRIENDS.match(line)):
        raise BadRecordError(
            "no ':' or tab follows the user; write user:friend,friend, or use --edges for lines of two names"
        )
    if not parts[1].strip():
        raise BadRecordError("no user comes before the friends")
    _check_quotes(typed)
    if bracketed_names or not _HAS_BRACKET.search(line):
        return parts[1], parts[2]
    if parts[1].startswith("{") and "}" not in parts[1]:
        raise BadRecordError("this line starts a dict: remove its outer braces")
    if (listed := _unbracketed(parts[2])) is None:
        _check_brackets(f"{parts[1]},{parts[2]}", are_in_a_list=False)
        return parts[1], parts[2]
    _check_brackets(parts[1], are_in_a_list=False)
    _check_brackets(listed, are_in_a_list=True)
    return _IN_QUOTES.sub(r"\1", parts[1]), listed


def _edge(line: str) -> tuple[str, str] | None:
    if _is_blank(line := _cleaned(line)) or line.lstrip().startswith("%"):
        return None
    line = _unbracketed(line) or line
    # If a comma or a tab separates the names, they may contain spaces.
    cells = [cell for cell in re.split("[,\t]", line) if cell.strip()]
    names = cells if len(cells) != 1 or "," in line else cells[0].split()
    if len(names) != 2 or ":" in line:
        raise BadRecordError(
            "--edges needs two names on a line and nothing more, as `a b` or `a,b`. If there are further "
            "columns, say which two hold the names, as in --columns 1,2"
        )
    return names[0], names[1]


def _edge_in_columns(typed: str, columns: tuple[int, int]) -> tuple[str, str] | None:
    """The first of tab, semicolon, comma and space that a line has outside quotes separates its cells."""
    if _is_blank(cleaned := _cleaned(typed)) or cleaned.lstrip().startswith("%"):
        return None
    line = _TRAILING_COMMENT.split(typed, 1)[0]
    line = (_unbracketed(line) or line).replace("，", ",").replace("；", ";")
    delimiter = next(filter(re.sub('"[^"]*"', "", line).__contains__, "\t;,"), " ")
    if _ONLY_NUMBERS.fullmatch(line):  # KONECT mixes tabs and spaces.
        cells = line.split()
    else:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    for column in columns:
        if column >= len(cells) or not cells[column].strip():
            raise BadRecordError(f"this line has no name in column {column + 1}")
    return cells[columns[0]].translate(_WITHOUT_QUOTES), cells[columns[1]].translate(_WITHOUT_QUOTES)


def _with_parsed(
    lines: Text, rows: I64, left: Text, right: Text, parse: Callable[[str], tuple[str, str] | None]
) -> tuple[Text, Text]:
    """The fields of the plain lines `rows`, followed by those that `parse` finds in the other lines."""
    parsed = list(filter(None, map(parse, lines.take(np.delete(np.arange(len(lines)), rows)))))
    return (
        concat([left, Text.from_list([first for first, _ in parsed])]),
        concat([right, Text.from_list([second for _, second in parsed])]),
    )


def _two_fields(lines: Text, fields: CharacterRuns, separators: bytes) -> tuple[I64, Text, Text]:
    """The lines that are two fields with one separator between them, and those fields."""
    found = fields.find(lines)
    rows = np.flatnonzero(found.lengths() == 2)
    left, right = (found.items.take(found.offsets.take(rows) + field) for field in (0, 1))
    plain = (left.starts == lines.starts.take(rows)) & (right.ends == lines.ends.take(rows))
    plain &= (left.ends + 1 == right.starts) & np.isin(lines.data.take(left.ends), list(separators))
    return rows[plain], left.filter(plain), right.filter(plain)


def _two_columns(lines: Text, columns: tuple[int, int]) -> tuple[I64, Text, Text]:
    """The lines that are plain cells with the same delimiter after each, and their two chosen cells."""
    found = _EDGE_FIELDS.find(lines)
    cells, rows = found.items, np.flatnonzero(found.lengths() > max(columns))
    first, last = found.offsets.take(rows), found.offsets.take(rows + 1) - 1
    after = lines.data.take(cells.ends, mode="clip")
    like_the_next = (cells.ends[:-1] + 1 == cells.starts[1:]) & np.isin(after[:-1], list(b" \t,"))
    gaps_before = np.concatenate([[0], np.cumsum(~like_the_next)])
    changes_before = np.concatenate([[0], np.cumsum(after[:-1] != after[1:])])
    plain = (gaps_before.take(last) == gaps_before.take(first)) & (
        cells.starts.take(first) == lines.starts.take(rows)
    )
    plain &= changes_before.take(last - 1) == changes_before.take(first)
    rest = lines.ends.take(rows) - cells.ends.take(last)
    plain &= (rest == 0) | ((rest == 1) & (after.take(last) == after.take(first)))
    return rows[plain], cells.take(first[plain] + columns[0]), cells.take(first[plain] + columns[1])


@dataclass(frozen=True)
class FriendReader:
    """Reads the lines of a friend list or an edge list. A line that is ambiguous raises BadRecordError."""

    edges: bool
    bracketed_names: bool
    #: In an edge list with further columns, the two that hold the names, counted from 0.
    columns: tuple[int, int] | None = None

    def _is_header(self, line: str) -> bool:
        if self.columns:
            line = ",".join(_edge_in_columns(line, self.columns) or ())
        return bool(_HEADER.fullmatch(line))

    def _edges(self, lines: Text) -> tuple[Text, Text]:
        if self.columns is None:
            return _with_parsed(lines, *_two_fields(lines, _EDGE_FIELDS, b" \t,"), _edge)
        parse = partial(_edge_in_columns, columns=self.columns)
        return _with_parsed(lines, *_two_columns(lines, self.columns), parse)

    def read(self, offsets: Column, values: Column) -> tuple[Text, Text]:
        """A user and a friend in each row, as sort keys. A user who lists nobody has an empty friend."""
        lines = as_lines(values).composed()
        if isinstance(offsets, Numbers) and any(map(self._is_header, lines.filter(offsets.array == 0))):
            raise BadRecordError("this line is a header: use --skip-header, or put # before it")
        if not isinstance(offsets, Numbers) and len(lines.rows_with_bytes(10, 10)):
            raise BadRecordError("this record has several lines: read friends in the text format")
        if self.edges:
            left, right = map(to_sort_keys, self._edges(lines))
            return concat([left, right]), concat([right, left])
        parse = partial(_user_and_friends, bracketed_names=self.bracketed_names)
        users, lists = _with_parsed(lines, *_two_fields(lines, _LIST_FIELDS, b":\t"), parse)
        friends = lists.split(",")
        return to_sort_keys(users).take(friends.parents()), to_sort_keys(friends.items)
