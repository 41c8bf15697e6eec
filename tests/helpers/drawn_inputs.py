"""Digests of the inputs that samples and searches draw.

`python drawn_inputs.py cpu` prints those of whichever release it imports, and made tests/data/drawn-inputs.json. With
`gpu` or `stand-in`, several tasks at a time are drawn there. Names may follow, to choose among the samples.
"""

import hashlib
import json
import sys

import numpy as np

from ulpcheck.inputs.extent import extent_of
from ulpcheck.inputs.hard.several_arguments import hard_tuples
from ulpcheck.inputs.joint_sample import JointSample
from ulpcheck.inputs.sample import Sample
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.numbers.formats import FORMATS, FloatFormat

# Each is a function, a count, and each argument's format with any range.
SAMPLES = [
    "exp 3e5 f32", "exp 1e5 f64", "exp 9e4 f64:-3:1e9", "exp 5e4 bf16", "exp 100 e5m2", "exp 7e4 u64",
    "exp 7e4 i32:-9e4:9", "pow 3e5 f32 f32", "pow 1e5 f64 f64", "pow 3e5 f16 f16", "pow 9e4 f32:2:2 f32",
    "pow 9e4 f64:-2:-2 f64:-50:70", "pow 3e5 f32:1:1.00001 f32:-9:9", "atan2 1e5 f64 f64", "div 1e5 bf16 bf16",
    "div 5e4 f32:1:1 f32", "hypot 5e4 e4m3fn e4m3fn", "hypot 200 e2m1fn e2m1fn", "hypot 2e4 e8m0 ue4m3",
    "hypot 5e4 ue1m7 e8m0", "ldexp 1e5 f64 i32", "ldexp 2e5 f16 i32:-40:40", "own 7e4 u32 u64", "own 7e4 i32 f32",
    "fma 1e5 f32 f32 f32", "fma 1e5 f64 f64 f64", "fma 2e5 f16 f16:1:3 f16",
    "fma 7e4 f64:1:0x1.00000000000ffp0 f64 f64", "own 7e4 e5m2 f64:1:1 f32 f64 i32:0:2 f16",
]  # fmt: skip


def sample_named(name):
    function, count, *sides = name.split()
    extents = [extent_of(FORMATS[own], tuple(ends) or None) for own, *ends in (side.split(":") for side in sides)]
    formats, count, seed = tuple(extent.format for extent in extents), int(float(count)), len(name) ** 15
    if len(extents) == 1:
        extra = np.arange(1, 999, dtype=np.uint64) ** 9 >> np.uint64(64 - formats[0].width)
        return Sample(extents[0], count, seed, extra.astype(bits_dtype(formats[0])))
    result = next((each for each in formats if isinstance(each, FloatFormat)), FORMATS["f32"])
    return JointSample(extents, function, result, count, seed, hard_tuples(function, formats, result))


def shared(inputs, processor):
    """Each task's columns, from two batches of alternate tasks."""
    by_task = {}
    for tasks in filter(len, (np.arange(first, inputs.task_count, 2) for first in (0, 1))):
        batch = inputs.batch_of(tasks, processor)
        parts = zip(*(np.split(column, batch.seams) for column in batch.columns()), strict=True)
        by_task |= dict(zip(tasks.tolist(), parts, strict=True))
    return [by_task[task] for task in range(inputs.task_count)]


def digest_of(name, processor=None):
    inputs = sample_named(name)
    alone = (batch.columns() for task in range(inputs.task_count) for batch in inputs.batches(task))
    total = hashlib.sha256(f"{inputs.identity} {inputs.size}".encode())
    for columns in (*(shared(inputs, processor) if processor else alone), inputs.probes(500)):
        total.update(b" ".join(column.tobytes() for column in columns))
    return total.hexdigest()[:16]


def processor_named(name):
    if name == "cpu":
        return None
    from ulpcheck.kernels.cuda.columns import columns_on
    from ulpcheck.kernels.cuda.driver import open_device

    if name == "stand-in":
        import mock_gpu

        mock_gpu.install()
    return columns_on(open_device(0))


if __name__ == "__main__":
    chosen = processor_named(sys.argv[1])
    print(json.dumps({name: digest_of(name, chosen) for name in sys.argv[2:] or SAMPLES}, indent=1))
