"""mrjob.compat: look up a setting by its current or its old Hadoop name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from mapmill.model.hadoop_keys import OLD_NAMES, current_name, variable_name


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    # A task has each setting under both names.
    return os.environ.get(variable_name(variable), default)


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    names = name, current_name(name), OLD_NAMES.get(name, name)
    return next((jobconf[key] for key in names if key in jobconf), default)
