"""--encoding auto: charset-normalizer's guess at a file's encoding."""

from __future__ import annotations

import codecs
from typing import IO

_MOST_BYTES = 8 << 20


def guess_encoding(stream: IO[bytes]) -> str | None:
    """The name of a codec, or None if the stream is not text. A long stream is judged by its start."""
    from charset_normalizer import from_bytes

    data = stream.read(_MOST_BYTES)
    if len(data) == _MOST_BYTES:
        # Half a character would rule its encoding out. In no encoding does one go on after such a byte.
        ends = (end for end in range(len(data), 0, -4) if data[end - 1] < ord("0"))
        data = data[: next(ends, None)]
    if (best := from_bytes(data).best()) is None:
        return None
    return "utf-8" if best.encoding == "ascii" else codecs.lookup(best.encoding).name
