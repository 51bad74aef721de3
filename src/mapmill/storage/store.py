"""What the engine asks of a place that holds files, and the errors that it may get back."""

from __future__ import annotations

from typing import BinaryIO, NamedTuple, Protocol


class StoreError(OSError):
    """A store did not answer, or gave a faulty answer. Another try, or another machine, may succeed."""


class FileChangedError(OSError):
    """A file is no longer the one that was listed."""


#: A value that changes when a file is replaced or written to. It is None if the store cannot tell.
Version = int | str | None


class Entry(NamedTuple):
    """What a listing tells about a file."""

    size: int
    #: In nanoseconds since 1970.
    modified: int
    version: Version = None


class Tree(Protocol):
    """A view of everything at and below one path, its root. Inputs are listed through it.

    A name is a path below the root, written with `/`. The root's own name is the empty string.
    Links are followed. A tree may remember what it has seen, so use a new one for each listing.
    """

    #: Whether patterns match names in any case.
    ignores_case: bool

    def look_up(self, name: str) -> tuple[Entry | None, str | None]:
        """The file and the folder that have this name. Raises FileNotFoundError if there is neither.

        Only an object store can have both. A folder is given as an identity that is the same
        for every link to it.
        """

    def children(self, name: str, recursive: bool = False) -> list[str]:
        """The last parts of the names in a folder, or nothing if it is no folder.

        `recursive` says that the caller will visit the subfolders too, so they may be fetched at once.
        """

    def locate(self, name: str) -> tuple[str, str]:
        """The absolute path or URL to read, and the path to show to the user."""


class Store(Protocol):
    """A file system or an object store. Its methods take whole paths or URLs.

    A path is always taken as written, never as a pattern. Every failure is an OSError, whichever
    library is behind the store, and only a StoreError is worth another try.
    """

    def open(self, path: str, mode: str) -> BinaryIO:
        """The mode is "rb", "wb" or "xb". Only a local disk checks that an "xb" file is new."""

    def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        """`size` bytes from `offset`, or all the rest of the file."""

    def write_once(self, path: str, data: bytes) -> None:
        """Create a small file. Of several callers, all but the first get a FileExistsError."""

    def size_of(self, path: str) -> int: ...

    def exists(self, path: str) -> bool: ...

    def is_file(self, path: str) -> bool: ...

    def holds(self, folder: str, path: str) -> bool:
        """Whether `path` is the folder, or is below it."""

    def names_in(self, folder: str) -> list[str]:
        """The names of the files and folders directly in a folder."""

    def files_below(self, folder: str) -> dict[str, Entry]:
        """All files by their paths below the folder, written with `/`. Links are not followed."""

    def tree(self, root: str) -> Tree: ...

    def make_folder(self, path: str, mode: int) -> None:
        """Make the folder and its parents, unless they exist."""

    def rename(self, source: str, target: str) -> None: ...

    def remove_files(self, folder: str, names: list[str]) -> None:
        """A file that is already gone is not an error."""

    def remove_folder(self, path: str) -> None:
        """Remove the folder with everything in it."""

    def remove_empty_folder(self, path: str) -> None: ...

    def user_name(self, folder: str) -> str:
        """What to call this user in the name of a private folder that is to be made in `folder`."""

    def is_private(self, folder: str) -> bool:
        """Whether the folder belongs to this user and is closed to all others, as far as the store tells."""

    def copy_permissions(self, old: str, new: str, added_mode: int) -> None:
        """Give the folder `new` the owner, group, mode and access control list of `old`.

        Where the owner or the group cannot be copied, nobody but this user gains access.
        """
