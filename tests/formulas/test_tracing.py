"""References as people write them are traced, and what escapes the tracer is noticed."""

import textwrap
from fractions import Fraction

import pytest
from references import output_of

from ulpcheck.judge.by_mpmath import approximate, top_precision
from ulpcheck.judge.exact_value import accurate, confirm, is_untraced
from ulpcheck.support.errors import InternalError

TRACED = {
    "float": "2 * x if 1.3 < float(x) < 1.8 else x",
    "int": "x * (int(x) % 3)",
    "round": "x - round(x)",
    "math": "x if math.floor(x) == 1 and math.isfinite(x) and math.sin(x) > 0.5 else math.copysign(2, x)",
    "min and max": "min(max(x + 3, 0), 6) * x / 6",
    "table": "[1, x, x * x][int(abs(x)) % 3]",
    "decimal": "x * mpf('0.044715') + mpf(1) / 3",
    "module": "import mpmath as m\ndef f(x):\n    return m.exp(x) * m.mp.pi\n",
    "inner import": "def f(x):\n    from mpmath import tanh as t\n    return t(x)\n",
    "constant at import": "ROOT = sqrt(2)\ndef f(x):\n    return erf(x / ROOT)\n",
    "default": "def f(x, beta=2, *, g=exp):\n    return log(1 + g(beta * x)) / beta\n",
    "partial": "import functools\nf = functools.partial(lambda slope, x: max(x, slope * x), 0.25)\n",
    "closure": "def make(a):\n    return lambda x: a * sin(x)\nf = make(mpf(3))\n",
    "cache": "import functools\n@functools.cache\ndef f(x):\n    return cos(x)\n",
    "loop": "def f(x):\n    s = 0\n    for k in range(1, 9):\n        s += x**k / factorial(k)\n    return s\n",
    "recursion": "def f(x):\n    return -f(-x) if x < 0 else sqrt(x)\n",
    "handler": "def f(x):\n    try:\n        return erfinv(x)\n    except ValueError:\n        return x\n",
    "extra precision": "def f(x):\n    with extraprec(50):\n        return exp(x) - 1\n",
    "object": textwrap.dedent("""
        class Scaled:
            def __init__(self, by):
                self.by = by
            def __call__(self, x):
                return self.by * atan(x)
        f = Scaled(3)
    """),
}
UNTRACED = {
    "hashes": "2 * x if x in {1.5: 1} else x",
    "TypeError": "import numpy\ndef f(x):\n    return 2 * x if numpy.sin(float(x)) > 0.5 else x\n",
    "text": "2 * x if str(x).startswith('1.5') else x",
    "_mpf_": "2 * x if x._mpf_[3] < 5 else x",
    "quad": "quad(exp, [0, x])",
    "float": "import struct\ndef f(x):\n    return 2 * x if struct.pack('f', x)[0] == 7 else x\n",
    "a set": "def f(x):\n    try:\n        return x * (hash(x) % 2)\n    except BaseException:\n        return x\n",
    "something else": "2 * x if x.__class__.__name__ == 'mpf' else x",
}


def reasons(function):
    return [node.detail for node in function.expression.walk() if node.op == "untraced"]


@pytest.mark.parametrize("name", TRACED)
def test_it_is_traced_to_its_own_values(name):
    function = output_of(TRACED[name])
    for x in (-4.75, -0.625, 0.3125, 1.5, 2.5, 7.25):
        assert not is_untraced(function.expression, [x])
        value, due = Fraction(accurate(function, [x], top_precision(), 100)), Fraction(approximate(function, [x], 200))
        assert abs(value - due) <= abs(due) / 2**90, x


@pytest.mark.parametrize("word", UNTRACED)
def test_an_escape_is_noticed_and_named(word):
    (reason,) = reasons(output_of(UNTRACED[word]))
    assert word in reason


def test_mpmath_refuses_a_value_that_only_the_trace_has():
    function = output_of("2 * x if x > 100 and x.__class__.__name__ == 'mpf' else x")
    confirm(function, [3.0], top_precision())
    with pytest.raises(InternalError, match="mpmath and Arb disagree"):
        confirm(function, [200.0], top_precision())
