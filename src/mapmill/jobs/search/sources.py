"""The side file that says where an index came from, and the check for files that have since been deleted.

It has three lines of JSON. The first has the INPUT arguments and the options, for an update. The second lets
a search with many hits look at each folder instead of each file. The third has a stamp for each input file.
"""

from __future__ import annotations

import contextlib
import functools
import json
import mmap
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from mapmill.jobs.search.catalog import Catalog, escape, file_name, unescape
from mapmill.storage import block_checksums
from mapmill.storage.local import version_of

ATTACHMENT = "sources"
HEADER, SUBFOLDERS, STAMPS = range(3)
MANY_FILES = 2000
#: Asking the system about one file takes as long as looking this many names up in a set.
_HITS_FOR_A_STAT = 50


def read_line(catalog: Catalog, number: int) -> Any:
    """Raises ValueError if the file is damaged."""
    path = os.path.join(catalog.folder, file_name(ATTACHMENT))
    with open(path, "rb") as file:
        lines = [file.readline() for _ in range(number + 1)]
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            block_checksums.check(path, content, 0, sum(map(len, lines)))
    return json.loads(lines[number])


def subfolder_versions(root: str, names: Iterable[str]) -> dict[str, int | None] | None:
    """For each folder that holds an indexed file, a version that deleting such a file would change.

    A symbolic link's target may go without the folder changing, so such a file is listed itself, with no
    version. Nothing is listed on Windows, where a folder on a FAT drive always keeps its time.
    """
    if os.name == "nt":
        return None
    children = defaultdict(set)
    for name in names:
        folder, slash, child = name.rpartition("/")
        children[folder + slash].add(child)
    versions = dict.fromkeys(sorted(children))
    for folder in sorted(children):
        with contextlib.suppress(OSError):
            version = version_of(os.stat(root + folder))  # Taken first, so that no later deletion is missed.
            with os.scandir(root + folder) as entries:
                others = children[folder] - {entry.name for entry in entries if not entry.is_symlink()}
            versions |= {folder: version} | dict.fromkeys(folder + child for child in sorted(others))
    return versions


def archive_around(path: str) -> tuple[str, str] | None:
    """For a path such as data.zip/a/b.txt: the archive, and the member's name."""
    archive = path
    while not os.path.exists(archive) and archive != os.path.dirname(archive):
        archive = os.path.dirname(archive)
    if archive == path or not os.path.isfile(archive):
        return None
    return archive, path[len(archive) + 1 :].replace(os.sep, "/")


def deleted_among(catalog: Catalog, names: list[str]) -> list[str]:
    """The files that are no longer where they were indexed. Those from a URL or a pipe are not checked."""
    members_of = functools.cache(functools.partial(_members_unless_unchanged, catalog))

    def is_there(path: str) -> bool:
        if os.path.isfile(path):
            return True
        if not (inside := archive_around(path)):
            return False
        return (members := members_of(inside[0])) is None or inside[1] in members

    def is_deleted(name: str) -> bool:
        return bool(places := catalog.places_of(name)) and not any(map(is_there, places))

    if len(names) >= MANY_FILES and catalog.version > 1 and (versions := read_line(catalog, SUBFOLDERS)):
        suspects = set(_in_changed_folders(catalog, versions))
        if len(suspects) <= len(names) // _HITS_FOR_A_STAT:  # Clearing them all saves a look at each hit.
            suspects = set(filter(is_deleted, suspects))
        names = list(filter(suspects.__contains__, names)) if suspects else []
    return list(filter(is_deleted, names))


def _in_changed_folders(catalog: Catalog, versions: dict[str, int | None]) -> Iterator[str]:
    root = os.path.join(catalog.input_folders[0], "")
    for folder, version in versions.items():
        if version is None and folder.rpartition("/")[2]:  # It is a file, and not a folder.
            yield folder
            continue
        try:
            if version_of(os.stat(root + folder)) == version:
                continue
        except OSError:
            pass
        prefix, names = escape(folder), catalog.names
        below = names[bisect_left(names, prefix) : bisect_left(names, prefix + "\U0010ffff")]
        yield from (unescape(name) for name in below if name.rfind("/") < len(prefix))


def _members_unless_unchanged(catalog: Catalog, archive: str) -> set[str] | None:
    from mapmill.storage import archives

    if catalog.version == 1 or not archives.is_archive(archive):
        return set()
    if version_of(os.stat(archive)) in read_line(catalog, HEADER)["archives"]:
        return None
    with contextlib.suppress(Exception), open(archive, "rb") as file:  # Each codec has its own errors.
        return {member.name for member in archives.members(file, archive, catalog.encoding or "utf-8")}
    return set()
