"""The private ufuncs to which `scipy.special.lambertw` and `zeta` hand their arguments unconverted.

With these rules, those two need no swapped import. A SciPy that lacks such a ufunc goes without.
"""

import importlib

import numpy as np

from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import missing
from minigrad_scipy._rules import private_rules


def lambert_slope(w: Array, *args: Array, **options: float) -> Array:
    return np.exp(-w) / (1 + w)  # W / (z (1 + W)) would be 0/0 at z = 0


zeta_by_exponent = missing("scipy.special.zeta", "its exponent")

PARTIALS: dict[str, list[Function | None]] = {
    "_lambertw": [lambert_slope, None, None],
    "_riemann_zeta": [zeta_by_exponent],
    "_zeta": [zeta_by_exponent, lambda y, x, q: -x * special.zeta(x + 1.0, q)],
}

for name, partials in PARTIALS.items():
    if ufunc := getattr(importlib.import_module("scipy.special._ufuncs"), name, None):
        private_rules.scalar_rule(ufunc, *partials)
