"""What a mapper or reducer can know about its job and its task."""

from __future__ import annotations

import operator
import re
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, TypeVar

from mapmill.model.counters import Counters
from mapmill.model.errors import UsageError
from mapmill.model.records import record

Loaded = TypeVar("Loaded")


class WorkerCache:
    """What the tasks in one process have loaded, by name. Each thing is loaded once, also among threads."""

    def __init__(self) -> None:
        self._loaded: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def get(self, name: Hashable, load: Callable[[], Any]) -> Any:
        with self._lock:
            if name not in self._loaded:
                self._loaded[name] = load()
            return self._loaded[name]


@record
class Listing:
    """How a job's input was listed, for a job that wants to list it again and see what has changed."""

    #: The INPUT arguments, as absolute paths or URLs. It is empty if one cannot be read again, as a pipe.
    arguments: Sequence[str] = ()
    #: The keywords of `run` that decide which files are read, and how.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: For each input file: its size, and a value that changes when the file does, or else None.
    sizes: Sequence[int] = ()
    versions: Sequence[int | str | None] = ()
    #: The versions of the archives among the inputs. A member has its archive's version.
    archive_versions: Sequence[int | str | None] = ()


@dataclass
class Context:
    """A stage's `self.context`: its settings, its place in the input, its counters and its side outputs."""

    conf: dict[str, str] = field(default_factory=dict)
    #: The file being read. None in a reducer, after a chain's first step, and with independent_records.
    input_file: PurePath | None = None
    #: With `input_file`: its entry in `input_names`, its absolute path or URL, and this piece's bytes of it.
    input_name: str | None = None
    input_path: str | None = None
    input_span: tuple[int, int] = (0, 0)
    #: A reducer's partition, or the number of a mapper's piece of input.
    partition: int = 0
    #: How many partitions the step has.
    reducers: int = 1
    #: Each input file's path below its input folder, with `/`, in input order.
    input_names: Sequence[str] = ()
    #: The same files' absolute paths or URLs, and the encoding that they are read in.
    input_paths: Sequence[str] = field(default=(), repr=False)
    encoding: str = "utf-8"
    listing: Listing = field(default=Listing(), repr=False)
    #: The output folder's absolute path, if it is a local one. It appears only when the job has succeeded.
    output_path: str | None = None
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    counters: Counters = field(default_factory=Counters, repr=False)
    #: Call it while waiting for something slow: it raises once the job has failed or was interrupted.
    check_cancelled: Callable[[], None] = field(default=lambda: None, repr=False)
    #: A local folder that the job's tasks on this machine share, and that is removed when the job ends.
    local_folder: Callable[[], Path] = field(default=Path.cwd, repr=False)
    side_output: Callable[[str, Any, Any], None] = field(default=print, repr=False)
    attachment: Callable[[str, bytes], None] = field(default=print, repr=False)
    worker_cache: WorkerCache = field(default_factory=WorkerCache, repr=False)

    def count(self, group: str, name: str, n: int = 1) -> None:
        """Add to result.counters[group][name]."""
        self.counters.add(str(group), str(name), operator.index(n))

    def cached(self, name: Hashable, load: Callable[[], Loaded]) -> Loaded:
        """What `load()` returns. Each worker calls it once, and keeps it under `name` until the job ends."""
        loaded: Loaded = self.worker_cache.get(name, load)
        return loaded

    def file(self, name: str) -> Path:
        """A file that Job(files=[...]) ships, by its base name."""
        try:
            return Path(self.files[PurePath(name).name])
        except KeyError:
            raise FileNotFoundError(f"{name} is not among Job(files={sorted(self.files)})") from None

    def write(self, name: str, key: Any, value: Any) -> None:
        """Write a pair to the side output `name`, whose files are called name-r-00000 and so on."""
        if name == "part" or not re.fullmatch("[A-Za-z0-9]+", name):
            raise UsageError(f"a side output's name is ASCII letters and digits, and not 'part': {name!r}")
        self.side_output(name, key, value)

    def attach(self, name: str, data: bytes) -> None:
        """Add bytes to the file _mapmill-`name` in the output folder. Readers of the folder skip it."""
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise UsageError(f"an attachment's name is ASCII letters, digits, '.', '-' and '_': {name!r}")
        self.attachment(f"_mapmill-{name}", bytes(data))
