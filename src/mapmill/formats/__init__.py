"""Input and output formats. Pass one to Job by name, or as an object to change its settings."""

from __future__ import annotations

import importlib
from typing import Any

from mapmill.formats.base import InputFormat, OutputFormat
from mapmill.model.errors import UsageError, brief

# Each is imported when first used, since some need PyArrow.
_INPUTS = {
    "text": "text.TextInput",
    "keyvalue": "text.KeyValueInput",
    "sequencefile": "sequencefile.SequenceFileInput",
}
_OUTPUTS = {
    "text": "text.TextOutput",
    "keyvalue": "text.TextOutput",
    "sequencefile": "sequencefile.SequenceFileOutput",
}
INPUT_FORMATS, OUTPUT_FORMATS = tuple(_INPUTS), tuple(_OUTPUTS)


def __getattr__(name: str) -> Any:
    for entry in (*_INPUTS.values(), *_OUTPUTS.values()):
        module, _, kind = entry.partition(".")
        if kind == name:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _resolve(given: Any, base: type, names: dict[str, str], role: str) -> Any:
    if isinstance(given, base):
        return given
    if isinstance(given, type) and issubclass(given, base):
        return given()
    if given is not None and not (isinstance(given, str) and given in names):
        raise UsageError(f"unknown {role} format {brief(given)}: choose from {', '.join(names)}")
    return __getattr__(names[given or "text"].partition(".")[2])()


def input_format(given: Any) -> InputFormat:
    found: InputFormat = _resolve(given, InputFormat, _INPUTS, "input")
    return found


def output_format(given: Any) -> OutputFormat:
    found: OutputFormat = _resolve(given, OutputFormat, _OUTPUTS, "output")
    return found
