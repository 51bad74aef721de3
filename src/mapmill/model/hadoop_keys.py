"""Hadoop's configuration keys: their current and old names, and the options that they stand for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from mapmill.model.errors import UsageError

REDUCES = "mapreduce.job.reduces"
JOB_NAME = "mapreduce.job.name"
TIMEOUT = "mapreduce.task.timeout"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options"
PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options"
KEY_FIELD_SEPARATOR = "mapreduce.map.output.key.field.separator"
LINES_PER_MAP = "mapreduce.input.lineinputformat.linespermap"
GROUP_COMPARATOR = "mapreduce.job.output.group.comparator.class"
MAP_SPECULATIVE = "mapreduce.map.speculative"
REDUCE_SPECULATIVE = "mapreduce.reduce.speculative"
_SMALLEST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
_LARGEST_SPLIT = "mapreduce.input.fileinputformat.split.maxsize"
INPUT_SEPARATOR = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
_LONGEST_LINE = "mapreduce.input.linerecordreader.line.maxlength"
OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
_CODEC, COMPRESSION_TYPE = f"{COMPRESS}.codec", f"{COMPRESS}.type"

OLD_NAMES = {
    REDUCES: "mapred.reduce.tasks",
    JOB_NAME: "mapred.job.name",
    TIMEOUT: "mapred.task.timeout",
    COMPARATOR: "mapred.output.key.comparator.class",
    COMPARATOR_OPTIONS: "mapred.text.key.comparator.options",
    PARTITIONER_OPTIONS: "mapred.text.key.partitioner.options",
    KEY_FIELD_SEPARATOR: "map.output.key.field.separator",
    LINES_PER_MAP: "mapred.line.input.format.linespermap",
    GROUP_COMPARATOR: "mapred.output.value.groupfn.class",
    MAP_SPECULATIVE: "mapred.map.tasks.speculative.execution",
    REDUCE_SPECULATIVE: "mapred.reduce.tasks.speculative.execution",
    _SMALLEST_SPLIT: "mapred.min.split.size",
    _LARGEST_SPLIT: "mapred.max.split.size",
    INPUT_SEPARATOR: "key.value.separator.in.input.line",
    _LONGEST_LINE: "mapred.linerecordreader.maxlength",
    OUTPUT_SEPARATOR: "mapred.textoutputformat.separator",
    COMPRESS: "mapred.output.compress",
    _CODEC: "mapred.output.compression.codec",
    COMPRESSION_TYPE: "mapred.output.compression.type",
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.job.maps": "mapred.map.tasks",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.map.input.length": "map.input.length",
    "mapreduce.map.input.start": "map.input.start",
    "mapreduce.map.maxattempts": "mapred.map.max.attempts",
    "mapreduce.reduce.maxattempts": "mapred.reduce.max.attempts",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.io.sort.mb": "io.sort.mb",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
}
_NEW_NAMES = {old: new for new, old in OLD_NAMES.items()}
_CODECS = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gz",
    "BZip2Codec": "bz2",
    "ZStandardCodec": "zst",
}
# These change what a record is, so ignoring them would give a different answer from Hadoop's.
_UNSUPPORTED = ("textinputformat.record.delimiter", _LONGEST_LINE)


def current_name(key: str) -> str:
    return _NEW_NAMES.get(key, key)


def variable_name(key: str) -> str:
    """The environment variable in which a task finds a setting."""
    return re.sub("[^A-Za-z0-9]", "_", key)


def with_both_names(conf: Mapping[str, str]) -> dict[str, str]:
    """Each setting under its current name and its old one. Where both are given, the later wins."""
    current = {current_name(key): value for key, value in conf.items()}
    return current | {OLD_NAMES[key]: value for key, value in current.items() if key in OLD_NAMES}


def whole_number(conf: Mapping[str, str], key: str, default: int, least: int = 0) -> int:
    text = conf.get(key, str(default)).strip()
    if not text.isdecimal() or int(text) < least:
        raise UsageError(f"{key} must be a whole number, {least} or more, not {text!r}")
    return int(text)


def boolean(conf: Mapping[str, str], key: str, default: bool) -> bool:
    text = conf.get(key, str(default)).strip().lower()
    if text not in ("true", "false"):
        raise UsageError(f"{key} must be true or false, not {conf[key]!r}")
    return text == "true"


def java_class(name: str, known: Mapping[str, Any], what: str) -> Any:
    """What stands in for one of Hadoop's classes, which may be named with or without its package."""
    package, _, short = name.strip().rpartition(".")
    if short not in known or (package and not package.startswith("org.apache.hadoop.")):
        raise UsageError(f"{what} {name} is not supported: choose from {', '.join(known)}")
    return known[short]


def as_options(conf: Mapping[str, str], default_split_size: int) -> dict[str, Any]:
    """The keywords of `run` that these settings stand for."""
    if unsupported := [key for key in _UNSUPPORTED if key in conf]:
        raise UsageError(f"{unsupported[0]} is not supported: a record is always one whole line")
    options: dict[str, Any] = {}
    if REDUCES in conf:
        options["reducers"] = whole_number(conf, REDUCES, 1)
    if _SMALLEST_SPLIT in conf or _LARGEST_SPLIT in conf:
        largest = whole_number(conf, _LARGEST_SPLIT, default_split_size, 1)
        options["split_size"] = max(whole_number(conf, _SMALLEST_SPLIT, 0), largest)
    if milliseconds := whole_number(conf, TIMEOUT, 0):
        options["task_timeout"] = milliseconds / 1000
    if boolean(conf, COMPRESS, False):
        options["compress"] = java_class(conf.get(_CODEC, "DefaultCodec"), _CODECS, "the codec")
    return options
