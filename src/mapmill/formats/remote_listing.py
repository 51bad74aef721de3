"""The files that a URL stands for, by the same rules as for a local path."""

from __future__ import annotations

import errno
import glob
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from mapmill.formats.listing import InputFile, is_hidden
from mapmill.formats.remote import Remote, as_os_errors, entry_of
from mapmill.formats.storage import Entry, without_secrets
from mapmill.model.errors import InputError


def expand_url(url: str) -> Iterator[InputFile]:
    label = without_secrets(url)
    try:
        root, found = _find(url)
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "", label) from None
    except OSError as error:
        raise InputError(f"cannot read {label}: {error.strerror}") from None
    if "" in found:
        yield InputFile(url, label, label.partition("::")[0].rpartition("/")[2], label, *found[""])
        return
    for name, entry in sorted(found.items()):
        address = _below(root, name)
        yield InputFile(address, without_secrets(address), name, label, *entry)


def _below(folder: str, name: str) -> str:
    """In a chain such as zip://notes::s3://bucket/a.zip, the path is in the first link."""
    first, link, rest = folder.partition("::")
    return f"{first}{'' if first.endswith('/') else '/'}{name}{link}{rest}"


def _find(url: str) -> tuple[str, dict[str, Entry]]:
    """A folder's URL, and files by their paths below it. The path "" is the URL itself."""
    place, (first, link, rest) = Remote(url), url.partition("::")
    try:
        info = place.info()
    except FileNotFoundError:
        if not glob.has_magic(first) or first.startswith("http"):
            raise
    else:
        if info["type"] == "file":
            return url, {"": entry_of(info)}
        return url, {name: entry for name, entry in place.files().items() if _is_wanted(name, [])}
    # The folders that exist as written are taken as written, brackets and all.
    cuts = [slash.end() for slash in re.finditer(r"(?<!:)/", first.rstrip("/"))]
    cut = next((cut for cut in reversed(cuts) if _is_folder(first[:cut], link + rest)), None)
    if cut is None:
        raise FileNotFoundError
    root, pattern = first[:cut] + link + rest, first[cut:].rstrip("/")
    return root, _matching(root, pattern)


def _is_folder(first: str, chain: str) -> bool:
    try:
        return bool(Remote(first + chain).info()["type"] == "directory")
    except FileNotFoundError:
        return False


@as_os_errors()
def _matching(root: str, pattern: str) -> dict[str, Entry]:
    """The files that match, and those in the folders that do."""
    place, named = Remote(root), [part for part in pattern.split("/") if is_hidden(part)]
    start = f"{place.path.rstrip('/')}/" if place.path else ""
    found: dict[str, Entry] = {}
    for path, info in place.store.glob(glob.escape(start) + pattern, detail=True).items():
        name = path.removeprefix(start).rstrip("/")
        if not path.startswith(start) or not name or not _is_wanted(name, named):
            continue
        if info["type"] == "file":
            found[name] = entry_of(info)
        elif not pattern.endswith("**"):
            inside = Remote(_below(root, name)).files().items()
            found.update((f"{name}/{below}", entry) for below, entry in inside if _is_wanted(below, []))
    if not found:
        raise FileNotFoundError
    return found


def _is_wanted(name: str, named: list[str]) -> bool:
    """A hidden name counts only where a part of the pattern asks for it."""
    hidden = [PurePosixPath(part) for part in name.split("/") if is_hidden(part)]
    return all(any(map(part.match, named)) for part in hidden)
