"""Exponential and elliptic integrals, hypergeometric functions, and orthogonal polynomials."""

import math

import numpy as np

import minigrad as mg
from minigrad.extend import conj
from minigrad.typing import Array, Function, Pullback, Tangents
from minigrad_scipy import _special as special
from minigrad_scipy._common import checked, log, missing
from minigrad_scipy._piecewise import piecewise
from minigrad_scipy._rules import rules


def last_argument_rule(func: np.ufunc, slope: Function) -> None:
    """For `func(*parameters, x)`, whose slope in x is `slope(*parameters, x)`."""
    others = missing(f"scipy.special.{func.__name__}", "any argument but its last")
    rules.scalar_rule(func, *[others] * (func.nin - 1), lambda y, *args: slope(*args))


def several_outputs_rule(func: np.ufunc, slopes: Function) -> None:
    """`scalar_rule` for one argument and several results, which have `slopes(ys, x)`."""

    @rules.frule(func)
    def frule(tangents: Tangents, x: Array) -> tuple[Array, Array]:
        ys = func(x)
        return ys, tuple(tangents[0] * slope for slope in slopes(ys, x))

    @rules.rrule(func)
    def rrule(x: Array) -> tuple[Array, Pullback]:
        ys = func(x)
        kept = [conj(slope) for slope in slopes(ys, x)]
        return ys, lambda dys: (sum((dy * s for dy, s in zip(dys, kept, strict=True)), mg.Zero()),)


def expn_slope(n: Array, x: Array) -> Array:
    # SciPy has no order -1, so order 0, which is exp(-x) / x, is done by hand.
    first = n < 1
    safe = np.where(first, x, 1.0)
    below = special.expn(np.where(first, 2, n) - 1, x)
    return -np.where(first, np.exp(-safe) * (1 + safe) / (safe * safe), below)


def lowered(func: Function, n: Array, *args: Array) -> Array:
    """The polynomial of one degree less, or 0 below degree 0."""
    return (n != 0) * func(n - (n != 0) * 1, *args)


def spence_slope(x: Array) -> Array:
    """log(x) / (1 - x), without its 0/0 at x = 1."""
    if np.iscomplexobj(x):
        return -special.hyp2f1(1.0, 1.0, 2.0, 1 - x)
    return -1 / special.exprel(log(x))


last_argument_rule(special.exp1, lambda x: -np.exp(-x) / x)
last_argument_rule(special.expi, lambda x: np.exp(x) / x)
last_argument_rule(special.expn, expn_slope)
last_argument_rule(special.spence, spence_slope)

last_argument_rule(special.hyp0f1, lambda b, x: special.hyp0f1(b + 1.0, x) / b)
last_argument_rule(special.hyp1f1, lambda a, b, x: a / b * special.hyp1f1(a + 1.0, b + 1.0, x))
last_argument_rule(special.hyperu, lambda a, b, x: -a * special.hyperu(a + 1.0, b + 1.0, x))
last_argument_rule(
    special.hyp2f1, lambda a, b, c, x: a * b / c * special.hyp2f1(a + 1.0, b + 1.0, c + 1.0, x)
)

# The forms in terms of K and E are 0/0 at m = 0, and hyp2f1 loses digits far from there.
ellipk_slope = piecewise(
    1,
    lambda m: np.abs(m) < 0.5,
    lambda m: (special.ellipe(m) / (1 - m) - special.ellipk(m)) / (2 * m),
    lambda m: math.pi / 8 * special.hyp2f1(1.5, 1.5, 2.0, m),
)
ellipe_slope = piecewise(
    1,
    lambda m: np.abs(m) < 0.5,
    lambda m: (special.ellipe(m) - special.ellipk(m)) / (2 * m),
    lambda m: -math.pi / 8 * special.hyp2f1(0.5, 1.5, 2.0, m),
)
last_argument_rule(special.ellipk, ellipk_slope)
last_argument_rule(special.ellipe, ellipe_slope)
rules.scalar_rule(
    special.ellipkinc,
    lambda y, phi, m: 1 / np.sqrt(1 - m * np.sin(phi) ** 2),
    missing("scipy.special.ellipkinc", "m"),
)
rules.scalar_rule(
    special.ellipeinc,
    lambda y, phi, m: np.sqrt(1 - m * np.sin(phi) ** 2),
    missing("scipy.special.ellipeinc", "m"),
)

several_outputs_rule(special.airy, lambda ys, x: (ys[1], x * ys[0], ys[3], x * ys[2]))
several_outputs_rule(special.sici, lambda ys, x: (np.sinc(x / math.pi), np.cos(x) / x))
several_outputs_rule(
    special.fresnel, lambda ys, x: (np.sin(math.pi / 2 * x * x), np.cos(math.pi / 2 * x * x))
)


def jacobi_slope(n: Array, a: Array, b: Array, x: Array) -> Array:
    return (n + a + b + 1) / 2 * lowered(special.eval_jacobi, n, a + 1.0, b + 1.0, x)


def gegenbauer_slope(n: Array, a: Array, x: Array) -> Array:
    return 2 * a * lowered(special.eval_gegenbauer, n, a + 1.0, x)


def laguerre_slope(n: Array, a: Array, x: Array) -> Array:
    return -lowered(special.eval_genlaguerre, n, a + 1.0, x)


def degree(n: Array) -> Array:
    """Lowering the degree holds for whole numbers from 0 up; SciPy takes others too."""
    whole = (n >= 0) & (n == np.floor(n))
    return checked(n, whole, message="a polynomial is differentiable for degrees 0, 1, 2, ... only")


def polynomial_rule(func: np.ufunc, slope: Function) -> None:
    last_argument_rule(func, lambda n, *args: slope(degree(n), *args))


polynomial_rule(special.eval_jacobi, jacobi_slope)
polynomial_rule(special.eval_gegenbauer, gegenbauer_slope)
polynomial_rule(special.eval_legendre, lambda n, x: gegenbauer_slope(n, 0.5, x))
polynomial_rule(special.eval_chebyu, lambda n, x: gegenbauer_slope(n, 1.0, x))
polynomial_rule(special.eval_chebyt, lambda n, x: n * lowered(special.eval_chebyu, n, x))
polynomial_rule(special.eval_genlaguerre, laguerre_slope)
polynomial_rule(special.eval_laguerre, lambda n, x: laguerre_slope(n, 0.0, x))
polynomial_rule(special.eval_hermite, lambda n, x: 2 * n * lowered(special.eval_hermite, n, x))
polynomial_rule(special.eval_hermitenorm, lambda n, x: n * lowered(special.eval_hermitenorm, n, x))
