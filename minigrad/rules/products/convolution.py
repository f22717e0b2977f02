"""`convolve` and `correlate`.

A convolution is bilinear, and its adjoints are convolutions too, so no matrix is ever built.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minigrad import AbstractZero, primitive
from minigrad.extend import ZERO, align_examples, as_array, conj, sum_to_shape, zeros
from minigrad.rules.common import Batched, Wanted
from minigrad.rules.products import rules
from minigrad.typing import Array, Pullback, Tangents


@primitive(pure=True)
def convolution(a: Array, b: Array, *, full: bool) -> Array:
    """`np.convolve` along the last axis, in "full" or "valid" mode. The other axes broadcast."""
    if a.ndim == b.ndim == 1:
        return np.convolve(a, b, "full" if full else "valid")
    if a.shape[-1] < b.shape[-1]:
        a, b = b, a
    n, m = a.shape[-1], b.shape[-1]
    if not full:
        return np.einsum("...ij,...j->...i", sliding_window_view(a, m, axis=-1), b[..., ::-1])
    rows = np.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    y = zeros((*rows, n + m - 1), np.result_type(a, b), a)
    for j in range(m):
        y[..., j : j + n] += a * b[..., j : j + 1]
    return y


@rules.frule(convolution)
def convolution_frule(tangents: Tangents, a: Array, b: Array, full: bool) -> tuple[Array, Array]:
    dy: Array = ZERO
    for tangent, other in zip(tangents, (b, a), strict=True):
        if not isinstance(tangent, AbstractZero):
            dy = dy + convolution(tangent, other, full=full)
    return convolution(a, b, full=full), dy


@rules.rrule(convolution, selective=True)
def convolution_rrule(wanted: Wanted, a: Array, b: Array, full: bool) -> tuple[Array, Pullback]:
    def adjoint(dy: Array, x: Array, other: Array) -> Array:
        # Convolve dy with the reversed other factor, in the mode that gives the length of `x`.
        grows = not full and other.shape[-1] < x.shape[-1]
        return sum_to_shape(convolution(dy, conj(other)[..., ::-1], full=grows), x.shape)

    def convolution_pullback(dy: Array) -> Tangents:
        return adjoint(dy, a, b) if wanted[0] else ZERO, adjoint(dy, b, a) if wanted[1] else ZERO

    return convolution(a, b, full=full), convolution_pullback


@rules.batch(convolution)
def convolution_batch(batched: Batched, a: Array, b: Array, full: bool) -> Array:
    return convolution(*align_examples(batched, (a, b)), full=full)


def convolve_in_mode(a: Array, b: Array, mode: Any, round_up: bool) -> Array:
    """Mode "same" is the middle of "full". `round_up` says where it starts, for an even kernel."""
    if a.ndim != 1 or b.ndim != 1 or not (a.size and b.size):
        raise ValueError("the arguments must be 1-d arrays, and not empty")
    # NumPy reads the mode: for lengths 2 and 2, "valid" gives 1 entry, "same" 2 and "full" 3.
    entries = len(np.convolve([1, 1], [1, 1], mode))
    y = convolution(a, b, full=entries > 1)
    if entries != 2:
        return y
    short, long = sorted((a.size, b.size))
    start = short // 2 if round_up else (short - 1) // 2
    return y[start : start + long]


@rules.decompose(np.convolve)
def convolve(a: Array, v: Array, mode: Any = "full") -> Array:
    a, v = np.atleast_1d(as_array(a)), np.atleast_1d(as_array(v))
    return convolve_in_mode(a, v, mode, round_up=False)


@rules.decompose(np.correlate)
def correlate(a: Array, v: Array, mode: Any = "valid") -> Array:
    a, v = as_array(a), as_array(v)
    return convolve_in_mode(a, np.flip(conj(v)), mode, round_up=v.size > a.size)
