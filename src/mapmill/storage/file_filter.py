"""--include and --exclude."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence

from mapmill.model.errors import UsageError


class FileFilter:
    """Decides which of the files that the inputs stand for are read.

    A glob is matched against the end of a path, so `*.txt` fits at any depth, and `docs/old` fits whether or
    not `docs` is the input folder. A glob that fits a folder fits everything in it. Only the files and
    folders that make up a file's name are tried, so the folders above the input never match by themselves.
    """

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self._include, self._exclude = _matcher(include), _matcher(exclude)

    def __bool__(self) -> bool:
        return bool(self._include or self._exclude)

    def excludes(self, address: str) -> bool:
        """Whether a file, or a folder with all that it holds, is left out. It need not be looked at then."""
        return self._exclude is not None and self._exclude(_with_slashes(address))

    def admits(self, address: str, name: str) -> bool:
        """`name` is the end of `address` that lies below the input."""
        paths = [_with_slashes(address)]
        for _ in range(name.count("/")):
            paths.append(paths[-1].rpartition("/")[0])
        is_included = self._include is None or any(map(self._include, paths))
        return is_included and not any(map(self.excludes, paths))


def _with_slashes(path: str) -> str:
    return path.replace(os.sep, "/").strip("/")


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool] | None:
    if not patterns:
        return None
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX | glob.IGNORECASE * (os.name == "nt")
    try:
        compiled = glob.compile(
            [f"**/{_with_slashes(each).removeprefix('./')}" for each in patterns], flags=flags
        )
    except Exception as error:  # The class of the error for too many alternatives is not public.
        raise UsageError(f"cannot use the globs {', '.join(patterns)}: {error}") from None
    return functools.lru_cache(maxsize=1024)(compiled.match)
