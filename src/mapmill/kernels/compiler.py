"""Compile kernels with Numba. Run as a program, it writes the named modules' object code to stdout."""

from __future__ import annotations

import functools
import importlib
import inspect
import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.cpython import slicing
from numba.extending import intrinsic, overload, register_jitable

from mapmill.kernels import intrinsics, linker
from mapmill.kernels.kernel import Kernel, helpers

_UNCHECKED = {"_nrt": False, "error_model": "numpy"}
_C_LIBRARY = ("llvm.", "memcpy", "memmove", "memset")
_taught: set[Callable[..., Any]] = set()


def _teach_intrinsic(function: Callable[..., Any], emit: intrinsics.Emitter) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, numba.types.Array)
            else context.cast(builder, value, kind, numba.int64)
            for kind, value in zip(signature.args, arguments)
        ]
        return emit(ir, builder, *values) or ir.IntType(64)(0)

    # Numba matches parameters by name, so each wrapper is written out with the function's own.
    names = ", ".join(inspect.signature(function).parameters)
    scope = {"int64": numba.int64, "generate": generate}
    typed = intrinsic(eval(f"lambda typing, {names}: (int64({names}), generate)", scope))
    chooser = eval(f"lambda {names}: lambda {names}: typed({names})", {"typed": typed})
    overload(function, jit_options=_UNCHECKED | {"forceinline": True})(chooser)


def _teach_numba(module: str, **options: Any) -> None:
    for function, emit in intrinsics.emitters.items():
        if function not in _taught:
            _teach_intrinsic(function, emit)
            _taught.add(function)
    for function in helpers:
        # The cache key covers these two files only, so no helper may come from elsewhere.
        if function not in _taught and function.__module__ in (module, intrinsics.__name__):
            register_jitable(forceinline=True, **options)(function)
            _taught.add(function)


@functools.cache
def checked(function: Callable[..., int]) -> Callable[..., int]:
    """The kernel under Numba's own dispatcher, raising IndexError where it would stray."""
    _teach_numba(function.__module__, boundscheck=True)
    compiled: Callable[..., int] = numba.njit(boundscheck=True)(function)
    return compiled


def object_code(kernel: Kernel) -> bytes:
    """The kernel behind a C entry point that takes each array as a pointer and a length."""
    _teach_numba(kernel.function.__module__, **_UNCHECKED)
    parameters, kinds, arguments = [], [], []
    for i, dtype in enumerate(kernel.dtypes):
        if dtype is not None:
            parameters.append(f"p{i}")
            kinds.append(numba.types.CPointer(numba.from_dtype(dtype)))
        parameters.append(f"n{i}")
        kinds.append(numba.int64)
        arguments.append(f"n{i}" if dtype is None else f"carray(p{i}, n{i})")
    body = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_UNCHECKED)
    scope = {"carray": numba.carray, "body": body(kernel.function)}
    source = f"lambda {', '.join(parameters)}: body({', '.join(arguments)})"
    entry = numba.cfunc(numba.int64(*kinds))(eval(source, scope))

    module, machine = llvm.parse_assembly(entry.inspect_llvm()), linker.target_machine()
    for value in (*module.functions, *module.global_variables):
        if value.name == entry.native_name:
            value.name = linker.symbol(kernel)
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    needed = [f.name for f in module.functions if f.is_declaration and not f.name.startswith(_C_LIBRARY)]
    if needed:
        raise TypeError(f"{kernel.function.__name__} may raise or allocate: it calls {needed}")
    return bytes(machine.emit_object(module))


def compile_module(name: str) -> dict[str, bytes]:
    members = vars(importlib.import_module(name)).values()
    kernels = [k for k in members if isinstance(k, Kernel) and k.function.__module__ == name]
    return {linker.symbol(kernel): object_code(kernel) for kernel in kernels}


if __name__ == "__main__":
    # No kernel indexes from the end, and Numba's test for that sits in every inner loop.
    slicing.fix_index = lambda builder, index, size: index
    compiled = {name: compile_module(name) for name in sys.argv[1:]}
    sys.stdout.flush()
    sys.stdout.buffer.write(linker.RESULT_MARK + pickle.dumps(compiled))
