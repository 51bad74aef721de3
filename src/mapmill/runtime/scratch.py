"""A run's private folder for sorted runs and finished tasks. It is made only when first needed."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import os
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mapmill.formats import storage
from mapmill.model.errors import OutputError
from mapmill.runtime.owners import is_dead, new_owner

FINGERPRINT = "fingerprint"
_RESUMABLE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class ScratchFolder:
    """Its name is a digest of the run's output, then the run's owner."""

    path: str

    @classmethod
    def choose(cls, base: str | None, output: str) -> ScratchFolder:
        user = getpass.getuser() if sys.platform == "win32" else os.getuid()
        digest = hashlib.sha256(os.fsencode(output)).hexdigest()[:16]
        return cls(
            os.path.abspath(Path(base or tempfile.gettempdir(), f"mapmill-{user}", f"{digest}.{new_owner()}"))
        )

    def _check_private(self) -> None:
        """Runs are pickles, so nobody else may read or plant them."""
        home = Path(self.path).parent
        status = home.lstat()
        if sys.platform != "win32" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
            raise OutputError(f"the scratch folder {home} is not private to you: remove it, or use --scratch")

    def create(self, prefix: str) -> tuple[str, BinaryIO]:
        if not os.path.isdir(self.path):
            Path(self.path).parent.mkdir(0o700, parents=True, exist_ok=True)
            self._check_private()
            Path(self.path).mkdir(0o700, exist_ok=True)
        name = f"{prefix}-{os.urandom(8).hex()}"
        return name, storage.open_file(self.file(name), "xb")

    def file(self, name: str) -> str:
        return storage.join(self.path, name)

    def read(self, name: str, offset: int, size: int) -> bytes:
        return storage.read_range(self.file(name), offset, size)

    def put(self, name: str, data: bytes) -> None:
        """Write a small file, whole or not at all."""
        partial, file = self.create("partial")
        with file:
            file.write(data)
        os.replace(self.file(partial), self.file(name))

    def get(self, name: str) -> bytes | None:
        try:
            return Path(self.file(name)).read_bytes()
        except FileNotFoundError:
            return None

    def remove(self, prefix: str) -> None:
        for path in Path(self.path).glob(f"{prefix}-*"):
            path.unlink()

    def remove_all(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def clear_dead_runs(self, resume: bytes | None) -> bool:
        """Take over a dead run with the fingerprint `resume`, and say whether there was one.

        Other outputs' dead runs get a day in which to be resumed; the rest are removed.
        """
        own = Path(self.path)
        if not own.parent.is_dir():
            return False
        self._check_private()
        adopted = False
        for folder in own.parent.iterdir():
            if not is_dead(folder.suffix[1:]):
                continue
            dead = ScratchFolder(str(folder))
            with contextlib.suppress(OSError):  # Another run may get there first.
                fingerprint = dead.get(FINGERPRINT)
                if folder.stem == own.stem and resume and fingerprint == resume and not own.exists():
                    folder.rename(own)
                    adopted = True
                elif folder.stem == own.stem or not fingerprint or _age(folder) > _RESUMABLE_SECONDS:
                    dead.remove_all()
        return adopted


def _age(folder: Path) -> float:
    return time.time() - folder.stat().st_mtime
