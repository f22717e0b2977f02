"""Products of vectors and tensors that decompose into `matmul`, `einsum` or `multiply`."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from minigrad.extend import as_array, conj, on_one_device
from minigrad.rules.products import rules
from minigrad.rules.products.einsum import einsum
from minigrad.typing import Array


@rules.decompose(np.linalg.tensordot)
@rules.decompose(np.tensordot)
def tensordot(a: Array, b: Array, axes: Any = 2) -> Array:
    a, b = as_array(a), as_array(b)
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed_a, summed_b = map(normalize_axis_tuple, pair, (a.ndim, b.ndim))
    if [a.shape[i] for i in summed_a] != [b.shape[i] for i in summed_b]:
        raise ValueError("shape-mismatch for sum")
    free_a = tuple(i for i in range(a.ndim) if i not in summed_a)
    free_b = tuple(i for i in range(b.ndim) if i not in summed_b)
    y = as_matrix(a, free_a, summed_a) @ as_matrix(b, summed_b, free_b)
    shape = (*(a.shape[i] for i in free_a), *(b.shape[i] for i in free_b))
    return y if y.shape == shape else y.reshape(shape)


def as_matrix(x: Array, rows: tuple[int, ...], columns: tuple[int, ...]) -> Array:
    shape = tuple(math.prod(x.shape[i] for i in axes) for axes in (rows, columns))
    if rows + columns != tuple(range(x.ndim)):
        x = x.transpose(rows + columns)
    return x if x.shape == shape else x.reshape(shape)


@rules.decompose(np.inner)
def inner(a: Array, b: Array) -> Array:
    a, b = as_array(a), as_array(b)
    if not (a.ndim and b.ndim):
        return a * b
    return a @ b if b.ndim == 1 else tensordot(a, b, (-1, -1))


@rules.decompose(np.outer)
def outer(a: Array, b: Array) -> Array:
    a, b = on_one_device([a, b])
    return np.reshape(a, (-1, 1)) * np.ravel(b)


@rules.decompose(np.vdot)
def vdot(a: Array, b: Array) -> Array:
    return conj(np.ravel(a)) @ np.ravel(b)


@rules.decompose(np.linalg.vecdot)
@rules.decompose(np.vecdot)
def vecdot(a: Array, b: Array, *, axis: int = -1, keepdims: bool = False) -> Array:
    if axis != -1:
        a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    if not np.ndim(a) or np.shape(a)[-1:] != np.shape(b)[-1:]:
        raise ValueError("vecdot: the vectors must have the same length")
    y = einsum("...i,...i->...", conj(a), b)
    return np.expand_dims(y, axis) if keepdims else y


def matvec(a: Array, x: Array) -> Array:
    if np.ndim(a) < 2 or np.ndim(x) < 1:
        raise ValueError("matvec: the operands must be a matrix and a vector, or stacks of them")
    return (a @ x[..., None])[..., 0]


def vecmat(x: Array, a: Array) -> Array:
    return matvec(np.swapaxes(a, -1, -2), conj(x))


for product in (matvec, vecmat):
    if hasattr(np, product.__name__):  # from NumPy 2.2
        rules.decompose(getattr(np, product.__name__))(product)


@rules.decompose(np.kron)
def kron(a: Array, b: Array) -> Array:
    a, b = on_one_device([a, b])
    ndim = max(np.ndim(a), np.ndim(b))
    outside, inside = ((1,) * (ndim - np.ndim(x)) + np.shape(x) for x in (a, b))
    a = np.reshape(a, [n for size in outside for n in (size, 1)])
    b = np.reshape(b, [n for size in inside for n in (1, size)])
    y = a * b
    return y.reshape([m * n for m, n in zip(outside, inside, strict=True)]) if ndim else y


@rules.decompose(np.cross)
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    a, b = (
        x if x.shape[-1] == 3 else np.concatenate([x, np.zeros_like(x[..., :1])], axis=-1)
        for x in (a, b)
    )
    j, k = np.array([1, 2, 0]), np.array([2, 0, 1])  # yᵢ = aⱼbₖ - aₖbⱼ for cyclic (i, j, k)
    return np.moveaxis(a[..., j] * b[..., k] - a[..., k] * b[..., j], -1, axisc)


@rules.decompose(np.linalg.cross)
def linalg_cross(a: Array, b: Array, *, axis: int = -1) -> Array:
    if a.shape[axis] != 3 or b.shape[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(a, b, axis=axis)


@rules.decompose(np.linalg.outer)
def linalg_outer(a: Array, b: Array) -> Array:
    if np.ndim(a) != 1 or np.ndim(b) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(a, b)


rules.decompose(np.linalg.matmul)(lambda a, b: np.matmul(a, b))


@rules.decompose(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Array]) -> Array:
    """Multiply in the cheapest order, which dynamic programming finds."""
    arrays = list(arrays)
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(arrays) == 2:
        return np.dot(*arrays)
    first, *middle, last = map(np.shape, arrays)
    if len(first) not in (1, 2) or len(last) not in (1, 2) or any(len(s) != 2 for s in middle):
        raise np.linalg.LinAlgError("multi_dot takes matrices, and a vector at either end")
    sizes = [math.prod(first[:-1]), first[-1], *(shape[1] for shape in middle), math.prod(last[1:])]

    @functools.cache
    def best(start: int, stop: int) -> tuple[int, int]:
        """The least cost of the product of `arrays[start:stop]`, and where to split it."""
        options = [
            (best(start, k)[0] + best(k, stop)[0] + sizes[start] * sizes[k] * sizes[stop], k)
            for k in range(start + 1, stop)
        ]
        return min(options, default=(0, start))

    def product(start: int, stop: int) -> Array:
        split = best(start, stop)[1]
        return arrays[start] if split == start else product(start, split) @ product(split, stop)

    return product(0, len(arrays))
