"""Settings from Hadoop's XML files and from -D."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mapmill import InputError, UsageError
from mapmill.model.errors import os_errors_as
from mapmill.model.hadoop_keys import current_name, with_both_names

_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_MOST_SUBSTITUTIONS = 20


def read_settings(files: Sequence[str], defines: Sequence[str]) -> dict[str, str]:
    """A later file overrides an earlier one, unless the property is final. -D overrides every file."""
    settings: dict[str, str] = {}
    final = set()
    for path in files:
        for name, value, is_final in _properties(path):
            if value is not None and name not in final:
                settings[name] = value
            if is_final:
                final.add(name)
    settings |= {current_name(name): value for name, value in assignments("-D", defines)}
    settings = with_both_names(settings)
    return {name: _expanded(name, settings) for name in settings}


def assignments(flag: str, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"{flag} takes KEY=VALUE, not {word!r}")
        yield name.strip(), value


def _properties(path: str) -> Iterator[tuple[str, str | None, bool]]:
    from xml.etree import ElementTree

    try:
        with os_errors_as(InputError, f"cannot read {path}"):
            root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not XML in UTF-8 or UTF-16: {error}") from None
    if root.tag != "configuration":
        raise InputError(f"{path} must hold a <configuration>, not <{root.tag}>")
    for number, element in enumerate(root, 1):
        if element.tag != "property":
            raise InputError(f"{path}: <{element.tag.rpartition('}')[2]}> is not supported, only <property>")
        name, value, final = (element.findtext(tag) or element.get(tag) for tag in ("name", "value", "final"))
        if not name:
            raise InputError(f"{path}: property number {number} has no <name>")
        yield current_name(name.strip()), value, (final or "").strip() == "true"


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
