"""Files of compiled kernels, kept from one run to the next. One that is damaged counts as missing."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mapmill.model.checksums import sealed, unsealed


def _own_folder() -> Path | None:
    if named := os.environ.get("MAPMILL_CACHE"):
        return Path(named)
    from platformdirs import user_cache_path

    try:
        usual = user_cache_path("mapmill", appauthor=False)
    except (RuntimeError, OSError):  # There is no home folder.
        return None
    return usual if usual.is_absolute() else None


def _folders(make: bool) -> Iterator[Path]:
    """The user's cache and then, in case that is missing or read-only, one among the temporary files."""
    with contextlib.suppress(OSError):
        if own := _own_folder():
            if make:
                own.mkdir(parents=True, exist_ok=True)
            yield own
    with contextlib.suppress(OSError):
        if spare := _spare_folder(make):
            yield spare


def _spare_folder(make: bool) -> Path | None:
    if sys.platform == "win32":  # Each user has a temporary folder of their own.
        folder = Path(tempfile.gettempdir(), "mapmill-kernels")
        if make:
            folder.mkdir(exist_ok=True)
        return folder
    folder = Path(tempfile.gettempdir(), f"mapmill-kernels-{os.getuid()}")
    if make:
        folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()  # Its files are run, and anyone could have made a folder of this name.
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None


def read(name: str) -> bytes | None:
    for folder in _folders(make=False):
        with contextlib.suppress(OSError):
            if content := unsealed(name, (folder / name).read_bytes()):
                return content
    return None


def write(name: str, content: bytes) -> None:
    """Into the first folder that takes it. If none does, each process compiles for itself."""
    for folder in _folders(make=True):
        partial = folder / f"partial-{os.urandom(8).hex()}"
        try:
            partial.write_bytes(sealed(name, content))
            partial.replace(folder / name)
            return
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
