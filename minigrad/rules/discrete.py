"""Functions with no derivative: their results are truth values, indices or steps."""

import numpy as np

from minigrad.registry.ruleset import RuleSet

rules = RuleSet(pure=True)

for func in (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.isnan, np.isinf, np.isfinite, np.floor, np.ceil, np.rint, np.trunc, np.floor_divide),
    *(np.any, np.all, np.argmax, np.argmin, np.allclose),
):
    rules.non_differentiable(func)
