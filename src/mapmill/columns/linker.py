"""Keep each module's kernels as object code in the user's cache, and link them into this process."""

from __future__ import annotations

import contextlib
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

from mapmill.columns.kernel import Kernel, modules

_HERE = Path(__file__).parent
_lock = threading.Lock()
_modules: dict[str, dict[str, bytes]] = {}
_addresses: dict[str, int] = {}


def link(kernel: Kernel, may_compile: bool) -> Callable[..., int] | None:
    """The kernel as a C function, or None if it is not compiled yet and may not be."""
    module, name = kernel.function.__module__, symbol(kernel)
    with _lock:
        if module not in _modules and not _cache_file(module).exists():
            if not may_compile:
                return None
            compile_missing()
        if module not in _modules:
            _modules[module] = pickle.loads(_cache_file(module).read_bytes())
        if name not in _addresses:
            _engine().add_object_file(llvm.ObjectFileRef.from_data(_modules[module][name]))
            _engine().finalize_object()
            _addresses[name] = _engine().get_function_address(name)
    parameters: list[Any] = []
    for dtype in kernel.dtypes:
        parameters += [ctypes.c_int64] if dtype is None else [ctypes.c_void_p, ctypes.c_int64]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(_addresses[name])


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
def _cache_file(module: str) -> Path:
    from platformdirs import user_cache_dir

    digest = hashlib.sha256(repr((llvmlite.__version__, llvm.get_process_triple(), _processor())).encode())
    for source in (sys.modules[module].__file__, _HERE / "intrinsics.py", _HERE / "compiler.py"):
        digest.update(Path(str(source)).read_bytes())
    folder = os.environ.get("MAPMILL_CACHE") or user_cache_dir("mapmill", appauthor=False)
    return Path(folder, f"{module}-{digest.hexdigest()[:20]}.kernels")


def uncompiled() -> list[str]:
    """The imported modules whose kernels are neither in memory nor in the cache."""
    return sorted(name for name in modules if name not in _modules and not _cache_file(name).exists())


def compile_missing() -> None:
    """Compile in a process of its own, one at a time, so that no worker carries Numba's memory."""
    import subprocess

    from filelock import FileLock

    folder = _cache_file(__name__).parent
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Without a writable cache, every process compiles.
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "compiling.lock"))
        if not (names := uncompiled()):
            return
        done = subprocess.run(
            [sys.executable, "-P", "-m", "mapmill.columns.compiler", *names],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            raise RuntimeError(f"could not compile the kernels:\n{done.stderr.decode(errors='replace')}")
        _modules.update(pickle.loads(done.stdout))
        with contextlib.suppress(OSError):
            for name in names:
                partial = folder / f"partial-{os.getpid()}"
                partial.write_bytes(pickle.dumps(_modules[name]))
                partial.replace(_cache_file(name))
