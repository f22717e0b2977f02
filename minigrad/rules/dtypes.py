"""Copies, casts and the parts of a complex number. All are linear over the reals."""

from typing import Any

import numpy as np

from minigrad.core.tangents import DOES_NOT_EXIST
from minigrad.core.values import cast
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Batched, Wanted
from minigrad.typing import Array, Pullback, Tangents

rules = RuleSet(pure=True)

# The engine casts each cotangent to the dtype of its argument.
rules.linear_rule(np.copy, lambda dy, **layout: dy)
rules.linear_rule(np.real, lambda dy: dy)
rules.linear_rule(np.imag, lambda dy: 1j * dy)
rules.linear_rule(np.conjugate, np.conjugate)


@rules.frule(np.astype)
def astype_frule(tangents: Tangents, x: Array, dtype: Any) -> tuple[Array, Array]:
    y = x.astype(dtype)
    return y, cast(tangents[0], y.dtype) if y.dtype.kind in "fc" else DOES_NOT_EXIST


@rules.rrule(np.astype, selective=True)
def astype_rrule(wanted: Wanted, x: Array, dtype: Any) -> tuple[Array, Pullback]:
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
