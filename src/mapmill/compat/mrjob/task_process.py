"""Make this process look to an MRJob's hooks like a task's own, and put everything back afterwards.

The working folder, the environment and sys.path belong to the whole process. So this is done only in a
worker process, or in a calling process that has no other thread.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from types import ModuleType

from mapmill.compat.mrjob.util import save_current_environment, save_sys_path
from mapmill.compat.task_directory import TaskDirectory
from mapmill.storage import is_url
from mapmill.usercode.files import is_user_file


@contextlib.contextmanager
def entered(directory: TaskDirectory, py_files: Sequence[str]) -> Iterator[None]:
    """Let hooks open shipped files by name, import them, and read their settings from the environment."""
    variables = dict(directory.variables)
    # Unlike Hadoop, mrjob leaves a relative path relative.
    if (path := directory.context.input_file) and not is_url(str(path)):
        variables["mapreduce_map_input_file"] = variables["map_input_file"] = f"file://{path}"
    places = [str(directory.folder), *(str(directory.folder / name) for name in py_files)]
    places += filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    shipped = {PurePath(name).stem for name in os.listdir(directory.folder)}

    def is_shipped(name: str) -> bool:
        """Each task imports shipped modules itself, so that it sees no earlier task's globals."""
        if not shipped:
            return False
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if not isinstance(file, str):
            return name in shipped and name not in sys.builtin_module_names
        return file.startswith(places[0] + os.sep) or (
            name.partition(".")[0] in shipped and is_user_file(file)
        )

    with (
        save_current_environment(),
        save_sys_path(),
        modules_hidden(is_shipped),
        contextlib.chdir(directory.folder),
        _stdout_descriptor_to_stderr(),
    ):
        os.environ.update(variables)
        sys.path[:0] = places = list(map(os.path.abspath, places))
        try:
            yield
        finally:
            for place in places:
                sys.path_importer_cache.pop(place, None)


@contextlib.contextmanager
def modules_hidden(is_hidden: Callable[[str], bool]) -> Iterator[None]:
    """Have some modules imported afresh inside the block, and restore the earlier ones after it."""

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if is_hidden(name)}

    earlier = take_out()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(earlier)


@contextlib.contextmanager
def _stdout_descriptor_to_stderr() -> Iterator[None]:
    """What a hook's child process prints must not end up among the results."""
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # There may be no such streams, as under pythonw.exe.
            undo.callback(os.close, original := os.dup(1))
            os.dup2(2, 1)
            undo.callback(os.dup2, original, 1)
        yield
