"""mrjob.parse: URIs, and the counters and statuses that a task writes to stderr."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlparse as urlparse

from mapmill.compat.mrjob.py2 import to_unicode


def is_uri(uri: str) -> bool:
    return "://" in uri and bool(urlparse(uri).scheme)


def to_uri(path_or_uri: str) -> str:
    return path_or_uri if is_uri(path_or_uri) else Path(os.path.abspath(path_or_uri)).as_uri()


def is_s3_uri(uri: str) -> bool:
    parts = urlparse(uri)
    return parts.scheme in ("s3", "s3a", "s3n") and "/" in parts.path


def parse_s3_uri(uri: str) -> tuple[str, str]:
    """The bucket and the key."""
    if not is_s3_uri(uri):
        raise ValueError(f"{uri} is not of the form s3://bucket/key")
    parts = urlparse(uri)
    return parts.netloc, parts.path[1:]


def parse_mr_job_stderr(
    stderr: bytes | Iterable[bytes], counters: dict[str, dict[str, int]] | None = None
) -> dict[str, Any]:
    """Sort a task's stderr into counters, statuses and other lines. Counts are added to `counters`."""
    counters = {} if counters is None else counters
    statuses, other = [], []
    for line in map(to_unicode, io.BytesIO(stderr) if isinstance(stderr, bytes) else stderr):
        if counter := re.fullmatch(r"reporter:counter:([^,]*),([^,]*),(-?[0-9]+)[\r\n]*", line):
            group = counters.setdefault(counter[1], {})
            group[counter[2]] = group.get(counter[2], 0) + int(counter[3])
        elif line.startswith("reporter:status:"):
            statuses.append(line.removeprefix("reporter:status:").rstrip("\r\n"))
        else:
            other.append(line)
    return {"counters": counters, "statuses": statuses, "other": other}
