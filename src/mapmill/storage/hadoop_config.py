"""Read the umask from Hadoop's configuration files.

hdfs-native reads them too, but it skips included files and ignores `final`, so it could miss a strict umask.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from mapmill.model.errors import UsageError

UMASK = "fs.permissions.umask-mode"
_USERS = {"u": 0o100, "g": 0o010, "o": 0o001}
_RIGHTS = {"r": 4, "w": 2, "x": 1}


def site_umask() -> int:
    """In HDFS it is the client that applies the umask. The NameNode stores whatever mode it is sent."""
    try:
        return parse_umask(_site_settings().get(UMASK, "022"))
    except ElementTree.ParseError:  # A file that includes another as an XML entity may hide any umask.
        return 0o077


def parse_umask(text: str) -> int:
    """Hadoop takes the bits to remove in octal, as in 027, or the rights to keep, as in u=rwx,g=rx,o=."""
    if re.fullmatch(r"\s*\+?0*[0-7]{3}\s*", text):
        return int(text, 8)
    if not re.fullmatch(r"\s*([ugoa]*[-+=][rwx]*[,\s]*)+", text):
        raise UsageError(f"{UMASK} must be like 027 or u=rwx,g=rx,o=, not {text!r}")
    kept = 0
    for users, operator, rights in re.findall(r"([ugoa]*)([-+=])([rwx]*)", text):
        chosen = sum(bit for user, bit in _USERS.items() if user in users or "a" in users or not users)
        granted = 0 if operator == "-" else sum(_RIGHTS[right] for right in set(rights))
        # Unlike chmod, Hadoop uses only the last clause for each class of user.
        kept = kept & ~(chosen * 7) | chosen * granted
    return 0o777 & ~kept


def _site_settings() -> dict[str, str]:
    """A later value wins, unless an earlier one is marked final."""
    if "HADOOP_CONF_DIR" in os.environ:
        folder = Path(os.environ["HADOOP_CONF_DIR"])
    elif "HADOOP_HOME" in os.environ:
        folder = Path(os.environ["HADOOP_HOME"], "etc/hadoop")
    else:
        return {}
    settings: dict[str, str] = {}
    final: dict[str, str] = {}
    for file in "core-site.xml", "hdfs-site.xml":
        for fields in _properties(folder / file):
            if fields.get("name") and fields.get("value"):
                settings[fields["name"]] = fields["value"]
                if fields.get("final") == "true":
                    final.setdefault(fields["name"], fields["value"])
    return settings | final


def _properties(path: Path) -> Iterator[dict[str, str]]:
    """The fields of each <property>, also in the files that this one includes."""
    if not path.exists():
        return
    for element in ElementTree.parse(path).iter():
        if element.tag == "{http://www.w3.org/2001/XInclude}include":
            yield from _properties(path.parent / re.sub("^file:(//)?", "", element.get("href", "")))
        elif element.tag == "property":
            yield element.attrib | {field.tag: (field.text or "").strip() for field in element}
