"""mrjob.conf: read the configuration files of that name, and combine options from several places."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mapmill.compat.mrjob.util import expand_path
from mapmill.model.errors import InputError, UsageError, os_errors_as

_DICTS = "jobconf", "cmdenv"
_PATH_LISTS = "upload_files", "upload_dirs", "upload_archives", "py_files"


def combine_values(*values: Any) -> Any:
    """The last value that is not None."""
    return next((value for value in reversed(values) if value is not None), None)


def combine_lists(*seqs: Any) -> list[Any]:
    """Join lists. None is skipped, and any other single value counts as a list of one."""
    lists = (seq if isinstance(seq, list | tuple | set) else [seq] for seq in seqs if seq is not None)
    return [item for seq in lists for item in seq]


def combine_dicts(*dicts: Mapping[Any, Any] | None) -> dict[Any, Any]:
    return {key: value for each in dicts if each for key, value in each.items()}


def combine_local_envs(*envs: Mapping[str, Any] | None) -> dict[str, str]:
    """Like `combine_dicts`, but a later value of a variable such as PATH goes in front of the earlier one."""
    combined: dict[str, str] = {}
    for env in filter(None, envs):
        for name, value in env.items():
            earlier = combined.get(name) if name.endswith("PATH") else None
            combined[name] = f"{value}{os.pathsep}{earlier}" if earlier else str(value)
    return combined


def runner_options(runner: str, paths: Sequence[str] | None) -> dict[str, Any]:
    """What the files set for a runner. If `paths` is None, the file is looked for where mrjob looks."""
    if paths is None:
        places = os.environ.get("MRJOB_CONF", ""), "~/.mrjob.conf", "/etc/mrjob.conf"
        paths = [path for path in map(expand_path, places) if os.path.exists(path)][:1]
    seen: set[Path] = set()
    sections = [section for path in paths for section in _sections(Path(expand_path(path)), runner, seen)]

    def each(name: str) -> list[Any]:
        return [section.get(name) for section in sections]

    return {
        "jobconf": combine_dicts(*each("jobconf")),
        "cmdenv": combine_local_envs(*each("cmdenv")),
        **{name: list(map(expand_path, combine_lists(*each(name)))) for name in _PATH_LISTS},
        **{name: combine_values(*each(name)) for name in ("num_cores", "local_tmp_dir")},
    }


def _sections(path: Path, runner: str, seen: set[Path]) -> Iterator[dict[str, Any]]:
    """The runner's section of each file that this file includes, and then its own."""
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    content = _mapping(_load(path), "the file", path)
    for included in combine_lists(content.get("include")):
        yield from _sections(path.resolve().parent / expand_path(included), runner, seen)
    section = _mapping(_mapping(content.get("runners"), "runners", path).get(runner), runner, path)
    for name in _DICTS:
        _mapping(section.get(name), name, path)
    if section.get("setup") and runner == "local":  # mrjob's inline runner ignores it too.
        raise UsageError(f"{path}: setup commands are not supported. Run them first, or use --no-conf")
    yield section


def _load(path: Path) -> Any:
    import yaml  # YAML includes JSON, mrjob's other format.

    try:
        with os_errors_as(InputError, f"cannot read {path}"):
            return yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _mapping(value: Any, what: str, path: Path) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise InputError(f"{path}: {what} must hold entries of the form `name: value`")
    return value or {}
