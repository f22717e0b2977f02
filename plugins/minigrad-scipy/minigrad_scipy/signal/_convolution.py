"""Convolutions in any number of dimensions. A correlation convolves with the reversed kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import fft, signal

import minigrad as mg
from minigrad.extend import as_array, as_inexact, conj
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import mirrors
from minigrad_scipy._rules import rules

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve"]

PADDING = {"wrap": "wrap", "circular": "wrap", "symm": "symmetric", "symmetric": "symmetric"}


@mg.primitive  # not pure: SciPy warns if its FFT meets a NaN
def convolution(a: Array, b: Array, *, mode: Any, method: Any) -> Array:
    """In "full" or "valid" mode, where the order of the arguments does not matter."""
    if a.ndim == 2 and method == "direct":  # several times as fast
        return signal.convolve2d(a, b, mode)
    return signal.convolve(a, b, mode, method)


@rules.frule(convolution)
def convolution_frule(tangents: Tangents, a: Array, b: Array, **how: Any) -> tuple[Array, Array]:
    dy: Array = mg.Zero()
    for tangent, other in zip(tangents, (b, a), strict=True):
        if not isinstance(tangent, mg.AbstractZero):
            dy = dy + convolution(tangent, other, **how)
    return convolution(a, b, **how), dy


@rules.rrule(convolution)
def convolution_rrule(a: Array, b: Array, mode: str, method: str) -> tuple[Array, Pullback]:
    def adjoint(dy: Array, x: Array, other: Array) -> mg.Thunk:
        back = "full" if mode == "valid" and other.size < x.size else "valid"
        return mg.Thunk(lambda: convolution(dy, reversed_kernel(other), mode=back, method=method))

    y = convolution(a, b, mode=mode, method=method)
    return y, lambda dy: (adjoint(dy, a, b), adjoint(dy, b, a))


def reversed_kernel(x: Array) -> Array:
    return np.flip(conj(as_array(x)))


def operands(in1: Array, in2: Array, mode: str, ndim: int | None = None) -> tuple[Array, Array]:
    a, b = as_array(in1), as_array(in2)
    if a.ndim != b.ndim or ndim not in (None, a.ndim):
        raise ValueError(f"the inputs should both have {ndim or 'the same number of'} dimensions")
    if mode not in ("full", "same", "valid"):
        raise ValueError("acceptable mode flags are 'valid', 'same', or 'full'")
    return a, b


def middle(y: Array, shape: Sequence[int], leans_right: bool = False) -> Array:
    starts = [(whole - part + leans_right) // 2 for whole, part in zip(y.shape, shape, strict=True)]
    return y[tuple(slice(start, start + part) for start, part in zip(starts, shape, strict=True))]


@mirrors(signal.convolve)
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    a, b = operands(in1, in2, mode)
    if a.ndim == 0:
        return a * b
    y = convolution(a, b, mode="valid" if mode == "valid" else "full", method=method)
    return middle(y, a.shape) if mode == "same" else y


@mirrors(signal.correlate)
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return convolve(in1, reversed_kernel(in2), mode, method)


def convolve_images(
    in1: Array, in2: Array, mode: str, boundary: str, fillvalue: Array, leans_right: bool
) -> Array:
    a, b = operands(in1, in2, mode, ndim=2)
    if boundary not in ("fill", "pad", *PADDING):
        raise ValueError("acceptable boundary flags are 'fill', 'wrap' and 'symm'")
    if mode == "valid":
        return convolve(a, b, mode, "direct")
    widths = [(size - 1, size - 1) for size in b.shape]
    padded = a.astype(np.result_type(a, b))
    if boundary in PADDING:
        padded = np.pad(padded, widths, PADDING[boundary])  # type: ignore[call-overload]
    else:
        fill = as_array(fillvalue).reshape(())
        if np.iscomplexobj(fill) and not np.iscomplexobj(padded):
            raise ValueError("could not cast `fillvalue` directly to the output type")
        inside = np.pad(np.ones(a.shape, bool), widths)
        padded = np.where(inside, np.pad(padded, widths), fill.astype(padded.dtype))
    y = convolve(padded, b, "valid", "direct")
    return middle(y, a.shape, leans_right) if mode == "same" else y


@mirrors(signal.convolve2d)
def convolve2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0
) -> Array:
    return convolve_images(in1, in2, mode, boundary, fillvalue, leans_right=False)


@mirrors(signal.correlate2d)
def correlate2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0
) -> Array:
    a, b = as_array(in1), reversed_kernel(in2)
    y = convolve_images(a, b, mode, boundary, fillvalue, leans_right=True)
    # SciPy swaps a smaller image with its kernel, and so conjugates the other one.
    return conj(y) if mode == "valid" and a.size < b.size else y


@mirrors(signal.fftconvolve)
def fftconvolve(
    in1: Array, in2: Array, mode: str = "full", axes: int | Sequence[int] | None = None
) -> Array:
    a, b = (as_inexact(x, np.float32) for x in operands(in1, in2, mode))
    if not (a.size and b.size):
        return np.zeros(0)
    chosen = normalize_axis_tuple(range(a.ndim) if axes is None else axes, a.ndim)
    if a.ndim and not chosen:
        raise ValueError("when provided, axes cannot be empty")
    # Along an axis of length 1, a convolution is a broadcast product.
    axes = [i for i in sorted(chosen) if a.shape[i] > 1 and b.shape[i] > 1]
    excess = {i: a.shape[i] - b.shape[i] for i in axes}
    if mode == "valid" and axes and min(excess.values()) < 0 < max(excess.values()):
        raise ValueError("For 'valid' mode, one must be at least as large as the other")
    y = through_spectra(a, b, axes) if axes else a * b
    if mode == "full" or not a.ndim:
        return y
    valid = [abs(excess[i]) + 1 if i in excess else size for i, size in enumerate(y.shape)]
    return middle(y, a.shape if mode == "same" else valid)


def through_spectra(a: Array, b: Array, axes: list[int]) -> Array:
    real = np.isrealobj(a) and np.isrealobj(b)
    forth, back = (np.fft.rfftn, np.fft.irfftn) if real else (np.fft.fftn, np.fft.ifftn)
    sizes = {i: a.shape[i] + b.shape[i] - 1 for i in axes}
    quick = [fft.next_fast_len(size, real) for size in sizes.values()]
    y = back(forth(a, quick, axes) * forth(b, quick, axes), quick, axes)
    return y[tuple(slice(sizes.get(i)) for i in range(y.ndim))]
