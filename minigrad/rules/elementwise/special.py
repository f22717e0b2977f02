"""`sinc` and `i0`, whose closed-form derivatives are 0/0 at 0 or need SciPy.

Each has a primitive for its derivative of any order, and the slope of one order is the next.
"""

import math

import numpy as np

from minigrad import primitive
from minigrad.extend import as_inexact
from minigrad.rules.elementwise import rules
from minigrad.typing import Array

_TERMS = 14  # of the series for sinc: 2²⁸/28! is below the rounding error
_NODES = 64  # of the quadrature for i0: enough for every x at which it is finite


@primitive(pure=True)
def sinc_derivative(x: Array, *, order: int) -> Array:
    t = math.pi * as_inexact(x, np.float64)
    is_near = np.abs(t) < 2
    near, far = np.where(is_near, t, 0), np.where(is_near, 2, t)

    # Near 0, differentiate sin(t)/t = Σ (-1)ᵏ t²ᵏ/(2k+1)! term by term.
    series: Array = 0.0
    square, first = near * near, (order + 1) // 2
    for k in reversed(range(first, first + _TERMS)):
        series = series * square + (-1) ** k / ((2 * k + 1) * math.factorial(2 * k - order))
    if order % 2:
        series = series * near

    # Elsewhere, Leibniz's rule on t·f = sin t gives t·f⁽ⁿ⁾ + n·f⁽ⁿ⁻¹⁾ = sin⁽ⁿ⁾ t.
    derivative: Array = 0.0
    wave, next_wave = np.sin(far), np.cos(far)
    for n in range(order + 1):
        derivative = (wave - n * derivative) / far
        wave, next_wave = next_wave, -wave
    by_t: Array = np.where(is_near, series, derivative)
    return (math.pi**order * by_t).astype(x.dtype)


@primitive(pure=True)
def i0_derivative(x: Array, *, order: int) -> Array:
    """I₀(x) is the mean of cosh(x cos θ) over a quarter turn, so differentiate under the integral.

    The midpoint rule converges geometrically on a periodic function, and no terms cancel.
    """
    wide = as_inexact(x, np.float64)
    hyperbolic = np.sinh if order % 2 else np.cosh
    cosines = (math.cos(math.pi / 2 * (k + 0.5) / _NODES) for k in range(_NODES))
    mean: Array = sum(c**order / _NODES * hyperbolic(c * wide) for c in cosines)
    return mean.astype(x.dtype)


rules.scalar_rule(np.sinc, lambda y, x: sinc_derivative(x, order=1))
rules.scalar_rule(sinc_derivative, lambda y, x, order: sinc_derivative(x, order=order + 1))
rules.scalar_rule(np.i0, lambda y, x: i0_derivative(x, order=1))
rules.scalar_rule(i0_derivative, lambda y, x, order: i0_derivative(x, order=order + 1))
