"""Copies, casts and the parts of a complex number. The rules are linear over the reals."""

from typing import Any

import numpy as np

from minigrad.extend import DOES_NOT_EXIST, as_array, cast, holds_everywhere
from minigrad.rules.common import Batched, for_each, is_complex
from minigrad.rules.elementwise import rules
from minigrad.typing import Array, Function, Pullback, Tangents

# The engine casts each cotangent to the dtype of its argument.
rules.linear_rule(np.copy, lambda dy, **layout: dy)
rules.linear_rule(np.real, lambda dy: dy)
rules.linear_rule(np.imag, lambda dy: dy * 1j)
rules.linear_rule(np.conjugate, np.conjugate)


@rules.frule(np.astype)
def astype_frule(tangents: Tangents, x: Array, dtype: Any) -> tuple[Array, Array]:
    y = x.astype(dtype)
    dy = cast(tangents[0], y.dtype) if y.dtype.kind in "fc" else DOES_NOT_EXIST
    return y, dy


@rules.rrule(np.astype)
def astype_rrule(x: Array, dtype: Any) -> tuple[Array, Pullback]:
    return x.astype(dtype), lambda dy: (dy, DOES_NOT_EXIST)


@rules.batch(np.astype)
def astype_batch(batched: Batched, x: Array, dtype: Any) -> Array:
    return x.astype(dtype)


@rules.batch(np.copy)
def copy_batch(batched: Batched, x: Array, order: Any = "K", subok: bool = False) -> Array:
    if order == "F":  # each example in Fortran order, one after the other
        flipped = (0, *range(x.ndim - 1, 0, -1))
        return np.copy(x.transpose(flipped), order="C").transpose(flipped)
    return np.copy(x, order=order)


rules.batch(np.real)(lambda batched, x: np.real(x))
rules.batch(np.imag)(lambda batched, x: np.imag(x))


# The functions below choose between a real and a complex result by looking at the numbers.
# Each function of `np.emath` then calls the ufunc of the same name. Under `vmap` one complex
# example makes the whole batch complex, as stacking the examples' results would.


@rules.decompose(np.real_if_close)
def real_if_close(a: Array, tol: float = 100) -> Array:
    if not is_complex(a):
        return a
    bound = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return np.real(a) if holds_everywhere(np.abs(np.imag(a)) < bound) else a


def complex_outside(x: Array, low: float = 0.0, high: float = np.inf) -> Array:
    """`x`, as complex numbers if any entry is outside a function's real domain."""
    x = as_array(x)
    if is_complex(x) or holds_everywhere(~((x < low) | (x > high))):
        return x
    is_narrow = x.dtype == np.float32 or (x.dtype.kind in "iu" and x.dtype.itemsize <= 2)
    return x.astype(np.complex64 if is_narrow else np.complex128)


@for_each(rules.decompose, np.emath.sqrt, np.emath.log, np.emath.log2, np.emath.log10)
def complex_below_zero(func: Function, x: Array) -> Array:
    return getattr(np, func.__name__)(complex_outside(x))


@for_each(rules.decompose, np.emath.arcsin, np.emath.arccos, np.emath.arctanh)
def complex_beyond_one(func: Function, x: Array) -> Array:
    return getattr(np, func.__name__)(complex_outside(x, -1.0, 1.0))


@rules.decompose(np.emath.logn)
def logn(n: Array, x: Array) -> Array:
    return np.log(complex_outside(x)) / np.log(complex_outside(n))


@rules.decompose(np.emath.power)
def complex_power(x: Array, p: Array) -> Array:
    p = as_array(p)
    if p.dtype.kind == "i" and not holds_everywhere(p >= 0):
        p = p * 1.0  # NumPy refuses negative integer powers of integers
    return np.power(complex_outside(x), p)
