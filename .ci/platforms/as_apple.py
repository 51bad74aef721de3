"""With AS_APPLE set, make llvmlite on Arm Linux compile and link as it would on an Apple M1.

arm.sh installs this as `sitecustomize`. The object code is then Mach-O with Apple's calling convention, and
LLVM's Mach-O linker loads it. The C library and the rules for executable memory are still those of Linux.
"""

import ctypes
import os

TRIPLE = "arm64-apple-darwin23.0.0"
#: LLVM may add calls to these, although no module declares them.
IMPLICIT_FUNCTIONS = "bzero", "fmod", "memcpy", "memmove", "memset"


def pretend():
    import llvmlite.binding as llvm

    parse_assembly, add_symbol = llvm.parse_assembly, llvm.add_symbol

    def parse_for_apple(text):
        module = parse_assembly(text)
        module.triple = TRIPLE
        return module

    llvm.parse_assembly = parse_for_apple
    # Mach-O puts an underscore before each C name. Only LLVM built for macOS takes it off again.
    llvm.add_symbol = lambda name, address: add_symbol(f"_{name}", address)
    llvm.get_process_triple = lambda: TRIPLE
    llvm.get_host_cpu_name = lambda: "apple-m1"
    llvm.get_host_cpu_features = llvm.FeatureMap
    for name in IMPLICIT_FUNCTIONS:
        llvm.add_symbol(name, ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value)


if os.environ.get("AS_APPLE"):
    pretend()
