"""Optimises code while its primitives are opaque, and refuses it if it can reach what the model does not know."""

import re
from typing import Any

import llvmlite.binding as llvm

from ulpcheck.emulation.compiled.code import ITEM, PRIMITIVE, UNKNOWN, Code
from ulpcheck.emulation.compiled.llvm.runtime import HOST_SYMBOLS
from ulpcheck.emulation.compiled.meaning import Setting, definition, follows_model
from ulpcheck.emulation.compiled.primitive import Primitive, width_of
from ulpcheck.kernels.cpu.compiler import parse, target_machine
from ulpcheck.kernels.cpu.native import has_feature, host, toolchain
from ulpcheck.support.cache import cached, digest
from ulpcheck.support.errors import UsageError

_PURE = "memory(none) nounwind willreturn"


def head_of(symbol: str, primitive: Primitive, *first: str) -> str:
    operands = (f"i{width_of(type)} %x{place}" for place, type in enumerate(primitive.operands))
    return f"i{width_of(primitive.result)} {symbol}({', '.join((*first, 'i32 %site', *operands))})"


def always_inlined(text: str) -> str:
    return re.sub(r'(?m)^(define .*?)((?: section "[^"]*")?(?: align \d+)? \{)$', r"\1 alwaysinline\2", text)


def gathering_machine() -> Any:
    """Where LLVM takes gathers to be slow, it leaves all that leads to a table's index unvectorised."""
    triple, cpu, features = host()
    return target_machine((triple, cpu, features + ",+fast-gather" * has_feature("avx2")))


def optimised(text: str, kept: tuple[str, ...], vectorise: bool = False) -> Any:
    """Only the functions that are `kept` can be called from outside."""
    machine, module = gathering_machine(), parse(text, host()[0])
    module.data_layout = str(machine.target_data)
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name not in kept and not each.name.startswith("llvm."):
            each.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(2)
    tuning.loop_vectorization, tuning.loop_interleaving, tuning.slp_vectorization = vectorise, vectorise, False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return module


def _text(code: Code) -> str:
    parts = {"trap": "declare void @llvm.trap()"}
    for primitive, number in code.primitives.items():
        head = head_of(f"{PRIMITIVE}{number}", primitive)
        if follows_model(primitive):
            parts[head] = f"declare {head} {_PURE}"
        else:
            parts |= definition(head, primitive, Setting(code.model, "nearest", lambda table: ""))
    refusals = (f"declare void {UNKNOWN}{number}()" for number in range(len(code.refusals)))
    text = always_inlined("\n".join(code.lines))
    own = (part for name, part in parts.items() if not name.startswith("llvm.") or f"@{name}(" not in text)
    return "\n".join([text, *own, *refusals])


def with_opaque_primitives(code: Code, keeps_sites: bool = False) -> str:
    """If it keeps their sites, each call stays where it is written. Otherwise equal ones can be merged."""
    text = _text(code)
    text = text.replace(_PURE, "") if keeps_sites else re.sub(rf"({PRIMITIVE}\d+\(i32) \d+", r"\1 0", text)
    text = cached("emulated", digest(text, toolchain()), lambda: str(optimised(text, (ITEM,))).encode()).decode()
    if reached := sorted(set(map(int, re.findall(rf"^declare void {UNKNOWN}(\d+)", text, re.MULTILINE)))):
        raise UsageError("\n".join(list(dict.fromkeys(code.refusals[number] for number in reached))[:10]))
    for function, variable in re.findall(r'^(?:declare [^@]*@"?([^"(]+)|@"?(\S+?)"? = extern)', text, re.MULTILINE):
        if (function or variable) not in HOST_SYMBOLS and not function.startswith(("llvm.", PRIMITIVE[1:])):
            raise UsageError(f"the model does not know the bits of {function or variable}; its source is not at hand")
    return text
