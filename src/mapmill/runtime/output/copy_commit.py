"""An output folder on a store that cannot rename folders, such as an object store.

Invariant: only the driver writes in the output, and only while it holds the lock. It has the store
copy any old files aside, removes _SUCCESS and then the rest, copies the new ones in, and writes _SUCCESS
last. So the folder never holds two runs' files, an attempt that ends late cannot reach it, and a swap
that was cut short can be undone.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from mapmill import storage
from mapmill.model.errors import OutputError, UsageError
from mapmill.runtime.output.folder import Folder, writing
from mapmill.runtime.output.job_files import SUCCESS, has_job_name
from mapmill.runtime.output.staging import StagedFile
from mapmill.runtime.scratch.run_ids import is_dead
from mapmill.storage.listing import InputFile
from mapmill.storage.remote_calls import in_parallel

_LOCK_PATIENCE_SECONDS = 30


class CopiedFolder(Folder):
    def __init__(self, label: str, overwrite: bool) -> None:
        if storage.is_web(label):
            raise UsageError(f"a web address can only be an input: {storage.without_secrets(label)}")
        super().__init__(label, overwrite)
        self._lock = f"{self._stem}.lock"
        self._sources: dict[str, str] = {}
        self._has_set_aside = False

    def _repair(self) -> None:
        self._wait_for(self._lock)
        super()._repair()

    def _wait_for(self, lock: str) -> None:
        """Until it is free or ours. If its holder died, what that run had half published goes with it."""
        deadline, path = time.monotonic() + _LOCK_PATIENCE_SECONDS, storage.join(self._parent, lock)
        while (holder := self._holder(lock)) is not None and holder != self._owner:
            if is_dead(holder):
                with self._locked(f"{self._lock}-{holder}"):  # Two that repaired at once would lose files.
                    if self._holder(lock) == holder:
                        self._unlock(lock)
            elif time.monotonic() > deadline:
                raise OutputError(f"another run is publishing {self.label}. If none is, remove {path}")
            else:
                time.sleep(0.2)

    def _holder(self, lock: str) -> str | None:
        holder = storage.read_whole(storage.join(self._parent, lock))
        return None if holder is None else holder.decode()

    def _remove_unfinished(self) -> None:
        """A marker is there from when a run starts to change the folder."""
        for path, owner, state in list(self._leftovers()):
            if state == "publishing":
                if SUCCESS not in (names := list(storage.files_below(self.path))):
                    storage.remove_files(self.path, list(filter(has_job_name, names)))
                    storage.remove_if_empty(self.path)
                    aside = storage.join(self._parent, f"{self._stem}.{owner}.old")
                    if storage.exists(aside):
                        _copy_folder(aside, self.path, list(storage.files_below(aside)))
                storage.remove_files(self._parent, [storage.split(path)[1]])

    @contextlib.contextmanager
    def _locked(self, lock: str) -> Iterator[None]:
        while True:
            self._wait_for(lock)  # First, because some stores ignore the condition on the write.
            with contextlib.suppress(FileExistsError):
                storage.write_once(storage.join(self._parent, lock), self._owner.encode())
                break
            if self._holder(lock) == self._owner:  # The store's answer was lost, and the request sent again.
                break
        try:
            yield
        finally:
            self._unlock(lock)

    def _unlock(self, lock: str) -> None:
        if lock == self._lock:
            self._remove_unfinished()
        storage.remove_files(self._parent, [lock])

    def begin(self, inputs: Sequence[InputFile], side_files: Iterable[str]) -> None:
        super().begin(inputs, side_files)
        with writing(self.label):  # Shows now, not after the work, whether the store takes files.
            storage.open_file(self._staged(SUCCESS), "wb").close()

    def _write(self, name: str, write_content: Callable[[BinaryIO], Any]) -> None:
        super()._write(name, write_content)
        self.accept(name, storage.join(self._new, name))

    def accept(self, name: str, staged: StagedFile) -> None:
        assert isinstance(staged, str)
        self._sources[name] = staged

    def commit(self) -> None:
        with writing(self.label), self._locked(self._lock):
            old = self._check_existing()
            self._has_set_aside = bool(old)
            _copy_folder(self.path, self._beside("old"), old)
            storage.open_file(self._beside("publishing"), "wb").close()
            self._remove_old([name for name in old if name == SUCCESS])
            self._remove_old([name for name in old if name != SUCCESS])
            self._publish()

    def _publish(self) -> None:
        _copy_in(self.path, self._sources | {SUCCESS: self._staged(SUCCESS)})

    def _remove_old(self, names: list[str]) -> None:
        storage.remove_files(self.path, names)
        # S3 can refuse some of a batch silently.
        if names and (left := storage.files_below(self.path).keys() & names):
            raise OutputError(f"cannot write {self.label}: the store did not remove the old {min(left)}")

    def abort(self) -> None:
        super().abort()
        with contextlib.suppress(OSError):
            # While the marker is there, the next run needs the old files.
            if self._has_set_aside and not storage.exists(self._beside("publishing")):
                storage.remove_folder(self._beside("old"))


def _copy_folder(source: str, target: str, names: Sequence[str]) -> None:
    _copy_in(target, {name: storage.join(source, name) for name in names})


def _copy_in(folder: str, sources: dict[str, str]) -> None:
    """Each file under its name, and _SUCCESS last."""

    def copy(name: str) -> None:
        storage.remote_store_for(folder).copy(sources[name], storage.join(folder, name))

    in_parallel(copy, [name for name in sources if name != SUCCESS])
    if SUCCESS in sources:
        copy(SUCCESS)
