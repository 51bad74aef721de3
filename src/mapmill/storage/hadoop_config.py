"""Read the umask from Hadoop's configuration files.

hdfs-native reads them too, but it skips included files and ignores `final`, so it could miss a strict umask.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from mapmill.model.errors import InputError, UsageError
from mapmill.storage.hadoop_xml import properties_in, settings_of

UMASK = "fs.permissions.umask-mode"
_USERS = {"u": 0o100, "g": 0o010, "o": 0o001}
_RIGHTS = {"r": 4, "w": 2, "x": 1}


def site_umask() -> int:
    """In HDFS it is the client that applies the umask. The NameNode stores whatever mode it is sent."""
    try:
        return parse_umask(_site_settings().get(UMASK, "022"))
    except InputError:  # What cannot be read, such as a file included as an XML entity, may hide any umask.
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
    if "HADOOP_CONF_DIR" in os.environ:
        folder = Path(os.environ["HADOOP_CONF_DIR"])
    elif "HADOOP_HOME" in os.environ:
        folder = Path(os.environ["HADOOP_HOME"], "etc/hadoop")
    else:
        return {}
    files = filter(Path.exists, (folder / "core-site.xml", folder / "hdfs-site.xml"))
    return settings_of(each for file in files for each in properties_in(file))
