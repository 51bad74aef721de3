"""Walk folders and match patterns, by the same rules on every store."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence

from mapmill.storage.store import Entry, Tree

# Windows and macOS leave these in folders, and WSL and Hadoop leave files with these endings.
_CLUTTER = {"desktop.ini", "thumbs.db", "ehthumbs.db", "$recycle.bin", "system volume information", "icon\r"}
_CLUTTER_ENDS = ":Zone.Identifier", "_$folder$"


def is_hidden(name: str) -> bool:
    """Whether a file or folder is skipped unless it is named. As in Spark, a folder like `_id=7` is data."""
    if name.startswith(("_", ".")):
        return name.startswith(".") or "=" not in name
    return name.lower() in _CLUTTER or name.endswith(_CLUTTER_ENDS) or name.startswith("~$")


def is_pattern(text: str) -> bool:
    return re.search(r"[*?[]", text) is not None


def walk(
    tree: Tree, name: str = "", skips: Callable[[str], bool] | None = None
) -> Iterator[tuple[str, Entry]]:
    """The file of this name, or all files below the folder that are not hidden, in no particular order.

    A name that `skips` is true for is not looked at, so it may be unreadable.
    """
    pending: list[tuple[str, frozenset[str]]] = [(name, frozenset())]
    while pending:
        name, ancestors = pending.pop()
        if skips and name and skips(name):
            continue
        file, folder = tree.look_up(name)
        if file:
            yield name, file
        if folder is not None and folder not in ancestors:  # A link to a folder above it would never end.
            prefix, inside = f"{name}/" if name else "", ancestors | {folder}
            children = tree.children(name, recursive=True)
            pending += [(prefix + child, inside) for child in children if not is_hidden(child)]


def matches(
    tree: Tree, pattern: Sequence[str], name: str = "", ancestors: frozenset[str] = frozenset()
) -> Iterator[str]:
    """The names of the files and folders below `name` that match the parts of a pattern.

    The glob module would not do even on a disk: it follows a loop of links some forty levels deep.
    """
    prefix = f"{name}/" if name else ""
    if not pattern or list(pattern) == ["**"]:  # A folder that matches is read whole anyway.
        yield name
    elif pattern[0] == "**":
        if (folder := look_up_or_none(tree, name)[1]) is not None and folder not in ancestors:
            children = [child for child in tree.children(name, recursive=True) if not is_hidden(child)]
            yield from matches(tree, pattern[1:], name, ancestors)
            for child in children:
                yield from matches(tree, pattern, prefix + child, ancestors | {folder})
    elif is_pattern(pattern[0]):
        for child in _matching(tree.children(name), pattern[0], tree.ignores_case):
            yield from matches(tree, pattern[1:], prefix + child, ancestors)
    elif len(pattern) > 1 or look_up_or_none(tree, prefix + pattern[0]) != (None, None):
        yield from matches(tree, pattern[1:], prefix + pattern[0], ancestors)


def look_up_or_none(tree: Tree, name: str) -> tuple[Entry | None, str | None]:
    try:
        return tree.look_up(name)
    except (FileNotFoundError, NotADirectoryError):
        return None, None


def _matching(names: list[str], pattern: str, ignores_case: bool) -> list[str]:
    if pattern in names:  # A name that exists is taken as written, brackets and all.
        return [pattern]
    fits = re.compile(fnmatch.translate(pattern), re.IGNORECASE if ignores_case else 0).match
    return [name for name in names if fits(name) and (is_hidden(pattern) or not is_hidden(name))]
