"""mrjob.protocol: write pairs as lines of bytes, and read them back.

A protocol combines an encoding of single values with a layout of the line: key<TAB>value, or the value alone.
"""

from __future__ import annotations

import ast
import io
import json
import pickle
import pkgutil
from collections.abc import Callable
from json.encoder import encode_basestring_ascii
from typing import Any

from mapmill.columns import classes
from mapmill.columns.ops.unabridged import whole_text


def json_text(value: Any) -> str:
    """json.dumps, without its overhead for the two commonest kinds."""
    kind = type(value)
    return (
        encode_basestring_ascii(value) if kind is str else repr(value) if kind is int else json.dumps(value)
    )


class _Encoding:
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]


class _Json(_Encoding):
    @staticmethod
    def encode(value: Any) -> bytes:
        return json_text(value).encode()

    @staticmethod
    def decode(data: bytes) -> Any:
        return json.loads(data.decode())


class _Repr(_Encoding):
    @staticmethod
    def encode(value: Any) -> bytes:
        return whole_text(value, repr).encode()

    @staticmethod
    def decode(data: bytes) -> Any:
        return ast.literal_eval(data.decode())


class _PicklerByName(pickle.Pickler):
    """Writes the job's classes by name. A task has copies of them, which plain pickle would refuse."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and classes.TOKEN in vars(obj):
            return pkgutil.resolve_name, (f"{obj.__module__}:{obj.__qualname__}",)
        return NotImplemented


class _UnpicklerByName(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("pkgutil", "resolve_name"):
            return lambda whole: self.find_class(*whole.split(":"))
        return classes.current_by_name(f"{module}:{name}") or super().find_class(module, name)


class _Pickle(_Encoding):
    @staticmethod
    def encode(value: Any) -> bytes:
        _PicklerByName(file := io.BytesIO()).dump(value)
        return file.getvalue().decode("latin-1").encode("unicode_escape")

    @staticmethod
    def decode(data: bytes) -> Any:
        return _UnpicklerByName(io.BytesIO(data.decode("unicode_escape").encode("latin-1"))).load()


class _Bytes(_Encoding):
    encode = decode = staticmethod(lambda data: data)


class _Text(_Encoding):
    encode = staticmethod(str.encode)

    @staticmethod
    def decode(data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode("latin-1")


class _Keyed(_Encoding):
    def read(self, line: bytes) -> tuple[Any, Any]:
        key, tab, value = line.partition(b"\t")
        if not tab:
            raise ValueError(f"{type(self).__name__} needs a tab between key and value")
        return self.decode(key), self.decode(value)

    def write(self, key: Any, value: Any) -> bytes:
        return self.encode(key) + b"\t" + self.encode(value)


class _Plain(_Encoding):
    """Like _Keyed, but a key or value that is None is left out of the line."""

    def read(self, line: bytes) -> tuple[Any, Any]:
        text = self.decode(line)
        key, tab, value = text.partition("\t" if isinstance(text, str) else b"\t")
        return key, value if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        if key is None or value is None:
            return b"" if key is value else self.encode(value if key is None else key)
        return self.encode(key) + b"\t" + self.encode(value)


class _ValueOnly(_Encoding):
    def read(self, line: bytes) -> tuple[None, Any]:
        return None, self.decode(line)

    def write(self, key: Any, value: Any) -> bytes:
        return self.encode(value)


class JSONProtocol(_Json, _Keyed): ...


class JSONValueProtocol(_Json, _ValueOnly): ...


class ReprProtocol(_Repr, _Keyed): ...


class ReprValueProtocol(_Repr, _ValueOnly): ...


class PickleProtocol(_Pickle, _Keyed): ...


class PickleValueProtocol(_Pickle, _ValueOnly): ...


class BytesProtocol(_Bytes, _Plain): ...


class BytesValueProtocol(_Bytes, _ValueOnly): ...


class TextProtocol(_Text, _Plain): ...


class TextValueProtocol(_Text, _ValueOnly): ...


RawProtocol, RawValueProtocol = TextProtocol, TextValueProtocol
StandardJSONProtocol, StandardJSONValueProtocol = JSONProtocol, JSONValueProtocol
