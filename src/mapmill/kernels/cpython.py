"""The part of CPython's C API that kernels may call, to read Python objects without running Python code.

An object is its address, as `id` gives it. Every function here is public and documented under its C name,
and the only field that is read directly is an object's type, which is part of the stable ABI.

When a call fails, machine code gets 0 and must return at once, and the exception is raised as it does. An
uncompiled kernel gets the exception from the call itself. So a kernel keeps its progress in an array, and
each reference that it owns in a Python list. Then it makes no difference where the exception appears.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from mapmill.kernels.intrinsics import compiled_as
from mapmill.kernels.ir import Float, Function, Int, Pointer
from mapmill.kernels.kernel import I64, U8, Kernel, helper

_TYPE_OFFSET = object.__basicsize__ - 8  # The type is the last field of every object's header.
_addresses: dict[str, int] = {}


class PythonKernel(Kernel):
    """A kernel that keeps the GIL, so that it may call the functions of this module."""

    prototype = staticmethod(ctypes.PYFUNCTYPE)

    def __init__(self, function: Callable[..., int]) -> None:
        super().__init__(helper(function))

    def work_of(self, arguments: tuple[Any, ...]) -> int:
        """The last argument tells how many objects to expect. Each takes as long as 20 array elements."""
        return 20 * int(arguments[-1])

    def symbols(self) -> dict[str, int]:
        return _addresses


def _function(name: str, arity: int, result: Any = ctypes.c_int64, otherwise: Any = ()) -> Any:
    """The result of a function that returns a C `int` or nothing must not be used.

    `otherwise` is an exception that the kernel clears, so that uncompiled it must not be raised.
    """
    found = ctypes.memmove if name == "memmove" else ctypes.pythonapi[name]
    symbol = f"mapmill_{name}"
    _addresses[symbol] = ctypes.cast(found, ctypes.c_void_p).value or 0
    direct = ctypes.PYFUNCTYPE(result, *[ctypes.c_int64] * arity)(_addresses[symbol])

    def call(*arguments: int) -> Any:
        try:
            return direct(*arguments)
        except otherwise:
            return 0

    def emit(code: Function, *arguments: Any) -> Any:
        return code.call(symbol, [Float if result is ctypes.c_double else Int], *arguments)

    return compiled_as(emit)(call)


PyBytes_AsString = _function("PyBytes_AsString", 1)
PyBytes_Size = _function("PyBytes_Size", 1)
PyDict_Next = _function("PyDict_Next", 4)
PyDict_Size = _function("PyDict_Size", 1)
PyErr_Clear = _function("PyErr_Clear", 0)
PyErr_Occurred = _function("PyErr_Occurred", 0)
PyFloat_AsDouble = _function("PyFloat_AsDouble", 1, ctypes.c_double)
PyIter_Next = _function("PyIter_Next", 1)
PyList_Append = _function("PyList_Append", 2)
PyList_GetItem = _function("PyList_GetItem", 2)
PyList_SetItem = _function("PyList_SetItem", 3)
PyList_SetSlice = _function("PyList_SetSlice", 4)
PyList_Size = _function("PyList_Size", 1)
PyLong_AsLongLongAndOverflow = _function("PyLong_AsLongLongAndOverflow", 2)
PyObject_CallOneArg = _function("PyObject_CallOneArg", 2)
PyObject_GetItem = _function("PyObject_GetItem", 2)
PyObject_Vectorcall = _function("PyObject_Vectorcall", 4)
PyTuple_GetItem = _function("PyTuple_GetItem", 2)
PyTuple_Size = _function("PyTuple_Size", 1)
PyUnicode_AsUTF8AndSize = _function("PyUnicode_AsUTF8AndSize", 2, otherwise=UnicodeEncodeError)
Py_DecRef = _function("Py_DecRef", 1)
memmove = _function("memmove", 3)


def _emit_word(code: Function, address: Any) -> Any:
    return code.load(code.value(Pointer, f"inttoptr i64 {address} to ptr"), "i64")


@compiled_as(_emit_word)
def _word_at(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


@helper
def type_of(item: int) -> int:
    return _word_at(item + _TYPE_OFFSET)


def _emit_address(code: Function, array: Any) -> Any:
    return code.value(Int, f"ptrtoint ptr {array.data} to i64")


@compiled_as(_emit_address)
def address_of(array: I64 | U8) -> int:
    """Where an array starts, for a C function to write to. The array is writable and not empty."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
