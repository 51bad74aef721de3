"""The files that a URL stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mapmill.formats.listing import InputFile, is_hidden
from mapmill.formats.storage import filesystem


def expand_url(url: str) -> Iterator[InputFile]:
    store, path = filesystem(url)
    if store.exists(path) or not re.search(r"[*?[]", path):
        roots = [path]
        base = path if store.info(path)["type"] == "directory" else path.rpartition("/")[0]
    else:
        roots, base = store.glob(path), re.split(r"[*?[]", path)[0].rpartition("/")[0]
    found = {name: info for root in roots for name, info in store.find(root, detail=True).items()}
    for inner, info in sorted(found.items()):
        name = inner.removeprefix(base).lstrip("/")
        if inner == path or not any(map(is_hidden, name.split("/"))):
            address = store.unstrip_protocol(inner)
            yield InputFile(address, address, name, url, info["size"], 0)
