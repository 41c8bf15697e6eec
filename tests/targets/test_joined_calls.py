"""The short calls of PyTorch's own functions give together what they do one by one."""

import numpy as np
from target_support import in_subprocess, need_module

from ulpcheck.checks.mixed_lanes.shuffles import shuffles
from ulpcheck.checks.options import Options
from ulpcheck.inputs.batch import Consecutive, Joined
from ulpcheck.numbers.arrays import are_nan, bits_dtype
from ulpcheck.targets.registry import resolve
from ulpcheck.workers.caller import Caller
from ulpcheck.workers.short_calls import call_each, evaluate_parts

CASES = [
    ("torch.nn.functional:gelu", {"format": "bf16"}),
    ("torch.nn.functional:silu", {"format": "f32"}),
    ("torch.nn.functional:elu_", {"format": "f32"}),
    ("torch.nn.functional:mish", {"format": "f32", "gradient": 1}),
    ("torch.nn.functional:selu_", {"format": "bf16", "gradient": 1}),
    ("torch:pow", {"format": "f32", "gradient": 2}),
    ("torch:atan2", {"format": "f64"}),
]


def compare_with_single_calls():
    calls, members = shuffles(1000, 1, 0, few_lengths=True)
    for name, options in CASES:
        caller, random = Caller(resolve(name, Options.parse(options))), np.random.default_rng(0)
        formats, (result,) = caller.target.arguments, caller.target.results
        arguments = tuple(
            np.array([each.encode(x) for x in random.uniform(-4, 4, 1001)], bits_dtype(each))[members]
            for each in formats
        )
        assert caller.runner.joins_calls, name
        (together,) = call_each(caller, arguments, calls)
        caller.runner.joins_calls = False
        (singly,) = call_each(caller, arguments, calls)
        assert ((together == singly) | (are_nan(together, result) & are_nan(singly, result))).all(), name
    caller = Caller(resolve("torch:exp", Options.parse({"format": "f16", "gradient": 1})))
    batch = Joined.of([Consecutive(first, 1024, np.dtype("u2"), first > 0) for first in (0, 15360, 20480)])
    (together,) = evaluate_parts(caller, batch)
    caller.runner.joins_calls = False
    (singly,) = evaluate_parts(caller, batch)
    for name, column in together.arrays().items():
        assert np.array_equal(column, singly.arrays()[name]), name
    other = resolve("numpy:nan_to_num", Options.parse({"function": "fabs", "abi": "torch"}))
    assert not Caller(other).runner.joins_calls


def test_joined_calls_agree_with_single_ones():
    need_module("torch")
    in_subprocess(__file__, "compare_with_single_calls")
