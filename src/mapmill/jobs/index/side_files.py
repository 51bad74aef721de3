"""Write the two side files that describe a whole index. A build and an update both use this module.

`mapmill.jobs.search.catalog` and `mapmill.jobs.search.sources` read them, and describe their formats.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mapmill.jobs.search import catalog, sources
from mapmill.jobs.words import Words
from mapmill.model.context import Listing
from mapmill.storage import is_url


def stamps(names: Sequence[str], listing: Listing) -> dict[str, str | None]:
    """For each file, a text that changes when the file does. It is None where that cannot be told."""
    each = zip(names, listing.sizes, listing.versions)
    return {name: None if version is None else f"{size}:{version}" for name, size, version in each}


@dataclass(frozen=True)
class Description:
    """What is known about an index and its input before any file has been read."""

    words: Words
    has_positions: bool
    parts: int
    #: The index's absolute path, if it is a local one.
    folder: str | None
    names: Sequence[str]
    addresses: Sequence[str]
    listing: Listing

    def side_files(self, lengths: Mapping[str, int]) -> dict[str, bytes]:
        """By the name of the attachment. `lengths` has the number of words in each indexed file."""
        roots = {name: _root_of(address, name) for name, address in zip(self.names, self.addresses)}
        roots = {name: roots[name] for name in lengths}
        folders = sorted(filter(None, set(roots.values())))
        return {
            catalog.ATTACHMENT: self._catalog(lengths, folders, roots),
            sources.ATTACHMENT: self._sources(folders, roots),
        }

    def _catalog(self, lengths: Mapping[str, int], folders: list[str], roots: Mapping[str, str]) -> bytes:
        header = {
            "version": catalog.VERSION,
            "words": dataclasses.asdict(self.words),
            "parts": self.parts,
            "total_length": sum(lengths.values()),
            "folders": [self._as_seen_from_the_index(os.path.realpath(folder)) for folder in folders],
            "encoding": self.listing.options["encoding"],
            "positions": self.has_positions,
        }
        by_escaped_name = dict(zip(catalog.escape_all(lengths), lengths))
        escaped = sorted(by_escaped_name)
        names = list(map(by_escaped_name.__getitem__, escaped))
        numbers = {folder: str(number) for number, folder in enumerate(folders)} | {"": "-"}
        lines = (
            json.dumps(header),
            " ".join(escaped),
            " ".join(str(lengths[name]) for name in names),
            " ".join(numbers[roots[name]] for name in names) if len(set(roots.values())) > 1 else "",
        )
        return "".join(f"{line}\n" for line in lines).encode()

    def _sources(self, folders: list[str], roots: Mapping[str, str]) -> bytes:
        header = {
            "inputs": list(map(self._argument_as_seen_from_the_index, self.listing.arguments)),
            "options": self.listing.options,
            "archives": self.listing.archive_versions,
        }
        is_one_large_folder = len(roots) >= sources.MANY_FILES and set(roots.values()) == set(folders[:1])
        subfolders = sources.subfolder_versions(folders[0], roots) if is_one_large_folder else None
        lines = header, subfolders, stamps(self.names, self.listing)
        return "".join(f"{json.dumps(line)}\n" for line in lines).encode()

    def _argument_as_seen_from_the_index(self, argument: str) -> str:
        if is_url(argument):
            return argument
        folder, name = os.path.split(argument)  # A link's own name is the name of its file in the index.
        return self._as_seen_from_the_index(os.path.join(os.path.realpath(folder), name))

    def _as_seen_from_the_index(self, path: str) -> str:
        """A relative path lets an index move with its input, and keeps the owner's home folder private."""
        with contextlib.suppress(ValueError):  # On Windows, no relative path leads to another drive.
            if self.folder:
                return os.path.relpath(path, self.folder).replace(os.sep, "/")
        return path


def _root_of(address: str, name: str) -> str:
    """The local folder or archive that a file's name starts from. It is empty for a URL or a pipe."""
    is_local = address.endswith(os.sep + name.replace("/", os.sep)) and os.path.isabs(address)
    return address[: -len(name)] if is_local else ""
