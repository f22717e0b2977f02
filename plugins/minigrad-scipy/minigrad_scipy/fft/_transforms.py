"""SciPy's Fourier transforms through NumPy's. `overwrite_x` and `workers` change no result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.array_utils import normalize_axis_tuple

from minigrad.extend import as_array, as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy._common import mirror, unsupported

Integers = int | Sequence[int] | None


def samples(x: Array, overwrite_x: bool = False, workers: Any = None, plan: Any = None) -> Array:
    if plan is not None:
        unsupported("a Fourier transform with a plan", "Leave it out.")
    return as_inexact(x, np.float32)


def along_one_axis(transform: Function) -> Function:
    def traced(
        x: Array, n: int | None = None, axis: int = -1, norm: str | None = None, **options: Any
    ) -> Array:
        return transform(samples(x, **options), n, axis, norm)

    return traced


def along_axes(transform: Function, default: Integers) -> Function:
    def traced(
        x: Array,
        s: Integers = None,
        axes: Integers = default,
        norm: str | None = None,
        **options: Any,
    ) -> Array:
        x = samples(x, **options)
        sizes = None if s is None else np.atleast_1d(s).tolist()
        if axes is None:
            axes = range(-(x.ndim if sizes is None else len(sizes)), 0)
        return transform(x, sizes, normalize_axis_tuple(axes, x.ndim), norm)

    return traced


def shift(transform: Function) -> Function:
    return lambda x, axes=None: transform(as_array(x), axes)


TRACED = {name: shift(getattr(np.fft, name)) for name in ("fftshift", "ifftshift")}
for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    TRACED[name] = along_one_axis(getattr(np.fft, name))
for name in ("fftn", "ifftn", "rfftn", "irfftn"):
    TRACED[name] = along_axes(getattr(np.fft, name), None)
    TRACED[name.replace("n", "2")] = along_axes(getattr(np.fft, name), (-2, -1))

TRANSFORMS = {
    name: mirror(getattr(scipy.fft, name), traced, f"fft.{name}") for name, traced in TRACED.items()
}
