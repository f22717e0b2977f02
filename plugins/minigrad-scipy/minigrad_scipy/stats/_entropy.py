"""The entropy and relative entropy of arrays of probabilities."""

import math

import numpy as np
from scipy import stats

from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._common import as_inexact, mirrors, unsupported


@mirrors(stats.entropy)
def entropy(
    pk: Array,
    qk: Array = None,
    base: float | None = None,
    axis: int | None = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    if nan_policy != "propagate":
        unsupported(f"entropy with {nan_policy=}", "Replace the NaNs by 0 with np.where first.")
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    weights = np.broadcast_arrays(*[as_inexact(x) for x in (pk, qk) if x is not None])
    p, *q = (x / np.sum(x, axis=axis, keepdims=True) for x in weights)
    nats = np.sum(special.rel_entr(p, q[0]) if q else special.entr(p), axis=axis, keepdims=keepdims)
    return nats if base is None else nats / math.log(base)
