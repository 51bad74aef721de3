"""A run's private folder for sorted runs and finished tasks. It is made only when first needed."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, cast

from mapmill import storage
from mapmill.model.checksums import sealed, unsealed
from mapmill.model.errors import DamagedScratchError, MapmillError, ScratchError
from mapmill.model.records import record
from mapmill.runtime.scratch import run_ids

FINGERPRINT = "fingerprint"
_RESUMABLE_SECONDS = 24 * 3600


def _error(folder: str, error: OSError) -> ScratchError:
    return ScratchError(
        f"cannot use the scratch folder {folder}: {error.strerror or error}. Name another with --scratch"
    )


@contextlib.contextmanager
def _using(folder: str) -> Iterator[None]:
    """Report an OSError in the block as a problem with the scratch folder."""
    try:
        yield
    except MapmillError:
        raise
    except OSError as error:
        raise _error(folder, error) from None


class _NewFile(contextlib.AbstractContextManager["_NewFile"]):
    """A file that is being written, and blames its errors on scratch."""

    def __init__(self, file: BinaryIO, folder: str) -> None:
        self._file, self._folder = file, folder

    def write(self, data: Any) -> int:
        try:  # Cheaper than `_using`, for a caller that writes line by line.
            return self._file.write(data)
        except OSError as error:
            raise _error(self._folder, error) from None

    def close(self) -> None:
        with _using(self._folder):
            self._file.close()

    def __exit__(self, *_: object) -> None:
        self.close()


@record
class ScratchFolder:
    """A run's private folder. Its name is a digest of the output's path, followed by the run's id."""

    path: str
    #: Where `path` is shared by machines, or is a URL: a folder on this machine's own disk.
    local_scratch: ScratchFolder | None = None
    #: Whether it is known to exist. Tasks do not bring back a shared folder that their driver removed.
    is_made: bool = False

    @classmethod
    def choose(cls, base: str | None, output: str, hidden: bool = False) -> ScratchFolder:
        with _using(base or "in the temporary folder"):
            base = storage.checked(base or tempfile.gettempdir())
            is_url = storage.is_url(base)
            user = storage.store_for(base).user_name(base)
            home = storage.join(base if is_url else os.path.abspath(base), f"{'.' * hidden}mapmill-{user}")
        digest = hashlib.sha256(os.fsencode(output)).hexdigest()[:16]
        path = storage.join(home, f"{digest}.{run_ids.new_run_id()}")
        return cls(path, cls.choose(None, output) if is_url else None)

    @property
    def is_remote(self) -> bool:
        return storage.is_url(self.path)

    @property
    def _home(self) -> str:
        return storage.split(self.path)[0]

    def _check_private(self) -> None:
        """Runs are pickles, so nobody else may read or plant them. A bucket has its own policy."""
        if not storage.store_for(self._home).is_private(self._home):
            raise ScratchError(
                f"the scratch folder {self._home} is not private to you: remove it, or use --scratch"
            )

    def make(self) -> ScratchFolder:
        if not self.is_made and (self.is_remote or not os.path.isdir(self.path)):
            with _using(self.path):
                storage.make_folder(self._home, 0o700)
                self._check_private()
                storage.make_folder(self.path, 0o700)
        return replace(self, is_made=True)

    def local_folder(self) -> str:
        """A folder on this machine for the run's tasks to work in. It goes when the run ends."""
        folder = (self.local_scratch or self).make().file("work")
        with _using(folder):
            os.makedirs(folder, exist_ok=True)
        return folder

    def create(self, prefix: str) -> tuple[str, BinaryIO]:
        self.make()
        name = f"{prefix}-{os.urandom(8).hex()}"
        with _using(self.path):
            return name, cast(BinaryIO, _NewFile(storage.open_file(self.file(name), "xb"), self.path))

    def file(self, name: str) -> str:
        return storage.join(self.path, name)

    def read(self, name: str, offset: int, size: int) -> bytes:
        with self._reading(name):
            return storage.read_range(self.file(name), offset, size)

    def size_of(self, name: str) -> int:
        with self._reading(name):
            return storage.size_of(self.file(name))

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_lost = isinstance(error, FileNotFoundError) or error.errno == errno.EIO
            raise self.damaged(name) if is_lost else _error(self.path, error) from None

    def damaged(self, name: str) -> DamagedScratchError:
        return DamagedScratchError(
            f"the scratch file {self.file(name)} was damaged or removed during the run"
        )

    def put(self, name: str, content: bytes) -> None:
        """Write a small file with its checksum, in place of any that has the name."""
        if not storage.has_renames(self.path):
            self.make()
            with _using(self.path), storage.open_file(self.file(name), "wb") as file:
                file.write(sealed(name, content))
            return
        partial, file = self.create("partial")
        with file:
            file.write(sealed(name, content))
        with _using(self.path):
            try:
                storage.rename(self.file(partial), self.file(name))
            except FileExistsError:  # On Windows and HDFS.
                storage.remove_files(self.path, [name])
                storage.rename(self.file(partial), self.file(name))

    def get(self, name: str) -> bytes | None:
        """What `put` wrote, or None if it is missing or damaged."""
        with _using(self.path):
            return unsealed(name, storage.read_whole(self.file(name)) or b"")

    def names(self, prefix: str) -> list[str]:
        """The files called `prefix`, or `prefix`, a dash and more."""
        with _using(self.path):
            return [name for name in storage.names_in(self.path) if name.partition("-")[0] == prefix]

    def remove(self, prefix: str) -> None:
        with _using(self.path):
            storage.remove_files(self.path, self.names(prefix))

    def remove_all_but(self, pattern: str) -> None:
        """Keep only the files whose names match a regular expression."""
        with contextlib.suppress(OSError):  # Whatever is left goes later, with the folder.
            storage.remove_folder(self.file("work"))
            names = storage.names_in(self.path)
            storage.remove_files(self.path, [name for name in names if not re.fullmatch(pattern, name)])
        if self.local_scratch:
            self.local_scratch.remove_all()

    def remove_all(self) -> None:
        storage.remove_folder(self.path)
        if storage.split(self._home)[1].startswith("."):  # It is among the user's own folders.
            storage.remove_if_empty(self._home)
        if self.local_scratch:
            self.local_scratch.remove_all()

    def _owner(self) -> str:
        """The id of the run that made the folder, or of the last run that took it over.

        A takeover is recorded in a file, because an object store cannot rename a folder. The result is
        empty if that file is damaged or is still being written.
        """
        owner = self.path.rpartition(".")[2]
        while (new_owner := storage.read_whole(self.file(f"new_owner-{owner}"))) is not None:
            if not re.fullmatch(run_ids.RUN_ID_PATTERN, owner := new_owner.decode(errors="replace")):
                return ""
        return owner

    def release(self) -> None:
        """Mark the run as ended, so that --resume can take the folder over, even in this process."""
        with contextlib.suppress(OSError):
            run_ids.release(self._owner())

    def clear_dead_runs(self, can_resume: Callable[[bytes], bool] | None) -> ScratchFolder | None:
        """Take over an ended run whose fingerprint `can_resume` accepts, if there is one.

        Other outputs' dead runs get a day in which to be resumed; the rest are removed.
        """
        if self.local_scratch:
            self.local_scratch.clear_dead_runs(None)
        with _using(self._home):
            own, names = storage.split(self.path)[1], storage.names_in(self._home)
            if names or (not self.is_remote and os.path.isdir(self._home)):
                self._check_private()
        adopted = None
        for name in names:
            other = replace(self, path=storage.join(self._home, name), local_scratch=None)
            is_for_same_output = name.partition(".")[0] == own.partition(".")[0]
            with contextlib.suppress(OSError, ScratchError):  # Another run may get there first.
                owner = other._owner()
                is_dead = run_ids.is_dead(owner) if owner else other._age() > _RESUMABLE_SECONDS
                # We cannot tell whether a run on another machine has ended; --resume says that it has.
                has_ended = owner and (is_dead or run_ids.is_elsewhere(owner))
                accepts = can_resume if has_ended and is_for_same_output and not adopted else None
                fingerprint = other.get(FINGERPRINT) if is_dead or accepts else None
                if accepts and fingerprint and accepts(fingerprint):
                    storage.write_once(other.file(f"new_owner-{owner}"), run_ids.new_run_id().encode())
                    adopted = replace(other, local_scratch=self.local_scratch)
                elif is_dead and (is_for_same_output or not fingerprint or other._age() > _RESUMABLE_SECONDS):
                    storage.remove_folder(other.path)
        return adopted

    def _age(self) -> float:
        times = (entry.modified for entry in storage.files_below(self.path).values())
        return time.time() - max(times, default=0) / 1e9
