"""Where a task's command runs: a folder that holds the job's files, and Hadoop's environment variables."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from mapmill import Context, InputError, UsageError
from mapmill.model.hadoop_keys import variable_name, with_both_names
from mapmill.storage import is_url

_ARCHIVE_SUFFIXES = ".zip", ".jar", ".tar", ".tgz", ".gz", ".bz2"
_LARGEST_COPY = 256 << 10
_JOB = "local_0001"


@dataclass(frozen=True)
class _Link:
    """A file, folder or archive that appears in each task's folder."""

    #: Its name in Job(files=).
    shipped_as: str
    is_archive: bool
    #: Whether a small file is copied rather than linked. A task cannot damage the original through a copy,
    #: and a copied script finds the other shipped files beside it.
    may_copy: bool


@dataclass
class TaskResources:
    """The files and environment variables that every task of a job gets, like Hadoop's distributed cache."""

    variables: dict[str, str] = field(default_factory=dict)
    #: If this is set, all tasks run in this folder. Otherwise each task gets a new one.
    shared_folder: str | None = None
    #: By their names in a task's folder.
    links: dict[str, _Link] = field(default_factory=dict)
    #: The paths to pass as Job(files=), by names that cannot clash.
    files: dict[str, str] = field(default_factory=dict)

    def ship(self, entry: str, is_archive: bool = False) -> str:
        """Add PATH or PATH#LINK, and return the name that it has in a task's folder."""
        path, _, link = (entry, "", "") if os.path.exists(entry) else entry.partition("#")
        path = os.path.expanduser(re.sub(r"^file:(//)?(/(?=[A-Za-z]:))?", "", path))
        if is_url(path):
            raise UsageError(f"only local files can be shipped, not {path}")
        if not os.path.exists(path):
            raise InputError(f"side file not found: {path}")
        link = link or os.path.basename(os.path.abspath(path))
        if PurePath(link).anchor or not PurePath(link).parts or ".." in PurePath(link).parts:
            raise UsageError(f"the link in {entry} must be a name inside the task's folder")
        if is_archive and PurePath(path).suffix.lower() not in _ARCHIVE_SUFFIXES:
            raise UsageError(f"{path} is not a .zip, .jar, .tar, .tgz, .tar.gz or .tar.bz2 archive")
        self._add(link, path, is_archive, may_copy=True)
        return link

    def ship_if_named(self, word: str) -> str:
        """If a word of a command names a local file, let tasks find that file. Return the word to use."""
        path = PurePath(word)
        if path.anchor or not os.path.isfile(word) or path.parts[0] in self.links or str(path) in self.links:
            return word
        if ".." in path.parts:
            return os.path.abspath(word)
        self._add(str(path), word, is_archive=False, may_copy=False)
        return word

    def watch(self, path: str) -> None:
        """Have --resume notice when this file changes, without putting it in the tasks' folders."""
        if (path := os.path.abspath(path)) not in self.files.values():
            self.files[f"{len(self.files)}-{PurePath(path).name}"] = path

    def _add(self, link: str, path: str, is_archive: bool, may_copy: bool) -> None:
        path = os.path.abspath(path)
        if link not in self.links:
            self.links[link] = _Link(f"{len(self.files)}-{PurePath(path).name}", is_archive, may_copy)
        if self.files.setdefault(self.links[link].shipped_as, path) != path:
            raise UsageError(f"two files would be called {link}: rename one with PATH#NAME")


class TaskDirectory:
    """The working folder and environment of one task. `close` removes the folder if it was made for it."""

    def __init__(
        self, resources: TaskResources, context: Context, is_map: bool, defaults: Mapping[str, str]
    ) -> None:
        """`defaults` are settings that apply unless the job has its own."""
        self.context, self._is_own = context, resources.shared_folder is None
        settings = {**with_both_names(defaults), **context.conf, **_task_settings(context, is_map)}
        #: The variables that the task has in addition to this process's environment.
        self.variables = _as_variables(settings) | resources.variables
        self.folder = Path(
            resources.shared_folder or tempfile.mkdtemp(prefix="task-", dir=context.local_folder())
        )
        for name, link in resources.links.items():
            source = context.file(link.shipped_as)
            if link.is_archive:
                source = _unpacked(source, link, context.local_folder())
            _place(source, self.folder / name, link.may_copy)

    @property
    def environment(self) -> dict[str, str]:
        # Without UTF-8 mode, a Python script on Windows would take its input for the system's code page.
        # Without a seed, each of its tasks would have a hash() and an order of sets of its own.
        return {"PYTHONUTF8": "1", "PYTHONHASHSEED": "0", **os.environ, **self.variables}

    def close(self) -> None:
        if self._is_own:
            shutil.rmtree(self.folder, ignore_errors=True)


def _as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    return {variable_name(key): value for key, value in with_both_names(settings).items()}


def as_uri(path: str) -> str:
    return path if is_url(path) else f"file:/{PurePath(path).as_posix().lstrip('/')}"


def _task_settings(context: Context, is_map: bool) -> dict[str, str]:
    task = f"{_JOB}_{'m' if is_map else 'r'}_{context.partition:06}"
    settings = {
        "job.id": f"job_{_JOB}",
        "task.id": f"task_{task}",
        "task.attempt.id": f"attempt_{task}_0",
        "task.ismap": str(is_map).lower(),
        "task.partition": str(context.partition),
    }
    if context.input_path:
        start, stop = context.input_span
        settings["map.input.file"] = as_uri(context.input_path)
        settings |= {"map.input.start": str(start), "map.input.length": str(stop - start)}
    return {f"mapreduce.{key}": value for key, value in settings.items()}


def _unpacked(archive: Path, link: _Link, shared: Path) -> Path:
    """The folder that holds an archive's contents. All tasks on a machine share it."""
    from mapmill.compat.archives import unpack

    folder = shared / f"archive-{link.shipped_as}"
    if not folder.exists():
        partial = tempfile.mkdtemp(prefix="partial-", dir=shared)
        unpack(archive, Path(partial))
        with contextlib.suppress(OSError):  # Another task has unpacked it meanwhile.
            os.rename(partial, folder)
    return folder


def _place(source: Path, target: Path, may_copy: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not may_copy or source.is_dir() or source.stat().st_size > _LARGEST_COPY:
        with contextlib.suppress(OSError):  # On Windows, most users may not make links.
            target.symlink_to(source, source.is_dir())
            return
    if source.is_dir():
        shutil.copytree(source, target)
    else:
        shutil.copy(source, target)
        target.chmod(target.stat().st_mode | 0o100)  # Hadoop and mrjob make every shipped file executable.
