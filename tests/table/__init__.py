"""The table of rule tests: a module for each family of rules, each with a list `CASES`.

`test_rules.py` runs every case in both modes, to second order, under `vmap` and under `jit`, and
fails if a function has a built-in rule and no case here.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.errors import name_of


@dataclass(frozen=True)
class Case:
    """`f(*args)` exercises the rule for `func`. Pass every array in `args`, not in a closure."""

    func: Any
    f: Any
    args: tuple
    batchable: bool = True  # false if the shape of the result depends on the numbers

    @property
    def name(self):
        return name_of(self.func).removeprefix("numpy.")


def case(func, *args, via=None, batchable=True, **kwargs):
    """The call `func(*args, **kwargs)`, or `via(*args)` if that is how to reach `func`."""
    return Case(func, via or (lambda *xs: func(*xs, **kwargs)), args, batchable)


def real(*shape, low=-1.0, high=1.0, seed=0):
    """Distinct floats. The same call gives the same values, so vary `seed` for a second array."""
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape)[()]


def positive(*shape, seed=0):
    return real(*shape, low=0.2, high=0.8, seed=seed)


def complex_(*shape, seed=0):
    return real(*shape, seed=seed + 100) + 1j * real(*shape, seed=seed + 200)


def all_cases():
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [c for name in names for c in importlib.import_module(f"{__name__}.{name}").CASES]
