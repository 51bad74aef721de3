"""Read Hadoop's configuration files: those of -conf, and the site's own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mapmill.model.errors import InputError, os_errors_as
from mapmill.model.hadoop_keys import current_name

_XINCLUDE = "{http://www.w3.org/2001/XInclude}"


class Property(NamedTuple):
    name: str
    value: str | None
    is_final: bool


def properties_in(path: Path, including: tuple[Path, ...] = ()) -> Iterator[Property]:
    """Also those of the files that it includes. Raises InputError."""
    if path.resolve() in including:
        raise InputError(f"{path} includes itself")
    try:
        with os_errors_as(InputError, f"cannot read {path}"):
            root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not XML in UTF-8 or UTF-16: {error}") from None
    if root.tag != "configuration" and not including:
        raise InputError(f"{path} must hold a <configuration>, not <{root.tag}>")
    yield from _properties_below(root, path, (*including, path.resolve()))


def _properties_below(
    element: ElementTree.Element, path: Path, including: tuple[Path, ...]
) -> Iterator[Property]:
    if element.tag == "property":
        name, value, final = (element.findtext(tag) or element.get(tag) for tag in ("name", "value", "final"))
        yield Property(current_name((name or "").strip()), value, (final or "").strip() == "true")
        return
    if element.tag == f"{_XINCLUDE}include":
        other = path.parent / re.sub("^file:(//)?", "", element.get("href", ""))
        if other.exists() or element.find(f"{_XINCLUDE}fallback") is None:
            yield from properties_in(other, including)
            return
    elif element.tag not in ("configuration", "description", f"{_XINCLUDE}fallback"):
        raise InputError(f"{path}: <{element.tag.rpartition('}')[2]}> is not supported, only <property>")
    for child in element:
        yield from _properties_below(child, path, including)


def settings_of(properties: Iterable[Property]) -> dict[str, str]:
    """A later value wins, unless an earlier one is marked final."""
    settings: dict[str, str] = {}
    final = set()
    for name, value, is_final in properties:
        if value is not None and name not in final:
            settings[name] = value
        if is_final:
            final.add(name)
    return settings
