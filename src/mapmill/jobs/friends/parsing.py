"""Friend lists and edge lists, as people type them and spreadsheets save them.

`_user_and_friends` and `_edge` define what a line means. Most lines are simply two fields with one
separator between them. A kernel finds those, so that only the other lines are parsed in Python.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mapmill import BadRecordError
from mapmill.columns import CharacterRuns, Column, Numbers, Text, concat
from mapmill.jobs.friends.sort_keys import to_sort_keys
from mapmill.jobs.lines import as_lines

_LIKE_COMMAS = "，、；;。"
# Spreadsheets put quotes around a cell that has commas. The last two characters are invisible.
_IGNORED = '"“”\ufeff\u200b'
_NEEDS_CLEANING = f"：{_LIKE_COMMAS}{_IGNORED}"
_TO_PLAIN_PUNCTUATION = str.maketrans(f"：{_LIKE_COMMAS}", ":" + "," * len(_LIKE_COMMAS), _IGNORED)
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
        raise BadRecordError("--edges needs two names on a line and nothing more, as `a b` or `a,b`")
    return names[0], names[1]


def _two_fields(
    lines: Text, fields: CharacterRuns, separators: bytes, parse: Callable[[str], tuple[str, str] | None]
) -> tuple[Text, Text]:
    """Each line's two fields. The lines that needed `parse` come last."""
    found = fields.find(lines)
    rows = np.flatnonzero(found.lengths() == 2)
    left, right = (found.items.take(found.offsets.take(rows) + field) for field in (0, 1))
    plain = (left.starts == lines.starts.take(rows)) & (right.ends == lines.ends.take(rows))
    plain &= (left.ends + 1 == right.starts) & np.isin(lines.data.take(left.ends), list(separators))
    others = lines.take(np.delete(np.arange(len(lines)), rows[plain]))
    parsed = list(filter(None, map(parse, others)))
    return (
        concat([left.filter(plain), Text.from_list([first for first, _ in parsed])]),
        concat([right.filter(plain), Text.from_list([second for _, second in parsed])]),
    )


@dataclass(frozen=True)
class FriendReader:
    """Reads the lines of a friend list or an edge list. A line that is ambiguous raises BadRecordError."""

    edges: bool
    bracketed_names: bool

    def read(self, offsets: Column, values: Column) -> tuple[Text, Text]:
        """A user and a friend in each row, as sort keys. A user who lists nobody has an empty friend."""
        lines = as_lines(values).composed()
        if isinstance(offsets, Numbers) and any(map(_HEADER.fullmatch, lines.filter(offsets.array == 0))):
            raise BadRecordError("this line is a header: use --skip-header, or put # before it")
        if not isinstance(offsets, Numbers) and len(lines.rows_with_bytes(10, 10)):
            raise BadRecordError("this record has several lines: read friends in the text format")
        if self.edges:
            left, right = map(to_sort_keys, _two_fields(lines, _EDGE_FIELDS, b" \t,", _edge))
            return concat([left, right]), concat([right, left])
        users, lists = _two_fields(
            lines, _LIST_FIELDS, b":\t", partial(_user_and_friends, bracketed_names=self.bracketed_names)
        )
        friends = lists.split(",")
        return to_sort_keys(users).take(friends.parents()), to_sort_keys(friends.items)
