"""Turns LLVM IR into code in this process. The machine code is cached under its IR, so it is never stale."""

import threading
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ulpcheck.support.cache import cached, digest

_lock = threading.RLock()
_engines: dict[bytes, Any] = {}  # An engine owns its code, so each lives as long as the process.


@cache
def host() -> tuple[str, str, str]:
    """The target triple, CPU name and feature list."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def has_feature(name: str) -> bool:
    """Whether this CPU has an LLVM feature, such as avx2."""
    return f"+{name}" in host()[2].split(",")


def target_machine() -> Any:
    triple, cpu, features = host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")


def parse(source: str) -> Any:
    module = llvm.parse_assembly(source)
    module.triple = host()[0]
    module.verify()
    return module


@cache
def toolchain() -> str:
    """All that machine code depends on, besides its IR."""
    return digest(*host(), str(llvm.llvm_version_info))


def compiled(source: str) -> bytes:
    """The object file for some IR."""
    with _lock:
        return cached("code", digest(source, toolchain()), lambda: target_machine().emit_object(parse(source)))


def load(code: bytes, symbol: str) -> int:
    """The address of a function that an object file defines."""
    with _lock:
        if code not in _engines:
            # Code reaches its constants by 32-bit offsets. llvmlite's memory manager keeps the two in one block, where
            # LLVM's own may put them on either side of a large array, and then aborts.
            engine = llvm.create_mcjit_compiler(parse(""), target_machine(), use_lmm=True)
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _engines[code] = engine
        return int(_engines[code].get_function_address(symbol))


@cache
def address_of(source: str, symbol: str) -> int:
    """The address of a function that the IR defines."""
    return load(compiled(source), symbol)
