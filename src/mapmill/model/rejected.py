"""The files of an output folder that list what a job left out, with a JSON object on each line."""

from __future__ import annotations

import json
from collections.abc import Mapping

REJECTED_RECORDS, REJECTED_FILES = "_rejected/records.jsonl", "_rejected/files.jsonl"


def as_line(entry: Mapping[str, str]) -> bytes:
    return json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
