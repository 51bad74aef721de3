"""A record of finished work, from which --resume goes on after the driver was killed."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from mapmill.runtime.scratch import FINGERPRINT, ScratchFolder


class Journal:
    def __init__(self, scratch: ScratchFolder, fingerprint: Callable[[], bytes], resumed: bool) -> None:
        self._scratch, self._fingerprint, self._resumed = scratch, fingerprint, resumed
        self._started = resumed

    def save(self, subject: object, result: Any) -> None:
        """A subject is known by its repr. A task's names the very files that it read."""
        if not self._started:
            self._scratch.put(FINGERPRINT, self._fingerprint())
            self._started = True
        self._scratch.put(_name(subject), cloudpickle.dumps(result))

    def find(self, subject: object) -> Any:
        saved = self._scratch.get(_name(subject)) if self._resumed else None
        return saved and pickle.loads(saved)

    def forget_tasks(self) -> None:
        if self._started:
            self._scratch.remove("task")


def _name(subject: object) -> str:
    if isinstance(subject, str):
        return subject
    return f"task-{hashlib.sha256(ascii(subject).encode()).hexdigest()[:32]}"
