"""Float32 routines with a fault of known size: the exact value plus an error, rounded once."""

import numpy as np
from planted import on_values

WIDE = {"exp": np.exp, "log": np.log, "sin": np.sin, "cos": np.cos, "sqrt": np.sqrt, "atan": np.arctan, "tanh": np.tanh}


def ulp_of(y):
    return np.ldexp(1.0, np.maximum(np.frexp(y)[1] - 24, -149))


def faulty_values(function, error):
    """`error` takes x and gives ULPs."""

    def compute(x):
        y = WIDE[function](x := x.astype(np.float64))
        return (y + error(x) * ulp_of(y)).astype(np.float32)

    return compute


def faulty(function, error):
    return on_values(function, faulty_values(function, error))
