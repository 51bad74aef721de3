"""How to run a job: the keywords of `run`, which are also the flags of every job command."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, TypedDict

from mapmill.model import hadoop_keys
from mapmill.model.errors import UsageError, brief
from mapmill.model.events import Event
from mapmill.model.records import record
from mapmill.model.step import MOST_REDUCERS, check_whole_number

PathLike = str | os.PathLike[str]
#: The encoding that stands for a guess at each file's own.
AUTO = "auto"


class RunKeywords(TypedDict, total=False):
    reducers: int | None
    workers: int | None
    memory: int | str | None
    split_size: int | str
    include: str | Sequence[str]
    exclude: str | Sequence[str]
    encoding: str
    errors: str
    skip_header: bool
    input_format: Any
    output_format: Any
    compress: str | None
    overwrite: bool
    keep_steps: PathLike | None
    max_bad_records: int
    task_timeout: float | None
    resume: bool
    scratch: PathLike | None
    cluster: Any
    vectorize: bool
    explain: bool
    profile: bool
    limit: int | None
    quiet: bool
    conf: Mapping[str, Any]
    listeners: Sequence[Callable[[Event], None]]


@record
class Options:
    """RunKeywords, checked and in their final form."""

    reducers: int | None = None
    workers: int | None = None
    memory: int | None = None
    split_size: int = 16 << 20
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    encoding: str = "utf-8"
    errors: str = "strict"
    skip_header: bool = False
    input_format: Any = None
    output_format: Any = None
    compress: str | None = None
    overwrite: bool = False
    keep_steps: str | None = None
    max_bad_records: int = 0
    task_timeout: float | None = None
    resume: bool = False
    scratch: str | None = None
    cluster: Any = None
    vectorize: bool = True
    explain: bool = False
    profile: bool = False
    limit: int | None = None
    quiet: bool = False
    conf: Mapping[str, str] = field(default_factory=dict)
    listeners: Sequence[Callable[[Event], None]] = ()
    # These two are not keywords: the INPUT arguments, and whether `encoding` was given and is not `auto`.
    inputs: Sequence[str] = ()
    encoding_is_named: bool = False

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> Options:
        known = list(RunKeywords.__annotations__)
        given = {name: value for name, value in keywords.items() if value is not None}
        for name in keywords.keys() - known:
            from difflib import get_close_matches

            close = get_close_matches(name, known, 1)
            raise UsageError(f"unknown option {name}" + "".join(f"; did you mean {c}?" for c in close))
        for name in given.keys() & {"memory", "split_size"}:
            given[name] = parse_size(name.replace("_", " "), given[name])
        for name in given.keys() & {"keep_steps", "scratch"}:
            given[name] = os.fspath(given[name])
        for name in given.keys() & {"include", "exclude"}:
            given[name] = _globs(name, given[name])
        given["encoding_is_named"] = given.get("encoding", AUTO) != AUTO
        conf = given["conf"] = as_conf(given.get("conf", {}))
        return cls(**hadoop_keys.as_options(conf, cls.split_size) | given)

    def __post_init__(self) -> None:
        if self.reducers is not None:
            check_whole_number("reducers", self.reducers, 0, MOST_REDUCERS)
        if self.workers is not None:
            check_whole_number("workers", self.workers, 1)
        if self.limit is not None:
            check_whole_number("limit", self.limit, 1)
        check_whole_number("max bad records", self.max_bad_records, 0)
        if self.task_timeout is not None and not self.task_timeout > 0:
            raise UsageError(f"the task timeout must be above 0 seconds, not {self.task_timeout}")
        if self.errors not in ("strict", "replace"):
            raise UsageError(f"errors must be strict or replace, not {brief(self.errors)}")
        try:
            "a".encode("utf-8" if self.encoding == AUTO else self.encoding)
        except (LookupError, UnicodeError):
            raise UsageError(f"unknown text encoding {brief(self.encoding)}") from None


def _globs(name: str, given: Any) -> tuple[str, ...]:
    globs = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    if not all(isinstance(glob, str | os.PathLike) and glob for glob in globs):
        raise UsageError(f"{name} takes a glob such as *.txt, or a list of them, not {brief(given)}")
    return tuple(sorted(map(os.fspath, globs)))


def as_conf(settings: Mapping[str, Any]) -> dict[str, str]:
    return hadoop_keys.with_both_names({str(name): str(value) for name, value in settings.items()})


def parse_size(name: str, size: int | str) -> int:
    """Bytes, from a number or from text such as 512M or 1.5GB. The units are powers of 1024."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?\s*", str(size).upper())
    amount = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if amount < 1:
        raise UsageError(f"{name} must be a size such as 64K, 512M or 2G, not {brief(size)}")
    return amount


def show_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.{0 if unit == 'B' or size >= 100 else 1}f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"
