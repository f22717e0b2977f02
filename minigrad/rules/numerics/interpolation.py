"""`np.interp`. At a knot, the slope is that of the segment to its right, if there is one."""

import numpy as np

from minigrad.extend import (
    as_array,
    checked_cast,
    drop_derivative,
    get_items,
    holds_everywhere,
    on_one_device,
)
from minigrad.rules.common import is_complex
from minigrad.rules.numerics import rules
from minigrad.rules.reductions.axes_and_masks import shaped
from minigrad.typing import Array


def wrapped_around(xp: Array, fp: Array, period: Array) -> tuple[Array, Array]:
    """The knots of one period in order, and one more beyond each end."""
    xp = xp % period
    order = np.argsort(xp)
    xp, fp = get_items(xp, order), get_items(fp, order)
    return (
        np.concatenate([xp[-1:] - period, xp, xp[:1] + period]),
        np.concatenate([fp[-1:], fp, fp[:1]]),
    )


def between_knots(x: Array, xp: Array, fp: Array) -> Array:
    after = np.searchsorted(drop_derivative(xp), drop_derivative(x), side="right")
    after = np.minimum(np.maximum(after, 1), len(xp) - 1)
    x0, x1 = get_items(xp, after - 1), get_items(xp, after)
    f0, f1 = get_items(fp, after - 1), get_items(fp, after)
    # A segment is flat if its last knot is given twice, or if it is infinitely long. Then it has
    # the value at its finite end, and between two infinite ends a value only if both agree.
    flat = (x0 == x1) | np.isinf(x0) | np.isinf(x1)
    x_safe, x0_safe, x1_safe = np.where(flat, 0, x), np.where(flat, 0, x0), np.where(flat, 1, x1)
    t = (x_safe - x0_safe) / (x1_safe - x0_safe)
    t = np.where(flat & ((x == x1) | (np.isinf(x0) & (x != x0))), 1, t)
    # Exactly at a knot, an infinite or NaN neighbour does not count.
    y = (1 - t) * np.where((x == x1) & ~np.isfinite(f0), 0, f0)
    y = y + t * np.where((x == x0) & (x != x1) & ~np.isfinite(f1), 0, f1)
    undefined = np.isnan(x) | (np.isinf(x0) & np.isinf(x1) & np.isfinite(x) & (f0 != f1))
    return y * np.where(undefined, np.nan, 1.0)


@rules.decompose(np.interp)
def interp(
    x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> Array:
    x, xp, fp = on_one_device([as_array(v) for v in (x, xp, fp)])
    x, xp = (checked_cast(v, np.float64, "same_kind") for v in (x, xp))
    fp = fp.astype(np.complex128 if is_complex(fp) else np.float64, copy=False)
    if xp.ndim != 1 or fp.shape != xp.shape or not xp.size:
        raise ValueError("xp and fp must be 1-d, of the same length, and not empty")
    if period is not None:
        if not holds_everywhere(period != 0):
            raise ValueError("period must be a non-zero value")
        x, left, right = x % abs(period), None, None
        xp, fp = wrapped_around(xp, fp, abs(period))
    below, above = x < xp[0], x > xp[-1]
    y = fp[0] if len(xp) == 1 else between_knots(np.where(below | above, xp[0], x), xp, fp)
    y = np.where(below, fp[0] if left is None else left, y)
    return shaped(np.where(above, fp[-1] if right is None else right, y), x.shape)
