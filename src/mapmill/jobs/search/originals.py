"""Read an indexed file again, as the index job read it, but without the engine and its imports."""

from __future__ import annotations

import contextlib
import io
import os
import re
from typing import BinaryIO

from mapmill.jobs.html.visible_text import (
    declares_another_charset,
    decoded_as_declared,
    is_page,
    visible_text,
)
from mapmill.jobs.search.catalog import Catalog
from mapmill.jobs.search.sources import archive_around
from mapmill.model.options import AUTO
from mapmill.storage import archives
from mapmill.storage.charsets import guess_encoding
from mapmill.storage.compression import codec_of, decompressing

_MOST_BYTES = 32 << 20


def lines_of(catalog: Catalog, name: str) -> list[str]:
    """The lines at the file's start. There are none if it has gone, or can no longer be read."""
    paths = [path for path in catalog.places_of(name) if os.path.isfile(path) or archive_around(path)]
    if len(paths) == 1:  # Of several, only one was indexed, and version 1 does not say which.
        with contextlib.suppress(Exception):  # Each codec and archive has its own errors.
            content = _content(paths[0], catalog.encoding or "utf-8")
            return re.split("\r\n?|\n", _text(content, name, catalog))
    return []


def _text(content: bytes, name: str, catalog: Catalog) -> str:
    encoding = catalog.encoding
    is_html = catalog.words.html and (is_page(name) or catalog.version == 1)
    if is_html and encoding in (None, AUTO) and declares_another_charset(content):
        return visible_text(decoded_as_declared(content))
    if encoding == AUTO:
        encoding = guess_encoding(io.BytesIO(content))
    text = content.decode(encoding or "utf-8", "replace").removeprefix("\ufeff")
    return visible_text(text) if is_html else text


def _content(path: str, encoding: str) -> bytes:
    if not (inside := archive_around(path)):
        with open(path, "rb") as file:
            return _decompressed(file, path)
    return _member(*inside, encoding)


def _member(archive: str, name: str, encoding: str, stored_name: str | None = None) -> bytes:
    """The last member of a name is the one that counts. For a hard link, its target is looked up next."""
    content, link = b"", None
    with open(archive, "rb") as file:
        for member in archives.members(file, archive, encoding):
            is_wanted = member.stored_name == stored_name if stored_name else member.name == name
            if is_wanted and not (link := member.same_as):
                with member.open() as stream:
                    content = _decompressed(stream, name)
    return _member(archive, name, encoding, link) if link and not stored_name else content


def _decompressed(file: BinaryIO, name: str) -> bytes:
    codec = codec_of(name)
    return (decompressing(file, codec) if codec else file).read(_MOST_BYTES)
