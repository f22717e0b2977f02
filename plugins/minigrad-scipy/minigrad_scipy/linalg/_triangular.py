"""Triangular systems, and the Cholesky factorisation that makes them."""

from typing import Any

import numpy as np
from scipy import linalg

import minigrad as mg
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import mirrors
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import (
    adjoint,
    on_columns,
    operand,
    square,
    stackable,
    transpose,
    triangle,
)

__all__ = ["cho_factor", "cho_solve", "cholesky", "solve_triangular"]

# Before 1.18, SciPy's cho_factor leaves the triangle that it does not read as it was.
KEEPS_OTHER_TRIANGLE = bool(linalg.cho_factor(np.tri(2))[0][1, 0])


@stackable(columns=True)
def substitute(a: Array, b: Array, *, lower: bool, unit: bool = False) -> Array:
    return linalg.solve_triangular(a, b, lower=lower, unit_diagonal=unit, check_finite=False)


@rules.frule(substitute)
def substitute_frule(
    tangents: Tangents, a: Array, b: Array, *, lower: bool, unit: bool = False
) -> tuple[Array, Array]:
    da, db = tangents
    x = substitute(a, b, lower=lower, unit=unit)
    if not isinstance(da, mg.AbstractZero):
        db = db - triangle(da, lower, strict=unit) @ x
    return x, substitute(a, db, lower=lower, unit=unit)


@rules.rrule(substitute)
def substitute_rrule(
    a: Array, b: Array, *, lower: bool, unit: bool = False
) -> tuple[Array, Pullback]:
    x = substitute(a, b, lower=lower, unit=unit)

    def substitute_pullback(dx: Array) -> Tangents:
        db = substitute(adjoint(a), dx, lower=not lower, unit=unit)
        da = mg.Thunk(lambda: mg.unbroadcast(-triangle(db @ adjoint(x), lower, strict=unit), a))
        return da, mg.unbroadcast(db, b)

    return x, substitute_pullback


def transposed_as(a: Array, trans: Any) -> tuple[Array, bool]:
    """`a` as SciPy's `trans` asks for it, and whether that swaps its triangles."""
    if trans in (0, "N"):
        return a, False
    if trans not in (1, "T", 2, "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return transpose(a) if trans in (1, "T") else adjoint(a), True


@mirrors(linalg.solve_triangular)
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    a, swapped = transposed_as(square(a, check_finite), trans)
    return on_columns(
        lambda b: substitute(a, b, lower=bool(lower) != swapped, unit=bool(unit_diagonal)),
        operand(b, check_finite),
        a.shape[-1],
    )


@mirrors(linalg.cholesky)
def cholesky(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    a = square(a, check_finite)
    return np.linalg.cholesky(a) if lower else transpose(np.linalg.cholesky(transpose(a)))


@mirrors(linalg.cho_factor)
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    a = square(a, check_finite)
    c = cholesky(a, lower, check_finite=False)
    return c + triangle(a, not lower, strict=True) if KEEPS_OTHER_TRIANGLE else c, lower


@mirrors(linalg.cho_solve)
def cho_solve(
    c_and_lower: tuple[Array, bool], b: Array, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    c, lower = c_and_lower
    if np.ndim(lower):  # for a stack, SciPy's cho_factor gives the flag once for each matrix
        (lower,) = np.unique(lower)
    c = square(c, check_finite)
    left, right = (c, adjoint(c)) if lower else (adjoint(c), c)
    return on_columns(
        lambda b: substitute(right, substitute(left, b, lower=True), lower=False),
        operand(b, check_finite),
        c.shape[-1],
    )
