"""Names that say which run made a folder, so that what a dead run left can be told and cleared."""

from __future__ import annotations

import os
import platform
import re
import zlib

import psutil

OWNER_PATTERN = r"[0-9a-f]{8}-\d+-[0-9a-f]{8}"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_made_here: set[str] = set()


def new_owner() -> str:
    owner = f"{_HOST}-{os.getpid()}-{os.urandom(4).hex()}"
    _made_here.add(owner)
    return owner


def is_dead(owner: str) -> bool:
    """A run on another machine cannot be seen from here, so it counts as alive."""
    if not re.fullmatch(OWNER_PATTERN, owner) or not owner.startswith(_HOST):
        return False
    pid = int(owner.split("-")[1])
    if pid == os.getpid():  # In a container, every run may have the same number.
        return owner not in _made_here
    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return not psutil.pid_exists(pid)


def is_elsewhere(owner: str) -> bool:
    return re.fullmatch(OWNER_PATTERN, owner) is not None and not owner.startswith(_HOST)


def release(owner: str) -> None:
    """From now on, this process counts it as dead."""
    _made_here.discard(owner)
