"""Smooth functions of one or two numbers: a partial derivative for each argument."""

import numpy as np

from minigrad.registry.primitive import Builtin
from minigrad.registry.ruleset import RuleSet
from minigrad.typing import Array

rules = RuleSet(pure=True)


@Builtin
@np.errstate(over="ignore")
def sech_squared(x: Array) -> Array:
    """1 - tanh²(x), which would round to 0 from x = 19 on."""
    return np.square(1 / np.cosh(x))


rules.scalar_rule(np.sqrt, lambda y, x: 0.5 / y)
rules.scalar_rule(np.square, lambda y, x: 2 * x)
rules.scalar_rule(np.exp, lambda y, x: y)
rules.scalar_rule(np.log, lambda y, x: 1 / x)
rules.scalar_rule(np.log1p, lambda y, x: 1 / (1 + x))
rules.scalar_rule(np.sin, lambda y, x: np.cos(x))
rules.scalar_rule(np.cos, lambda y, x: -np.sin(x))
rules.scalar_rule(np.arctan, lambda y, x: 1 / (1 + x * x))
rules.scalar_rule(np.tanh, lambda y, x: sech_squared(x))
rules.scalar_rule(sech_squared, lambda y, x: -2 * y * np.tanh(x))
