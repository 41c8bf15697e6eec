"""Runs routines and single operations on bit patterns."""

from functools import partial

import numpy as np

from ulpcheck.checks.options import Options
from ulpcheck.emulation.emulator import Emulator
from ulpcheck.emulation.models import parse_model
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.graph import unsigned
from ulpcheck.kernels.program import trace
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.targets.registry import resolve


def outputs(routine, *columns, **options):
    """The result's bits, or a tuple of them for frexp."""
    target = resolve(routine, Options.parse(options))
    arguments = tuple(
        np.array(each, bits_dtype(format)) for each, format in zip(columns, target.arguments, strict=True)
    )
    results = tuple(np.empty(len(arguments[0]), bits_dtype(format)) for format in target.results)
    target.open().run(arguments, results)
    return results if len(results) > 1 else results[0]


def bare(operation, type, columns):
    """The operation as a program, and the arrays to run it on."""

    def body(program):
        value = operation(*(program.load(f"x{at}", unsigned(type.bits)).view(type) for at in range(len(columns))))
        program.store("result", value.view(unsigned(value.type.bits)))

    program = trace(body)
    arrays = {f"x{at}": np.array(column, unsigned(type.bits).dtype) for at, column in enumerate(columns)}
    return program, {**arrays, "result": np.zeros(len(columns[0]), program.arrays["result"].dtype)}


def apply(model, operation, type, *columns, rounding="nearest", singly=False):
    """`singly` runs each case alone, so that no case can send another down the exact path."""
    program, arrays = bare(operation, type, columns)
    emulator = Emulator(program, parse_model(model), rounding, partial(TargetState, rounding))
    step = 1 if singly else len(columns[0])
    for start in range(0, len(columns[0]), step):
        emulator.run(step, {name: array[start : start + step] for name, array in arrays.items()})
    return arrays["result"].tolist()


def bits(*values, dtype=np.float32):
    return np.array(values, dtype).view(f"u{np.dtype(dtype).itemsize}").tolist()
