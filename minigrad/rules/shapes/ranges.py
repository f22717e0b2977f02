"""Evenly spaced numbers, as functions of their two ends."""

from typing import Any

import numpy as np

from minigrad.extend import as_array, as_operand, on_device_of, on_one_device, zeros
from minigrad.rules.shapes import rules
from minigrad.typing import Array


def promoted(x: Array, dtype: np.dtype[Any]) -> Array:
    """A Python number, a scalar or an array, in a dtype that is at least as wide as its own."""
    return x * dtype.type(1)


def with_end(y: Array, index: int, value: Array) -> Array:
    """`y` with exactly `value` at `index`, 0 or -1, where arithmetic would have rounded it."""
    end = np.broadcast_to(on_device_of(y, value), (1, *y.shape[1:]))
    return np.concatenate([end, y[1:]] if index == 0 else [y[:-1], end])


def with_axis_and_dtype(y: Array, axis: int, dtype: Any) -> Array:
    y = np.moveaxis(y, 0, axis) if axis else y
    return y if dtype is None else y.astype(dtype)


@rules.decompose(np.linspace)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    np.linspace(0, 1, num)  # NumPy checks `num`
    inexact = np.result_type(start, stop, 1.0)
    start, stop = promoted(start, inexact), promoted(stop, inexact)
    span = stop - start
    intervals = num - 1 if endpoint else num
    step = span / max(intervals, 1)
    counts = np.arange(num, dtype=inexact, like=zeros((0,), inexact, span))
    y = counts.reshape(num, *[1] * span.ndim) * step + start
    if endpoint and num > 1:
        y = with_end(y, -1, stop)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        y = np.floor(y)
    y = with_axis_and_dtype(y, axis, dtype)
    if retstep:
        return y, (step if intervals > 0 else np.nan)
    return y


@rules.decompose(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    base = as_operand(base)
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(*on_one_device([start, stop, base]))
    return with_axis_and_dtype(np.power(base, np.linspace(start, stop, num, endpoint)), axis, dtype)


@rules.decompose(np.geomspace)
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    inexact = np.result_type(as_array(start), as_array(stop), 1.0, np.dtype(dtype))
    start, stop = promoted(start, inexact), promoted(stop, inexact)
    # Rotate `start` onto the positive real axis, so that no logarithm crosses its branch cut.
    phase = np.sign(start)
    y = phase * np.logspace(np.log10(start / phase), np.log10(stop / phase), num, endpoint)
    if num > 0:
        y = with_end(y, 0, start)
    if endpoint and num > 1:
        y = with_end(y, -1, stop / phase * phase)  # which is NaN if `start` is, as in NumPy
    return with_axis_and_dtype(y, axis, dtype)
