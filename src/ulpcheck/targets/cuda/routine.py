"""A routine written on the device primitives, compiled for the real hardware."""

import shlex
from dataclasses import replace

from ulpcheck.emulation.definition import STATUS, argument_name, result_name
from ulpcheck.kernels.cuda.compiler import Nvrtc, switch_of
from ulpcheck.kernels.cuda.writer import to_cuda_function
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import I32, Format
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.cuda.base import ordinal_of
from ulpcheck.targets.cuda.kernel import KernelTarget, bits_type, calling_kernel
from ulpcheck.targets.emulated.routine import EmulatedTarget, resolve_emulated
from ulpcheck.targets.native.compiler import split_flags
from ulpcheck.targets.request import Request


def _source(routine: EmulatedTarget, program: Program, results: dict[str, Format], flags: list[str]) -> str:
    parameters = [f"{bits_type(format)} {argument_name(place)}" for place, format in enumerate(routine.arguments)]
    parameters += [f"{bits_type(format)} &{name}" for name, format in results.items()]
    passed = [f"ulpcheck_x{place}[0]" for place in range(len(routine.arguments))]
    passed += [f"ulpcheck_r{place}[0]" for place in range(len(results))]
    flushes = switch_of(flags, "ftz")
    flushes = any("use_fast_math" in flag for flag in flags) if flushes is None else flushes
    function = to_cuda_function(program, "routine", parameters, routine.rounding, flushes)
    return function + calling_kernel(routine.arguments, list(results.values()), f"routine::lane({', '.join(passed)});")


def resolve_routine(target: object, request: Request, cflags: str | None, device: str | None) -> KernelTarget | None:
    """None for a target that is not a routine."""
    routine = resolve_emulated(target, replace(request, ftz=False), emulate="nvidia", tuned=False)
    if routine is None:
        return None
    flags = ["--ftz=true"] * request.ftz + split_flags(cflags or "", "cflags")
    if any(flag.lstrip("-").startswith("include") for flag in flags):
        raise UsageError(f"cflags: {routine.name} is written on the device primitives, and includes no file")
    # The routine itself says which products are fused.
    if switch_of(flags, "fmad") is None:
        flags.append("--fmad=false")
    results = {result_name(place): format for place, format in enumerate(routine.results)}
    source = _source(routine, routine.native, results, flags)
    built = KernelTarget(
        name=routine.name,
        function=routine.function,
        signature=routine.signature,
        claim=routine.claim,
        details={"flags": shlex.join(flags)},
        fingerprint=digest(source, *flags),
        ordinal=ordinal_of(device),
        compiler=Nvrtc(tuple(flags)),
        source=source,
    )
    if STATUS not in routine.native_status.arrays:
        return built
    status = _source(routine, routine.native_status, {STATUS: I32}, flags)
    return replace(built, status=replace(built, signature=Signature(built.arguments, (I32,)), source=status))
