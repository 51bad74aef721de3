"""Files by path or URL. Local ones go straight to the operating system, so fsspec is rarely imported."""

from __future__ import annotations

import os
import re
from typing import Any, BinaryIO, cast


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", path) is not None  # One letter would be a Windows drive.


def filesystem(url: str) -> tuple[Any, str]:
    """A URL's fsspec file system, and its path there."""
    import fsspec

    found: tuple[Any, str] = fsspec.url_to_fs(url)
    return found


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_url(folder) else os.path.join(folder, name)


def open_file(path: str, mode: str) -> BinaryIO:
    if not is_url(path):
        return cast(BinaryIO, open(path, mode))
    store, inner = filesystem(path)
    return cast(BinaryIO, store.open(inner, mode))


def read_range(path: str, offset: int, size: int) -> bytes:
    if is_url(path):
        store, inner = filesystem(path)
        return bytes(store.cat_file(inner, offset, offset + size))
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


def size_of(path: str) -> int:
    if not is_url(path):
        return os.path.getsize(path)
    store, inner = filesystem(path)
    store.invalidate_cache(inner)
    return int(store.size(inner))
