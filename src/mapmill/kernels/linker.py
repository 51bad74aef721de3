"""Get each module's kernels as object code, from the cache or the compiler, and link them in."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from mapmill.kernels import cache
from mapmill.kernels.kernel import Kernel, modules

#: What the compiler prints before its result, since a sitecustomize or a library may print too.
RESULT_MARK = b"\0mapmill kernels\0"
_HERE = Path(__file__).parent
_NOT_FOR_COMPILER = "NUMBA_", "LLVMLITE_", "PYTHONWARNINGS", "PYTHONINSPECT"
_LIBRARIES = "mapmill", "numba", "llvmlite", "numpy"
_lock = threading.Lock()
_modules: dict[str, dict[str, bytes]] = {}
_addresses: dict[str, int] = {}


def link(kernel: Kernel, may_compile: bool) -> Callable[..., int] | None:
    """The kernel as a C function, or None if it is not compiled yet and may not be."""
    module, name = kernel.function.__module__, symbol(kernel)
    with _lock:
        if not _load(module):
            if not may_compile:
                return None
            _compile_missing()
        if name not in _addresses:
            _engine().add_object_file(llvm.ObjectFileRef.from_data(_modules[module][name]))
            _engine().finalize_object()
            _addresses[name] = _engine().get_function_address(name)
    parameters: list[Any] = []
    for dtype in kernel.dtypes:
        parameters += [ctypes.c_int64] if dtype is None else [ctypes.c_void_p, ctypes.c_int64]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(_addresses[name])


def prepare(on_compiling: Callable[[], None]) -> None:
    """Have the kernels of every imported module ready to link."""
    with _lock:
        _engine()
        if _uncompiled():
            on_compiling()
            _compile_missing()


def symbol(kernel: Kernel) -> str:
    return f"{kernel.function.__module__}.{kernel.function.__name__}".replace(".", "_")


@functools.cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine() -> Any:
    """This processor, described as Numba describes it to its own JIT."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    cpu, features = _processor()
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(cpu, features, opt=3, reloc=reloc, codemodel="jitdefault", jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


@functools.cache
def _cache_name(module: str) -> str:
    digest = hashlib.sha256(repr((llvmlite.__version__, llvm.get_process_triple(), _processor())).encode())
    for source in (sys.modules[module].__file__, _HERE / "intrinsics.py", _HERE / "compiler.py"):
        digest.update(Path(str(source)).read_bytes())
    return f"{module}-{digest.hexdigest()[:20]}.kernels"


def _load(module: str) -> bool:
    """Whether its object code is in memory, or could be read from the cache."""
    if module not in _modules and (cached := cache.read(_cache_name(module))):
        _modules[module] = pickle.loads(cached)
    return module in _modules


def _uncompiled() -> list[str]:
    return [name for name in sorted(modules) if not _load(name)]


def _compile_missing() -> None:
    with cache.locked():
        if names := _uncompiled():  # Another process may have done it meanwhile.
            _modules.update(_run_compiler(names))
            for name in names:
                cache.write(_cache_name(name), pickle.dumps(_modules[name]))


def _run_compiler(names: list[str]) -> dict[str, dict[str, bytes]]:
    """In a process of its own, so that no worker carries Numba's memory.

    The user's settings for Numba are for their own code, and would change ours. They come from the
    environment, and from a file in the working folder.
    """
    import subprocess

    settings = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_FOR_COMPILER)}
    done = subprocess.run(
        [sys.executable or "python", "-P", "-m", "mapmill.kernels.compiler", *names],
        env=settings | {"PYTHONPATH": os.pathsep.join(_library_folders())},
        cwd=_HERE,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode < 0:
        raise ChildProcessError(f"the compiler was ended by signal {-done.returncode}, perhaps for memory")
    if done.returncode or RESULT_MARK not in done.stdout:
        last_lines = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise ChildProcessError("".join(last_lines) or f"the compiler ended with code {done.returncode}")
    compiled: dict[str, dict[str, bytes]] = pickle.loads(done.stdout.partition(RESULT_MARK)[2])
    return compiled


def _library_folders() -> list[str]:
    """sys.path without the user's own folders, where a yaml.py or scipy.py would break Numba."""
    folders = (Path(folder).absolute() for folder in sys.path)
    return [
        str(folder)
        for folder in folders
        if folder.is_relative_to(sys.base_prefix) or any((folder / name).is_dir() for name in _LIBRARIES)
    ]
