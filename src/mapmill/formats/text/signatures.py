"""Recognize, by their first bytes, files that are not the text that the user asked for.

The result is used only to explain a refusal. A file is never decoded in another way than the user asked.
"""

from __future__ import annotations

import codecs
import functools
import re

HEAD_BYTES = 512
_NAME_IT = "it is {0}. Read it with --encoding {1}"
_COMPRESSED = "it is compressed. Decompress it, or give it a name that ends in .{0}"
# Each entry has a file's first bytes, the encodings that can read it, and the message for any other.
_SIGNATURES = [
    (rb"PAR1\x15", (), "it is a Parquet file. Read it with --input-format parquet"),
    (rb"SEQ\x06", (), "it is a SequenceFile. Read it with --input-format sequencefile"),
    (
        rb"PK\x03\x04",
        (),
        "it is a ZIP archive, as .xlsx and .docx files are. Unpack it, or save it as CSV or text",
    ),
    (rb"\x1f\x8b\x08", (), _COMPRESSED.format("gz")),
    (rb"\x28\xb5\x2f\xfd", (), _COMPRESSED.format("zst")),
    (rb"\xfd7zXZ\x00", (), _COMPRESSED.format("xz")),
    (rb"BZh[1-9]1AY&SY", (), _COMPRESSED.format("bz2")),
    (rb"\xef\xbb\xbf", ("utf-8", "utf-8-sig"), "it is UTF-8 text. Read it without --encoding"),
    (rb"\xff\xfe\x00\x00", ("utf-32", "utf-32-le"), _NAME_IT.format("UTF-32", "utf-32")),
    (rb"\xff\xfe(?!\x00\x00)", ("utf-16", "utf-16-le"), _NAME_IT.format("UTF-16", "utf-16")),
    (rb"\xfe\xff", ("utf-16", "utf-16-be"), _NAME_IT.format("UTF-16", "utf-16")),
]
# UTF-16 without a byte-order mark is recognized by the NUL beside each ASCII character and line end.
_UNMARKED = [
    (
        rb"(?!\xff\xfe|\xfe\xff)(?:(?:[^\x00]\x00){3}|(?:[^\r\n][^\n])*+(?:\r\x00)?\n\x00)",
        _NAME_IT.format("UTF-16 with no byte-order mark", "utf-16-le"),
    ),
    (rb"(?:\x00[^\x00]){3}", _NAME_IT.format("UTF-16 with no byte-order mark", "utf-16-be")),
]


@functools.cache
def _refusals(encoding: str) -> tuple[re.Pattern[bytes], list[str]]:
    """One pattern, with a group for each refusal."""
    encoding = codecs.lookup(encoding).name
    refusals = [(pattern, message) for pattern, right, message in _SIGNATURES if encoding not in right]
    if not encoding.startswith(("utf-16-", "utf-32")):
        refusals += _UNMARKED
    either = b"|".join(b"(%b)" % pattern for pattern, _ in refusals)
    return re.compile(either, re.DOTALL), [message for _, message in refusals]


def wrong_kind(head: bytes, encoding: str) -> str | None:
    """Say why a file that starts with `head` is not text in this encoding, or return None if it may be."""
    pattern, messages = _refusals(encoding)
    found = pattern.match(head, 0, HEAD_BYTES)
    return messages[found.lastindex - 1] if found and found.lastindex else None
