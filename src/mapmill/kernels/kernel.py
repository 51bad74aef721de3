"""Run a kernel: as ordinary Python on little data, as machine code on more.

A kernel takes contiguous arrays and integers, allocates nothing, raises nothing and returns an
integer. That lets Numba's output be kept as plain object code, which a later run links with
llvmlite alone, several times sooner than it could import Numba. Compiled kernels release the GIL.

Uncompiled, arrays arrive as memoryviews, so elements are Python integers and never wrap.
MAPMILL_KERNELS=python, compiled or checked (Numba with bounds checks) forces one way, for tests.
"""

from __future__ import annotations

import contextlib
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

# Elements to interpret, per process, before linking and before compiling are the cheaper choice.
WORTH_LINKING = 60_000
WORTH_COMPILING = 1_500_000

Function = TypeVar("Function", bound=Callable[..., Any])

mode = os.environ.get("MAPMILL_KERNELS", "auto")
modules: set[str] = set()
helpers: list[Callable[..., Any]] = []
_interpreted = 0
_cannot_compile = False


class CompilerError(Exception):
    """Kernels cannot become machine code here. The message is one line, and says what to do."""


class Kernel:
    def __init__(self, function: Callable[..., int]) -> None:
        self.function = function
        kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.dtypes = [None if kind == "int" else DTYPES[kind] for kind in kinds]
        self._linked: Callable[..., int] | None = None

    def __call__(self, *arguments: Any) -> int:
        flat: list[int] = []
        work = 0
        for argument, dtype in zip(arguments, self.dtypes, strict=True):
            if dtype is None:
                flat.append(int(argument))
            elif argument.dtype == dtype and argument.flags.c_contiguous:
                flat += argument.ctypes.data, len(argument)
                work = max(work, len(argument))
            else:
                raise TypeError(f"{self.function.__name__} needs contiguous {dtype} arrays")
        if mode == "checked":
            from mapmill.kernels.compiler import checked

            return checked(self.function)(*arguments)
        if mode != "python" and (linked := self._linked or self._link(work)):
            return linked(*flat)
        return self.function(
            *(int(a) if dtype is None else memoryview(a) for a, dtype in zip(arguments, self.dtypes))
        )

    def _link(self, work: int) -> Callable[..., int] | None:
        global _interpreted, _cannot_compile
        _interpreted += work
        if mode != "compiled" and (_interpreted <= WORTH_LINKING or _cannot_compile):
            return None
        may_compile = _interpreted > WORTH_COMPILING or mode == "compiled"
        try:
            with _compiling():
                from mapmill.kernels.linker import link

                self._linked = link(self, may_compile)
        except CompilerError as error:
            if mode == "compiled":
                raise
            _cannot_compile = True  # The job is small, or `prepare` would have stopped it.
            print(f"mapmill: going on slowly, because it {error}", file=sys.stderr)
        return self._linked


def prepare(on_compiling: Callable[[], None] = lambda: None) -> None:
    """Before a large job, which would take hours on uncompiled kernels. Raises CompilerError."""
    if mode == "auto":
        with _compiling():
            from mapmill.kernels import linker

            linker.prepare(on_compiling)


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError, RuntimeError) as error:  # What llvmlite raises if it cannot load or link.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        advice = "pip install --force-reinstall numba llvmlite"
        if sys.platform == "win32":
            advice = f"installing Microsoft's Visual C++ Redistributable, or {advice}"
        raise CompilerError(f"cannot compile its kernels ({reason}). If that lasts, try {advice}") from None


def kernel(function: Function) -> Function:
    """Mark a function whose parameters are annotated U8, I64, F64 or int."""
    modules.add(function.__module__)
    return cast(Function, Kernel(function))


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It lives in their module or in `intrinsics`."""
    helpers.append(function)
    return function
