"""Notice that a file was replaced or written to during a run, whose tasks may then have read two versions.

Files are compared with their listing once they have all been read, which costs one `stat` for each.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Sequence

from mapmill.model.errors import InputError, InputMissingError
from mapmill.storage.listing import SAVED, InputFile, files_at, list_inputs
from mapmill.storage.local import version_of
from mapmill.storage.paths import is_url, is_web
from mapmill.storage.store import Version


def changed(label: str) -> InputError:
    return InputError(f"{label} changed while the job was reading it. Run the job on a file that is at rest")


def side_files_now(paths: Iterable[str]) -> list[InputFile]:
    files: list[InputFile] = []
    for path in dict.fromkeys(paths):
        with contextlib.suppress(OSError):  # If a step reads this file, that step reports the problem.
            files += files_at(path)
    return files


def check_unchanged(files: Sequence[InputFile]) -> None:
    # Each remote argument is listed again. That takes few requests, and gives versions in the same form.
    listing = functools.cache(_remote_states)
    for file in files:
        if file.version == SAVED or is_web(file.path):  # A web server's answers were checked as they came.
            continue
        now = (
            listing(file.argument if file.path == file.label else file.path).get(file.path)
            if is_url(file.path)
            else _local_state(file)
        )
        if now is None:
            raise InputError(f"{file.label} was removed while the job was reading it")
        if now != (file.size, file.version):
            raise changed(file.label)


def _remote_states(url: str) -> dict[str, tuple[int, Version]]:
    try:
        return {file.path: (file.size, file.version) for file in list_inputs([url], str)}
    except InputMissingError:
        return {}


def _local_state(file: InputFile) -> tuple[int, Version] | None:
    try:
        status = os.stat(file.path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"cannot read {file.label}: {error.strerror}") from None
    return status.st_size, version_of(status)
