"""Run a kernel: as ordinary Python on little data, as machine code on more.

A kernel takes contiguous arrays and integers, allocates nothing, raises nothing and returns an integer.
`translate` says what it may contain. Compiled kernels release the GIL.

Uncompiled, arrays arrive as memoryviews, so elements are Python integers and never wrap.
MAPMILL_KERNELS=python, compiled or checked (compiled with bounds checks) forces one way, for tests.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

U8 = NDArray[np.uint8]
I64 = NDArray[np.int64]
F64 = NDArray[np.float64]
DTYPES = {"U8": np.dtype(np.uint8), "I64": np.dtype(np.int64), "F64": np.dtype(np.float64)}

#: How many elements a process interprets before loading LLVM is the cheaper choice.
WORTH_LINKING = 60_000

# In NumPy's C API, an array's first field points to its data. `array.ctypes.data` takes ten times as long to
# read it, with the GIL held.
_DATA_FIELD, _pointer_at = object.__basicsize__, ctypes.c_void_p.from_address

Function = TypeVar("Function", bound=Callable[..., Any])

mode = os.environ.get("MAPMILL_KERNELS", "auto")
#: What kernels may call, each with its attributes for LLVM.
helpers: dict[Callable[..., Any], str] = {}
_interpreted = 0
_cannot_compile = False


class CompilerError(Exception):
    """Kernels cannot become machine code here. The message is one line, and says what to do."""


def address_of_data(array: NDArray[Any]) -> int:
    return _pointer_at(id(array) + _DATA_FIELD).value or 0


class Kernel:
    prototype: Callable[..., Callable[[int], Callable[..., int]]] = staticmethod(ctypes.CFUNCTYPE)

    def __init__(self, function: Callable[..., int]) -> None:
        self.function = function
        kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.dtypes = [None if kind == "int" else DTYPES[kind] for kind in kinds]
        self._linked: Callable[..., int] | None = None

    def __call__(self, *arguments: Any) -> int:
        flat: list[Any] = []
        for argument, dtype in zip(arguments, self.dtypes, strict=True):
            if dtype is None:
                flat.append(int(argument))
            elif isinstance(argument, np.ndarray) and argument.dtype == dtype and argument.flags.c_contiguous:
                flat += _pointer_at(id(argument) + _DATA_FIELD), len(argument)
            else:
                raise TypeError(f"{self.function.__name__} needs contiguous {dtype} arrays")
        if mode == "checked":
            return self._run_checked(flat)
        if mode != "python" and (linked := self._linked or self._link(self.work_of(arguments))):
            return linked(*flat)
        return self.function(
            *(int(a) if dtype is None else memoryview(a) for a, dtype in zip(arguments, self.dtypes))
        )

    def work_of(self, arguments: tuple[Any, ...]) -> int:
        """How many elements a call goes through."""
        return max(
            (len(array) for array, dtype in zip(arguments, self.dtypes) if dtype is not None), default=0
        )

    def symbols(self) -> dict[str, int]:
        """The addresses of the outside functions that it calls."""
        return {}

    def _link(self, work: int) -> Callable[..., int] | None:
        global _interpreted, _cannot_compile
        _interpreted += work
        if mode != "compiled" and (_interpreted <= WORTH_LINKING or _cannot_compile):
            return None
        try:
            self._linked = self._machine_code(checks_bounds=False)
        except CompilerError as error:
            if mode == "compiled":
                raise
            _cannot_compile = True  # The job is small, or `prepare` would have stopped it.
            print(f"mapmill: going on slowly, because it {error}", file=sys.stderr)
        return self._linked

    def _machine_code(self, checks_bounds: bool) -> Callable[..., int]:
        with compiling():
            from mapmill.kernels.linker import address_of, define_symbols

            define_symbols(self.symbols())
            address = address_of(self.function, checks_bounds)
        parameters: list[Any] = []
        for dtype in self.dtypes:
            parameters += [ctypes.c_int64] if dtype is None else [ctypes.c_void_p, ctypes.c_int64]
        return self.prototype(ctypes.c_int64, *parameters)(address)

    def _run_checked(self, arguments: list[Any]) -> int:
        from mapmill.kernels.translate import STRAYED

        if (result := self._machine_code(checks_bounds=True)(*arguments)) == STRAYED:
            raise IndexError(f"{self.function.__name__} went outside an array")
        return result


def prepare() -> None:
    """Before a large job, which would take hours on uncompiled kernels. Raises CompilerError."""
    global _interpreted
    if mode == "auto":
        with compiling():
            from mapmill.kernels import linker

            linker.engine()
        _interpreted += WORTH_LINKING


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError, RuntimeError) as error:  # What llvmlite raises if it cannot load or link.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        advice = "pip install --force-reinstall llvmlite"
        if sys.platform == "win32":
            advice = f"installing Microsoft's Visual C++ Redistributable, or {advice}"
        raise CompilerError(f"cannot compile its kernels ({reason}). If that lasts, try {advice}") from None


def kernel(function: Function) -> Function:
    """Mark a function whose parameters are annotated U8, I64, F64 or int."""
    return cast(Function, Kernel(helper(function)))


def helper(function: Function) -> Function:
    """Mark a function that kernels call. Import it by name, or its changes will not renew their cache."""
    helpers[function] = "alwaysinline"
    return function


def rare_helper(function: Function) -> Function:
    """Mark a helper that is called rather than inlined, because it is large, recursive or seldom needed."""
    helpers[function] = "noinline"
    return function


def symbol_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}".replace(".", "_")
