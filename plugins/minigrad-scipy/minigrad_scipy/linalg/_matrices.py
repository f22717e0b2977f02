"""Stacks of matrices: checking them as SciPy does, and primitives that broadcast over them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad.extend import align_examples, as_inexact, conj
from minigrad.typing import Array, Function
from minigrad_scipy._common import checked
from minigrad_scipy._rules import rules


def operand(a: Array, check_finite: bool = False) -> Array:
    """An array of one of LAPACK's dtypes."""
    a = as_inexact(a, np.float32)
    if not check_finite:
        return a
    return checked(a, np.isfinite(a), message="array must not contain infs or NaNs")


def square(a: Array, check_finite: bool = False) -> Array:
    a = operand(a, check_finite)
    a = a if a.ndim >= 2 else np.atleast_2d(a)
    if a.shape[-1] != a.shape[-2]:
        raise ValueError(f"expected a square matrix, got shape {a.shape}")
    return a


def transpose(a: Array) -> Array:
    return np.swapaxes(a, -1, -2)


def adjoint(a: Array) -> Array:
    return conj(transpose(a))


def identity(a: Array) -> Array:
    return np.eye(a.shape[-1], dtype=a.dtype)


def triangle(a: Array, lower: bool, strict: bool = False) -> Array:
    return np.tril(a, -int(strict)) if lower else np.triu(a, int(strict))


def hermitian(a: Array, lower: bool) -> Array:
    """The Hermitian matrix that one triangle of `a` stands for."""
    half = triangle(a, lower, strict=True)
    return half + adjoint(half) + np.where(np.eye(a.shape[-1], dtype=bool), np.real(a), 0)


def on_columns(solver: Function, b: Array, rows: int) -> Array:
    """Apply a solver for matrices of right-hand sides to `b`, which may be one vector."""
    b = b if b.ndim else b[None]
    if b.shape[-min(b.ndim, 2)] != rows:
        raise ValueError(f"incompatible shapes: the matrix has {rows} rows, and b is {b.shape}")
    return solver(b[:, None])[..., 0] if b.ndim == 1 else solver(b)


def _each(function: Function, matrices: tuple[Array, ...], stack: tuple[int, ...]) -> Array:
    """Call `function` on each matrix of a stack, and stack each of its results."""
    if 0 in stack:  # no matrix to call it on, yet the results need a shape
        ones = [np.eye(*a.shape[-2:], dtype=a.dtype) + 1 for a in matrices]
        results = [function(*ones)]
    else:
        spread = [np.broadcast_to(a, stack + a.shape[-2:]) for a in matrices]
        results = [function(*[a[i] for a in spread]) for i in np.ndindex(stack)]

    def stacked(column: Any) -> Array:
        return np.stack(column)[: np.prod(stack)].reshape(stack + column[0].shape)

    if isinstance(results[0], tuple):
        return tuple(map(stacked, zip(*results, strict=True)))
    return stacked(results)


def stackable(*, columns: bool = False, broadcasts: bool = False) -> Callable[[Function], Function]:
    """Make a function of plain matrices a primitive that broadcasts over leading axes.

    With `columns`, it treats each column of its second argument alone, so a stack of those
    against one matrix takes a single call. With `broadcasts`, it takes stacks itself. It is not
    pure: LAPACK's routines raise and warn.
    """

    def decorate(function: Function) -> Function:
        @mg.primitive
        @functools.wraps(function)
        def primitive(*matrices: Array, **options: Any) -> Array:
            call = functools.partial(function, **options)
            if not (stack := np.broadcast_shapes(*[a.shape[:-2] for a in matrices])):
                return call(*matrices)
            if not (columns and matrices[0].ndim == 2 and matrices[1].size):
                return (
                    call(*matrices) if broadcasts and all(stack) else _each(call, matrices, stack)
                )
            a, b = matrices[0], np.moveaxis(matrices[1], -2, 0)
            return np.moveaxis(call(a, b.reshape(len(b), -1)).reshape(b.shape), 0, -2)

        @rules.batch(primitive)
        def batch(batched: tuple[bool, ...], *matrices: Array, **options: Any) -> Array:
            return primitive(*align_examples(batched, matrices), **options)

        return primitive

    return decorate
