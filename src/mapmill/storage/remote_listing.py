"""The files that a URL stands for, by the same rules as for a local path."""

from __future__ import annotations

import contextlib
import errno
import glob
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from mapmill.model.errors import InputError
from mapmill.storage import Entry, is_web, size_of, without_secrets
from mapmill.storage.fsspec_store import Remote, as_os_errors, entry_of, in_parallel
from mapmill.storage.listing import SAVED, InputFile, SaveStream, is_hidden


def expand_url(url: str, save_stream: SaveStream) -> Iterator[InputFile]:
    label = without_secrets(url)
    if is_web(url):
        yield _web_file(url, label, save_stream)
        return
    with _naming(label):
        root, found = _find(url)
    if entry := found.get(""):
        yield InputFile(
            url, label, label.partition("::")[0].rpartition("/")[2], label, entry.size, entry.version
        )
        return
    folders = {name[: slash.start()] for name in found for slash in re.finditer("/", name)}
    for name, entry in sorted(found.items()):
        if entry.size or name not in folders:  # An empty object may only mark a folder.
            address = _below(root, name)
            yield InputFile(address, without_secrets(address), name, label, entry.size, entry.version)


@contextlib.contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "", label) from None
    except OSError as error:
        raise InputError(f"cannot read {label}: {error.strerror}") from None


def _web_file(url: str, label: str, save_stream: SaveStream) -> InputFile:
    """A file that cannot safely be read in ranges is downloaded, as a pipe is saved."""
    from mapmill.storage.web import WebFile

    name = label.rpartition("/")[2]
    with _naming(label):
        if entry := WebFile(url).entry():
            return InputFile(url, label, name, label, *entry)
        path = save_stream(url)
    return InputFile(path, label, name, label, size_of(path), SAVED)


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
        if not glob.has_magic(first):
            raise
    else:
        if info["type"] == "file" and not _hides_folder(place, info, first):
            return url, {"": entry_of(info)}
        return url, {name: entry for name, entry in place.files().items() if _is_wanted(name, [])}
    # The folders that exist as written are taken as written, brackets and all.
    cuts = [slash.end() for slash in re.finditer(r"(?<!:)/", first.rstrip("/"))]
    cut = next((cut for cut in reversed(cuts) if _is_folder(first[:cut], link + rest)), None)
    if cut is None:
        raise FileNotFoundError
    root, pattern = first[:cut] + link + rest, first[cut:].rstrip("/")
    return root, _matching(root, pattern)


def _hides_folder(place: Remote, info: dict[str, Any], url: str) -> bool:
    """An object store can hold both `logs` and `logs/a`. Some tools mark a folder with an empty `logs`."""
    return (not info["size"] or url.endswith("/")) and place.store.async_impl and bool(place.files())


def _is_folder(first: str, chain: str) -> bool:
    place = Remote(first + chain)
    try:
        info = place.info()
    except FileNotFoundError:
        return False
    return info["type"] == "directory" or _hides_folder(place, info, first)


@as_os_errors()
def _matching(root: str, pattern: str) -> dict[str, Entry]:
    """The files that match, and those in the folders that do."""
    place, named = Remote(root), [part for part in pattern.split("/") if is_hidden(part)]
    start = f"{place.path.rstrip('/')}/" if place.path else ""
    found: dict[str, Entry] = {}
    folders = []
    for path, info in place.store.glob(glob.escape(start) + pattern, detail=True).items():
        name = path.removeprefix(start).rstrip("/")
        if not path.startswith(start) or not name or not _is_wanted(name, named):
            continue
        if info["type"] == "file":
            found[name] = entry_of(info)
            continue
        folders.append(name)
        if not pattern.endswith("**"):
            inside = Remote(_below(root, name)).files().items()
            found.update((f"{name}/{below}", entry) for below, entry in inside if _is_wanted(below, []))
    if place.store.async_impl:  # Where an object has a folder's name, the pattern gave only the folder.
        infos = in_parallel(lambda name: Remote(_below(root, name)).info(), folders)
        found.update(
            (name, entry_of(info))
            for name, info in zip(folders, infos)
            if info["type"] == "file" and info["size"]
        )
    if not found:
        raise FileNotFoundError
    return found


def _is_wanted(name: str, named: list[str]) -> bool:
    """A hidden name counts only where a part of the pattern asks for it."""
    hidden = [PurePosixPath(part) for part in name.split("/") if is_hidden(part)]
    return all(any(map(part.match, named)) for part in hidden)
