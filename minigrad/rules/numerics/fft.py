"""Fourier transforms. Four have rules; those over several axes take one axis at a time.

Each is linear, and its adjoint is the transform in the other direction with the scale unchanged.
"""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minigrad.extend import concrete, conj, is_on_device, on_device_of
from minigrad.rules.common import Axis, Batched, for_each
from minigrad.rules.numerics import rules
from minigrad.rules.shapes.reshaping import items_along
from minigrad.typing import Array, Function, Pullback, Tangents


def opposite(norm: Any) -> Any:
    """The `norm` that gives the other direction the scale that `norm` gives this one."""
    return {None: "forward", "backward": "forward", "forward": "backward"}.get(norm, norm)


def with_length(x: Array, length: int, axis: int) -> Array:
    """Cut an axis or pad it with zeros, as `n=` does. The adjoint restores the old length."""
    axis = normalize_axis_index(axis, x.ndim)
    missing = length - x.shape[axis]
    if missing <= 0:
        return items_along(x, axis, slice(length)) if missing else x
    return np.pad(x, [(0, missing if a == axis else 0) for a in range(x.ndim)])


def irfft_adjoint(dy: Array, n: int, axis: int, norm: Any) -> Array:
    """Each frequency but 0 and n/2 stands for its negative too, and so counts twice."""
    spectrum, end = np.fft.rfft(dy, axis=axis, norm=norm), (n + 1) // 2
    constant, paired, highest = np.split(spectrum, [1, end], axis)
    return np.concatenate([constant, 2 * paired, highest], axis)


def irfft(x: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    """The adjoint assumes that the imaginary parts at 0 and n/2 are ignored. cuFFT may use them."""
    if is_on_device(x) and x.dtype.kind == "c":
        axis = normalize_axis_index(axis, x.ndim)
        count = x.shape[axis]
        frequencies = np.arange(count).reshape(-1, *[1] * (x.ndim - axis - 1))
        is_real = (frequencies == 0) | (2 * frequencies == (n or 2 * count - 2))
        x = np.where(on_device_of(x, is_real), np.real(x), x)
    return np.fft.irfft(x, n, axis, norm)


def transform_rules(transform: Function, adjoint: Function) -> None:
    run = irfft if transform is np.fft.irfft else transform

    @rules.frule(transform)
    def transform_frule(tangents: Tangents, x: Array, **options: Any) -> tuple[Array, Array]:
        return run(x, **options), run(tangents[0], **options)

    @rules.rrule(transform)
    def transform_rrule(
        x: Array, n: int | None = None, axis: int = -1, norm: Any = None
    ) -> tuple[Array, Pullback]:
        y = run(x, n, axis, norm)
        length = x.shape[axis]
        points = (n or length) if transform is np.fft.rfft else y.shape[axis]
        return y, lambda dy: (with_length(adjoint(dy, points, axis, opposite(norm)), length, axis),)

    @rules.batch(transform)
    def transform_batch(batched: Batched, x: Array, axis: int = -1, **options: Any) -> Array:
        return transform(x, axis=normalize_axis_index(axis, x.ndim - 1) + 1, **options)


transform_rules(np.fft.fft, np.fft.ifft)
transform_rules(np.fft.ifft, np.fft.fft)
transform_rules(np.fft.rfft, np.fft.ifft)  # which pads the missing half with zeros
transform_rules(np.fft.irfft, irfft_adjoint)


@rules.decompose(np.fft.hfft)
def hfft(x: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    return np.fft.irfft(conj(x), n, axis, opposite(norm))


@rules.decompose(np.fft.ihfft)
def ihfft(x: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    return conj(np.fft.rfft(x, n, axis, opposite(norm)))


def lengths_and_axes(x: Array, s: Any, axes: Any, to_real: bool) -> list[tuple[int | None, int]]:
    """The `n` and the `axis` of each step of a transform over several axes."""
    if axes is None:
        axes = range(x.ndim) if s is None else range(-len(s), 0)
    if s is None:
        s = [x.shape[axis] for axis in axes]
        if to_real:
            s[-1] = 2 * (s[-1] - 1)
    if len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    return [(x.shape[axis] if n == -1 else n, axis) for n, axis in zip(s, axes, strict=True)]


def several_axes(fft2: Function, fftn: Function, last: Function, others: Function) -> None:
    """`last` transforms the last of the axes, and `others` the rest."""
    to_real = last is np.fft.irfft

    @rules.decompose(fftn)
    def axis_by_axis(x: Array, s: Any = None, axes: Any = None, norm: Any = None) -> Array:
        steps = lengths_and_axes(x, concrete(s), axes, to_real)
        order = range(len(steps))
        # `rfft` needs a real input, so it goes first. `irfft` gives a real result, so it goes last.
        for i in order if to_real else reversed(order):
            transform = last if i == order[-1] else others
            x = transform(x, *steps[i], norm)
        return x

    @rules.decompose(fft2)
    def two_axes(x: Array, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Array:
        return axis_by_axis(x, s, axes, norm)


several_axes(np.fft.fft2, np.fft.fftn, np.fft.fft, np.fft.fft)
several_axes(np.fft.ifft2, np.fft.ifftn, np.fft.ifft, np.fft.ifft)
several_axes(np.fft.rfft2, np.fft.rfftn, np.fft.rfft, np.fft.fft)
several_axes(np.fft.irfft2, np.fft.irfftn, np.fft.irfft, np.fft.ifft)


@for_each(rules.decompose, np.fft.fftshift, np.fft.ifftshift)
def rolled_by_half(func: Function, x: Array, axes: Axis = None) -> Array:
    sign = 1 if func is np.fft.fftshift else -1
    axes = range(x.ndim) if axes is None else axes
    axes = normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)
