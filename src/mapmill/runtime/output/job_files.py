"""Tell the files that a job wrote from a user's own, so that --overwrite deletes only the former.

Outputs of Hadoop and of every mapmill release must pass, and they have no list of their files. So a name
is proof only where people do not choose it, as with `part-r-00000`. Other names need more evidence.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from mapmill import storage
from mapmill.storage import Entry

SUCCESS = "_SUCCESS"
_ENDING = r"(?P<format>\.csv|\.jsonl|\.parquet|)(\.(gz|bz2|xz|zst|deflate))?"
_PART = re.compile(rf"part-(?P<side>[mr]-)?(?P<number>\d{{5,}}){_ENDING}")
#: The folders of `partition_by`. DuckDB, Spark and PyArrow give the files in theirs other names.
_FOLDERS = r"(?:[^/=]+=[^/]*/)+"
_PART_IN_FOLDERS = re.compile(rf"{_FOLDERS}part-[mr]-(?P<number>\d{{5,}}){_ENDING}")
_SIDE_OUTPUT = re.compile(rf"[A-Za-z0-9]+-[mr]-(?P<number>\d{{5,}}){_ENDING}")
_BOOKKEEPING = re.compile(rf"{SUCCESS}|_mapmill-[\w.-]+|_rejected/(records|files)\.jsonl")
#: What a file manager leaves in a folder that it has shown.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_STORE_CLOCK_SLACK = 2 * 10**9  # S3 tells times in whole seconds.


def has_job_name(name: str) -> bool:
    """Whether a job could have written a file of this name, or Hadoop a checksum of one."""
    name = re.sub(r"^\.(.+)\.crc$", r"\1", name)
    return any(pattern.fullmatch(name) for pattern in (_PART, _PART_IN_FOLDERS, _SIDE_OUTPUT, _BOOKKEEPING))


def foreign_file(folder: str, files: Mapping[str, Entry]) -> str | None:
    """The first thing in the folder that is not known to be a job's. `files` is its listing."""
    parts = [part for name in files if (part := _PART.fullmatch(name) or _PART_IN_FOLDERS.fullmatch(name))]
    formats, numbers = {part["format"] for part in parts}, {part["number"] for part in parts}
    # A job writes _SUCCESS last, but a copy of its folder may have the parts later.
    written = [files[name].modified for name in (SUCCESS, *(part[0] for part in parts)) if name in files]
    finished = max(written, default=0) + _STORE_CLOCK_SLACK * storage.is_url(folder)

    def is_known(name: str) -> bool:
        if os.path.islink(os.path.join(folder, name)):
            return False
        if part := _PART.fullmatch(name):  # `split` makes names such as part-00000 too.
            return bool(part["side"]) or SUCCESS in files
        if side := _SIDE_OUTPUT.fullmatch(name):  # People make names such as sales-m-202401.csv.
            return (
                SUCCESS in files
                and files[name].modified <= finished
                and side["format"] in (formats or {""})
                and (len(side["number"]) == 5 or side["number"] in numbers)
            )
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
