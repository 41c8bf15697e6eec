"""All that needs LLVM itself, which takes long to load. A run whose code is cached never imports this."""

from functools import cache
from typing import Any

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()


def detect_host() -> tuple[str, str, str]:
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine(host: tuple[str, str, str], draft: bool = False) -> Any:
    triple, cpu, features = host
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=0 if draft else 2, reloc="pic", codemodel="small")


_compiling_machine = cache(target_machine)  # It sets itself up on first use. An engine takes its machine for its own.


def parse(source: str, triple: str) -> Any:
    module = llvm.parse_assembly(source)
    module.triple = triple
    module.verify()
    return module


def object_file(source: str, host: tuple[str, str, str], draft: bool) -> bytes:
    machine, module = _compiling_machine(host, draft), parse(source, host[0])
    if not draft:  # Moves a kernel's totals from its stack to registers.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


def engine_with(code: bytes, host: tuple[str, str, str]) -> Any:
    """Loads an object file. The code lives as long as the engine."""
    # Code reaches its constants by 32-bit offsets. llvmlite's memory manager keeps the two in one block, where LLVM's
    # own may put them on either side of a large array, and then aborts.
    engine = llvm.create_mcjit_compiler(parse("", host[0]), target_machine(host), use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
