"""Tell the files that a job wrote from a user's own, so that --overwrite deletes only the former.

A name is proof only where people do not choose it, as with `part-r-00000`. A side output's name is no proof,
since people make names such as `sales-m-20240.csv` too. So a job keeps a list of its side outputs.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from mapmill import storage
from mapmill.storage import Entry

SUCCESS = "_SUCCESS"
SIDE_OUTPUT_LIST = "_mapmill-side-outputs"
_ENDING = r"(\.csv|\.jsonl|\.parquet|)(\.(gz|bz2|xz|zst|deflate))?"
_PART = re.compile(rf"part-(?P<side>[mr]-)?\d{{5,}}{_ENDING}")
_SIDE_OUTPUT = re.compile(rf"[A-Za-z0-9]+-[mr]-\d{{5,}}{_ENDING}")
#: The folders of `partition_by`. DuckDB, Spark and PyArrow give the files in theirs other names.
_FOLDERS = r"(?:[^/=]+=[^/]*/)+"
_PART_IN_FOLDERS = re.compile(rf"{_FOLDERS}part-[mr]-\d{{5,}}{_ENDING}")
_BOOKKEEPING = re.compile(rf"{SUCCESS}|_mapmill-[\w.-]+|_rejected/(records|files)\.jsonl")
#: What a file manager leaves in a folder that it has shown.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def has_job_name(name: str) -> bool:
    """Whether a job could have written a file of this name, or Hadoop a checksum of one."""
    name = re.sub(r"^\.(.+)\.crc$", r"\1", name)
    return any(pattern.fullmatch(name) for pattern in (_PART, _PART_IN_FOLDERS, _SIDE_OUTPUT, _BOOKKEEPING))


def list_of_side_outputs(names: Iterable[str]) -> bytes:
    """What SIDE_OUTPUT_LIST holds for an output with these files."""
    side_outputs = (name for name in names if _SIDE_OUTPUT.fullmatch(name) and not _PART.fullmatch(name))
    return "".join(f"{name}\n" for name in sorted(side_outputs)).encode()


def foreign_file(folder: str, files: Mapping[str, Entry]) -> str | None:
    """The first thing in the folder that is not known to be a job's. `files` is its listing."""
    side_outputs = set()
    if SIDE_OUTPUT_LIST in files:
        with storage.open_file(storage.join(folder, SIDE_OUTPUT_LIST), "rb") as file:
            side_outputs = set(file.read().decode(errors="replace").split())

    def is_known(name: str) -> bool:
        if os.path.islink(os.path.join(folder, name)):
            return False
        if part := _PART.fullmatch(name):  # `split` makes names such as part-00000 too.
            return bool(part["side"]) or SUCCESS in files
        if _SIDE_OUTPUT.fullmatch(name):
            return name in side_outputs
        return re.sub(f"^{_FOLDERS}", "", name) in _LITTER or has_job_name(name)

    if unknown := [name for name in files if not is_known(name)]:
        return min(unknown)
    # The listing has no folders that are empty, or that cannot be read.
    known = {*files, "_rejected", *(name[: end.start()] for name in files for end in re.finditer("/", name))}
    holders = [name for name in known if re.fullmatch(_FOLDERS, f"{name}/")]
    names = (
        f"{holder}/{name}".removeprefix("/")
        for holder in (["", *holders] if storage.has_renames(folder) else [])
        for name in storage.names_in(storage.join(folder, holder))
    )
    return min((name for name in names if name not in known and not has_job_name(name)), default=None)
