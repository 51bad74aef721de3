"""Settings from Hadoop's XML files and from -D."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mapmill import InputError, UsageError
from mapmill.model.hadoop_keys import current_name, with_both_names

_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_MOST_SUBSTITUTIONS = 20


def read_settings(files: Sequence[str], defines: Sequence[str]) -> dict[str, str]:
    """A later file overrides an earlier one, unless the property is final. -D overrides every file."""
    settings = _from_files(files) if files else {}
    settings |= {current_name(name): value for name, value in assignments("-D", defines)}
    settings = with_both_names(settings)
    return {name: _expanded(name, settings) for name in settings}


def assignments(flag: str, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"{flag} takes KEY=VALUE, not {word!r}")
        yield name.strip(), value


def _from_files(paths: Sequence[str]) -> dict[str, str]:
    from mapmill.storage.hadoop_xml import properties_in, settings_of

    properties = []
    for path in paths:
        for number, each in enumerate(properties_in(Path(path)), 1):
            if not each.name:
                raise InputError(f"{path}: property number {number} has no <name>")
            properties.append(each)
    return settings_of(properties)


def _expanded(name: str, settings: Mapping[str, str]) -> str:
    """Fill in each ${variable} of a setting. As in Hadoop, this stops at the first unknown variable."""
    value = settings[name]
    for _ in range(_MOST_SUBSTITUTIONS):
        match = _VARIABLE.search(value)
        found = _variable(match[1], settings) if match and match[1] != name else None
        if not match or found is None:
            return value
        value = value[: match.start()] + found + value[match.end() :]
    raise UsageError(f"{name} still holds a ${{variable}} after {_MOST_SUBSTITUTIONS} substitutions")


def _variable(name: str, settings: Mapping[str, str]) -> str | None:
    if match := re.fullmatch(r"env\.(.+?)(?:(:?)-(.*))?", name):
        value = os.environ.get(match[1])
        return match[3] if value is None or (match[2] and not value) else value
    java_properties = {"user.name": getpass.getuser, "user.home": Path.home, "user.dir": Path.cwd}
    return str(java_properties[name]()) if name in java_properties else settings.get(name)
