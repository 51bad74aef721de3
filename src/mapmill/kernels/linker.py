"""Turn LLVM IR into machine code in this process. Object code is cached, so each is compiled only once."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from mapmill.kernels import cache
from mapmill.kernels.kernel import helpers, symbol_of

_lock = threading.RLock()
_addresses: dict[str, int] = {}


def address_of(function: Callable[..., Any], checks_bounds: bool = False) -> int:
    """Where a kernel or a helper starts. Code that is linked after this can also call it by its symbol."""
    symbol = symbol_of(function) + "_checked" * checks_bounds

    def module_text() -> str:
        from mapmill.kernels.translate import translate

        return translate(function, checks_bounds).replace(f"@{symbol_of(function)}(", f"@{symbol}(")

    return link(symbol, _source_digest(function.__module__), module_text, _optimize_fully)


def define_symbols(addresses: dict[str, int]) -> None:
    """Let code that is linked after this call these functions of the process."""
    for symbol, address in addresses.items():
        llvm.add_symbol(symbol, address)


def link(
    symbol: str, version: str, module_text: Callable[[], str], optimize: Callable[[Any, Any], None]
) -> int:
    """The address of a module's one visible function. `version` must change whenever its text would."""
    with _lock:
        if symbol not in _addresses:
            digest = hashlib.sha256(f"{version}{_describe_target()}".encode()).hexdigest()
            name = f"{symbol[:80]}-{digest[:24]}.o"
            if not (object_code := cache.read(name)):
                cache.write(name, object_code := _compile(module_text(), optimize))
            engine().add_object_file(llvm.ObjectFileRef.from_data(object_code))
            engine().finalize_object()
            _addresses[symbol] = engine().get_function_address(symbol)
        return _addresses[symbol]


def _compile(text: str, optimize: Callable[[Any, Any], None]) -> bytes:
    module, machine = llvm.parse_assembly(text), target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    optimize(module, machine)
    return bytes(machine.emit_object(module))


def _optimize_fully(module: Any, machine: Any) -> None:
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)


def optimize_quickly(module: Any, machine: Any) -> None:
    """For a user's function, which is compiled while they wait. More passes gain less than they cost."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_jump_threading_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))


@functools.cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def has_fused_multiply_add() -> bool:
    return "+fma," in _processor()[1] or llvm.get_process_triple().startswith(("aarch64", "arm64"))


@functools.cache
def _describe_target() -> str:
    translator = [
        Path(__file__).with_name(name).read_bytes() for name in ("ir.py", "translate.py", "linker.py")
    ]
    return repr(
        (
            llvmlite.__version__,
            llvm.get_process_triple(),
            _processor(),
            hashlib.sha256(b"".join(translator)).digest(),
        )
    )


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*_processor(), opt=2, reloc=reloc, codemodel="jitdefault", jit=True)


@functools.cache
def engine() -> Any:
    if sys.platform == "win32":  # A function with a large frame calls this, to touch each page of the stack.
        llvm.add_symbol("__chkstk", ctypes.cast(ctypes.windll.ntdll["__chkstk"], ctypes.c_void_p).value)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


@functools.cache
def _source_digest(module: str) -> str:
    """Covers a module's source, and the numbers and helpers that it imports."""
    members = vars(sys.modules[module])
    numbers = [value for value in members.values() if type(value) in (int, float)]
    others = {
        value.__module__ for value in members.values() if type(value) is FunctionType and value in helpers
    }
    digest = hashlib.sha256(Path(members["__file__"]).read_bytes())
    digest.update(repr((numbers, list(map(_source_digest, sorted(others - {module}))))).encode())
    return digest.hexdigest()
