"""mrjob.compat: look up a setting by its current or its old Hadoop name."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Mapping
from typing import Any

from mapmill.model.hadoop_keys import OLD_NAMES, current_name, variable_name

#: For each source file, the variables that it asked for while it was being imported outside a task.
READ_AT_IMPORT: dict[str, set[str]] = {}


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    if "mapreduce_task_id" not in os.environ:
        _note_read_at_import(variable_name(variable))
    # A task has each setting under both names.
    return os.environ.get(variable_name(variable), default)


def _note_read_at_import(name: str) -> None:
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "<module>":
            READ_AT_IMPORT.setdefault(frame.f_code.co_filename, set()).add(name)
            return
        if frame.f_globals.get("__name__") == f"{__package__}.job":  # A method of a job asked, not its file.
            return


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    names = name, current_name(name), OLD_NAMES.get(name, name)
    return next((jobconf[key] for key in names if key in jobconf), default)
