"""Structured matrices, built by indexing and joining."""

import numpy as np
from scipy import linalg

from minigrad.extend import as_array, conj
from minigrad.typing import Array
from minigrad_scipy._common import mirrors, unsupported

__all__ = ["block_diag", "circulant", "hankel", "khatri_rao", "toeplitz"]


@mirrors(linalg.block_diag)
def block_diag(*arrs: Array) -> Array:
    blocks = [np.atleast_2d(as_array(a)) for a in arrs]
    stack = np.broadcast_shapes(*[a.shape[:-2] for a in blocks])
    before, after, rows = 0, sum(a.shape[-1] for a in blocks), []
    for a in blocks:
        height, width = a.shape[-2:]
        after -= width
        left, right = (np.zeros((*stack, height, n), a.dtype) for n in (before, after))
        rows.append(np.concatenate([left, np.broadcast_to(a, (*stack, height, width)), right], -1))
        before += width
    return np.concatenate(rows, axis=-2)


def vector(name: str, x: Array) -> Array:
    x = np.atleast_1d(as_array(x))
    if x.ndim > 1:  # some versions of SciPy flatten it, and others make a stack
        unsupported(f"{name} of an array of shape {x.shape}", "Use np.ravel or mg.vmap.")
    return x


@mirrors(linalg.toeplitz)
def toeplitz(c: Array, r: Array = None) -> Array:
    c = vector("toeplitz", c)
    r = conj(c) if r is None else vector("toeplitz", r)
    diagonals = np.concatenate([c[::-1], r[1:]])
    return diagonals[np.add.outer(np.arange(len(c))[::-1], np.arange(len(r)))]


@mirrors(linalg.hankel)
def hankel(c: Array, r: Array = None) -> Array:
    c = vector("hankel", c)
    r = np.zeros(c.shape, c.dtype) if r is None else vector("hankel", r)
    return np.concatenate([c, r[1:]])[np.add.outer(np.arange(len(c)), np.arange(len(r)))]


@mirrors(linalg.circulant)
def circulant(c: Array) -> Array:
    c = np.atleast_1d(as_array(c))
    steps = np.arange(c.shape[-1])
    return c[..., np.subtract.outer(steps, steps)]


@mirrors(linalg.khatri_rao)
def khatri_rao(a: Array, b: Array) -> Array:
    a, b = as_array(a), as_array(b)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-1]:
        raise ValueError("khatri_rao needs two matrices with the same number of columns")
    products = a[..., :, None, :] * b[..., None, :, :]
    return products.reshape(*products.shape[:-3], a.shape[-2] * b.shape[-2], a.shape[-1])
