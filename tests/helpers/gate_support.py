"""Small gates on real targets, run in this process."""

from contextlib import nullcontext

from ulpcheck.gate.config import read_config
from ulpcheck.gate.plan import GateRequest
from ulpcheck.gate.runner import Gate

SQRT = '[[check]]\nname = "sqrt"\ntarget = "mine.py:sqrt"\nfunction = "sqrt"\nformat = "f32"\njobs = 1\n'


def write_sqrt(folder, steps="0"):
    """A square root that is off by `steps`, an expression in x."""
    (folder / "mine.py").write_text(
        "import numpy as np\n"
        "def sqrt(x):\n"
        f"    return (np.sqrt(x).view(np.int32) + np.int32({steps})).view(np.float32)\n"
    )


def make_gate(folder, config, **request):
    (folder / "gate.toml").write_text(config)
    return Gate(read_config(folder / "gate.toml"), GateRequest(**request))


def finish(gate):
    suite = gate.run(lambda job: nullcontext(), lambda check: None)
    gate.discard_checkpoint(suite)
    return suite


def run_gate(folder, config, **request):
    return finish(make_gate(folder, config, **request))
