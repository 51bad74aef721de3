"""Input and output formats. Pass one to Job by name, or as an object to change its settings."""

from __future__ import annotations

import dataclasses
import importlib
import os
import re
from typing import Any

from mapmill.formats.base import InputFormat, OutputFormat
from mapmill.model.errors import UsageError, brief

# Arrow's own allocator holds on to some 25 MiB in each process, which --memory has no room for.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

# The formats by name. Each is imported only when it is first used, because some need PyArrow.
_INPUTS = {
    "text": "text.plain.TextInput",
    "keyvalue": "text.plain.KeyValueInput",
    "wholefile": "text.wholefile.WholeFileInput",
    "csv": "csv.input.CsvInput",
    "jsonl": "json.jsonl.JsonLinesInput",
    "parquet": "parquet.input.ParquetInput",
    "sequencefile": "sequencefile.input.SequenceFileInput",
}
_OUTPUTS = {
    "text": "text.plain.TextOutput",
    "keyvalue": "text.plain.TextOutput",
    "csv": "csv.output.CsvOutput",
    "jsonl": "json.jsonl.JsonLinesOutput",
    "parquet": "parquet.output.ParquetOutput",
    "sequencefile": "sequencefile.output.SequenceFileOutput",
}


def __getattr__(name: str) -> Any:
    for entry in (*_INPUTS.values(), *_OUTPUTS.values()):
        module, _, kind = entry.rpartition(".")
        if kind == name:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _resolve(given: Any, base: type, names: dict[str, str], role: str) -> Any:
    if isinstance(given, base):
        return given
    if isinstance(given, type) and issubclass(given, base):
        return given()
    name, *settings = re.split(r":(?=\w+=)", "text" if given is None else str(given))
    if name not in names:
        raise UsageError(f"unknown {role} format {brief(given)}: choose from {', '.join(names)}")
    kind = __getattr__(names[name].rpartition(".")[2])
    return kind(**dict(_setting(kind, *setting.split("=", 1)) for setting in settings))


def _setting(kind: Any, name: str, text: str) -> tuple[str, Any]:
    """Parse one `:name=text` setting of a format that is given as text, as in `csv:delimiter=;`."""
    types = {
        field.name: str(field.type).removesuffix(" | None")
        for field in dataclasses.fields(kind)
        if field.type != "Any" and not field.name.startswith("_")
    }
    if name not in types:
        raise UsageError(f"{kind.__name__} has no setting {name}; it has {', '.join(types) or 'none'}")
    if types[name] == "bool" and text.lower() in ("true", "false"):
        return name, text.lower() == "true"
    if types[name] == "int" and text.isdecimal():
        return name, int(text)
    if types[name] in ("bool", "int"):
        raise UsageError(
            f"{name} takes {'a number' if types[name] == 'int' else 'true or false'}, not {text!r}"
        )
    return name, text.split(",") if types[name].startswith("Sequence") else text.replace("\\t", "\t")


def input_format(given: Any) -> InputFormat:
    found: InputFormat = _resolve(given, InputFormat, _INPUTS, "input")
    return found


def output_format(given: Any) -> OutputFormat:
    found: OutputFormat = _resolve(given, OutputFormat, _OUTPUTS, "output")
    return found
