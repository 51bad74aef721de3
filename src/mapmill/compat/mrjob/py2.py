"""mrjob.py2: the names that let a job run on both Python 2 and Python 3."""

from __future__ import annotations

from io import StringIO as StringIO
from typing import Any
from urllib.parse import ParseResult as ParseResult
from urllib.parse import urljoin as urljoin
from urllib.parse import urlparse as urlparse

from mapmill.compat.mrjob.protocol import TextValueProtocol

PY2 = False
string_types = (str,)
integer_types = (int,)
xrange = range


def to_unicode(s: str | bytes) -> str:
    if not isinstance(s, str | bytes):
        raise TypeError(f"to_unicode() takes str or bytes, not {type(s).__name__}")
    return s if isinstance(s, str) else TextValueProtocol.decode(s)


def __getattr__(name: str) -> Any:
    if name not in ("pathname2url", "urlopen"):
        raise AttributeError(f"mrjob.py2 has no {name}")
    import urllib.request  # It is slow to import, and few jobs need it.

    return getattr(urllib.request, name)
