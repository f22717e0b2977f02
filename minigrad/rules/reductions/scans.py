"""Running sums and products, and `prod`.

The tangent of any scan obeys a linear recurrence, so one primitive serves them all. Nothing here
divides, which keeps products right at zeros to every order.
"""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad import AbstractZero, primitive
from minigrad.extend import ZERO, as_array, conj, with_batch_axis
from minigrad.rules.common import Axis, Batched, Wanted
from minigrad.rules.reductions import rules
from minigrad.rules.reductions.axes_and_masks import (
    as_dtype,
    as_rows,
    from_rows,
    prepended,
    shifted,
)
from minigrad.rules.reductions.sums_and_extremes import slope_rules
from minigrad.typing import Array, Function, Pullback, Tangents


@primitive(pure=True)
def recurrence(a: Array, b: Array) -> Array:
    """zₖ = aₖ·zₖ₋₁ + bₖ along the last axis, from z₀ = b₀. Both arguments have one shape."""
    z = b.astype(np.result_type(a, b))
    factors, reach = a[..., 1:], 1
    while reach < z.shape[-1]:  # each round doubles the number of terms that every zₖ includes
        z[..., reach:] += factors * z[..., :-reach]
        factors, reach = factors[..., reach:] * factors[..., :-reach], 2 * reach
    return z


def recurrence_adjoint(a: Array, dz: Array) -> Array:
    """dbₖ = conj(aₖ₊₁)·dbₖ₊₁ + dzₖ: the same recurrence, run from the other end."""
    return recurrence(shifted(conj(a)[..., ::-1], 0), dz[..., ::-1])[..., ::-1]


@rules.frule(recurrence)
def recurrence_frule(tangents: Tangents, a: Array, b: Array) -> tuple[Array, Array]:
    # dzₖ = aₖ·dzₖ₋₁ + (daₖ·zₖ₋₁ + dbₖ)
    da, db = tangents
    z = recurrence(a, b)
    return z, recurrence(a, db if isinstance(da, AbstractZero) else da * shifted(z, 0) + db)


@rules.rrule(recurrence, selective=True)
def recurrence_rrule(wanted: Wanted, a: Array, b: Array) -> tuple[Array, Pullback]:
    z = recurrence(a, b)

    def recurrence_pullback(dz: Array) -> Tangents:
        db = recurrence_adjoint(a, dz)
        return db * conj(shifted(z, 0)) if wanted[0] else ZERO, db

    return z, recurrence_pullback


@rules.batch(recurrence)
def recurrence_batch(batched: Batched, a: Array, b: Array) -> Array:
    size = len(a if batched[0] else b)
    return recurrence(with_batch_axis(a, batched[0], size), with_batch_axis(b, batched[1], size))


def scanned_axis(axis: int | None, ndim: int) -> int | None:
    """The axis from the front, or `None` to scan all entries. A scalar allows axis 0 or -1."""
    if axis is not None:
        axis = normalize_axis_index(axis, max(ndim, 1))
    return axis if ndim else None


def batch_scan(scan: Function, default_axis: int | None = None) -> None:
    """The `vmap` rule of a scan, and `dtype=` as a cast, so that no other rule need take it."""

    @rules.batch(scan)
    def scan_batch(batched: Batched, x: Array, axis: int | None = default_axis) -> Array:
        if (axis := scanned_axis(axis, x.ndim - 1)) is None:
            return scan(as_rows(x, tuple(range(1, x.ndim))), axis=1)
        return scan(x, axis=axis + 1)

    @rules.decompose(scan)
    def scan_in_dtype(x: Array, axis: int | None = default_axis, dtype: Any = None) -> Array:
        return as_dtype(scan(as_dtype(x, dtype), axis=axis), dtype)


def scan_rules(scan: Function, steps: Function, default_axis: int | None = None) -> None:
    """Every rule of a scan, from `steps(x, y)`: the (a, b) of dyₖ = aₖ·dyₖ₋₁ + bₖ·dxₖ.

    It gets rows: the scanned axis comes last.
    """

    @rules.frule(scan)
    def scan_frule(
        tangents: Tangents, x: Array, axis: int | None = default_axis
    ) -> tuple[Array, Array]:
        y, axis = scan(x, axis=axis), scanned_axis(axis, x.ndim)
        a, b = steps(as_rows(x, axis), as_rows(y, axis))
        return y, from_rows(recurrence(a, b * as_rows(tangents[0], axis)), y.shape, axis)

    @rules.rrule(scan)
    def scan_rrule(x: Array, axis: int | None = default_axis) -> tuple[Array, Pullback]:
        y, axis = scan(x, axis=axis), scanned_axis(axis, x.ndim)

        def scan_pullback(dy: Array) -> Tangents:
            a, b = steps(as_rows(x, axis), as_rows(y, axis))
            return (from_rows(conj(b) * recurrence_adjoint(a, as_rows(dy, axis)), x.shape, axis),)

        return y, scan_pullback

    batch_scan(scan, default_axis)


@rules.frule(np.cumsum)
def cumsum_frule(tangents: Tangents, x: Array, axis: int | None = None) -> tuple[Array, Array]:
    return np.cumsum(x, axis), np.cumsum(tangents[0], axis)


@rules.rrule(np.cumsum)
def cumsum_rrule(x: Array, axis: int | None = None) -> tuple[Array, Pullback]:
    # xᵢ is in every yₖ with k ≥ i, so the pullback is the running sum from the other end.
    y, shape = np.cumsum(x, axis), x.shape
    along = scanned_axis(axis, x.ndim) or 0
    backwards = (*[slice(None)] * along, slice(None, None, -1))
    return y, lambda dy: (np.cumsum(dy[backwards], along)[backwards].reshape(shape),)


batch_scan(np.cumsum)
scan_rules(np.cumprod, lambda x, y: (x, shifted(y, 1)))


def products_of_others(rows: Array) -> Array:
    """For each entry of a row, the product of those before it times that of those after it."""
    one = np.ones_like(rows[..., :1])
    before = np.cumprod(np.concatenate([one, rows[..., :-1]], axis=-1), axis=-1)
    after = np.cumprod(np.concatenate([one, rows[..., :0:-1]], axis=-1), axis=-1)
    return before * after[..., ::-1]


def prod_slopes(x: Array, y: Array, axis: Axis) -> Array:
    return from_rows(products_of_others(as_rows(x, axis)), x.shape, axis)


slope_rules(np.prod, prod_slopes, neutral=1)


def cumulative_rules(name: str, scan: Function, identity: int) -> None:
    if not hasattr(np, name):  # new in NumPy 2.1
        return

    @rules.decompose(getattr(np, name))
    def cumulative(
        x: Array, axis: int | None = None, dtype: Any = None, include_initial: bool = False
    ) -> Array:
        x = as_array(x)
        if axis is None and x.ndim > 1:
            raise ValueError("For arrays with more than one dimension, `axis` is required.")
        y = scan(x, axis=axis, dtype=dtype)
        if not include_initial:
            return y
        return np.moveaxis(prepended(identity, as_rows(y, axis)), -1, axis or 0)


cumulative_rules("cumulative_sum", np.cumsum, 0)
cumulative_rules("cumulative_prod", np.cumprod, 1)
