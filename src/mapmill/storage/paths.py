"""Paths and URLs as text. Nothing here touches a file."""

from __future__ import annotations

import os
import re

from mapmill.model.errors import UsageError

_URL = re.compile(r"[A-Za-z][\w+.-]+://")  # A scheme of one letter would be a Windows drive.
_PASSWORD = (
    r"://[^/@:]*:[^/]*@"
    r"|://[^/@:[]{2,}:(?!:|\d*/).*@"  # The password may hold a slash, as half of S3's secrets do.
    r"|s3a?://[^/@:]*:.*@"  # A bucket has no port, so whatever follows the colon is a password.
    r"|https?://[^/?]*@"  # A token may stand in place of the user's name.
)


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def is_hdfs(path: str) -> bool:
    return path.startswith(("hdfs://", "viewfs://"))


def is_s3(path: str) -> bool:
    return path.startswith(("s3://", "s3a://"))


def has_renames(path: str) -> bool:
    """Whether the path's store renames a folder atomically, and never into a folder that has the new name."""
    return not is_url(path) or is_hdfs(path)


def checked(path: str) -> str:
    """Take a path or URL from the user. A file:// URL becomes a path, and a password is refused."""
    if not is_url(path):
        return path
    if path.startswith(("file://", "local://")):
        return re.sub(r"^/(?=[A-Za-z]:)", "", path.partition("://")[2])
    if re.search(_PASSWORD, path):  # It would get into messages, reports and scratch files.
        scheme = path.partition(":")[0]
        raise UsageError(
            f"one {scheme}:// URL has a password in it. Leave it out, and give it as fsspec's "
            f"library for {scheme} expects, for example in FSSPEC_{scheme.upper()}_PASSWORD"
        )
    return path


def without_secrets(text: str) -> str:
    """Remove the query from each web address, because a signed address has its credentials there."""
    return re.sub(r"(https?://[^\s?]*)\?[^\s'\"]*", r"\1", text)


def join(folder: str, name: str) -> str:
    if not is_url(folder):
        return os.path.join(folder, name)
    # In a chain such as zip://notes::s3://bucket/a.zip, the path is in the first link.
    first, link, rest = _first_link(folder)
    return f"{first.removesuffix('/')}/{name}{link}{rest}"


def split(path: str) -> tuple[str, str]:
    """A path's folder and its name in that folder."""
    if not is_url(path):
        return os.path.split(path)
    first, link, rest = _first_link(path)
    folder, _, name = first.rpartition("/")
    return f"{folder}{'/' if folder.endswith('/') else ''}{link}{rest}", name


def ancestors(path: str) -> list[tuple[str, list[str]]]:
    """Each folder above the path, the nearest first, with the parts of the path below that folder."""
    if not is_url(path):
        from pathlib import PurePath  # It takes milliseconds, which a search would notice.

        local = PurePath(path)
        return [(str(up) if up.parts else "", list(local.relative_to(up).parts)) for up in local.parents]
    first, link, rest = _first_link(path)
    cuts = [slash.end() for slash in re.finditer(r"(?<!:)/", first.rstrip("/"))]
    return [(first[:cut] + link + rest, first[cut:].rstrip("/").split("/")) for cut in reversed(cuts)]


def _first_link(url: str) -> tuple[str, str, str]:
    """Partition a chain of URLs at its first `::`, which is not the one in an IPv6 address."""
    first, *rest = re.split(r"::(?![\w:.%]*\])", url, maxsplit=1)
    return (first, "::", rest[0]) if rest else (first, "", "")
