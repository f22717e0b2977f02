"""The LU factorisation with row pivoting, P A = L U. The pivots are constant nearby."""

from typing import Any

import numpy as np
from scipy import linalg

import minigrad as mg
from minigrad.extend import as_array
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import mirrors, unsupported
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import (
    adjoint,
    identity,
    on_columns,
    operand,
    square,
    stackable,
    transpose,
)
from minigrad_scipy.linalg._triangular import substitute, transposed_as

__all__ = ["lu", "lu_factor", "lu_solve"]


@stackable()
def swapped_rows(pivots: Array) -> Array:
    """P as a boolean matrix, from LAPACK's row swaps in a matrix of one row."""
    order = np.arange(pivots.size)
    for row, other in enumerate(pivots[0] % max(pivots.size, 1)):
        order[row], order[other] = order[other], order[row]
    return np.eye(pivots.size, dtype=bool)[order]


rules.non_differentiable(swapped_rows)


def permutation(pivots: Array, like: Array) -> Array:
    return swapped_rows(pivots[..., None, :]).astype(like.dtype)


def triangles(packed: Array) -> tuple[Array, Array]:
    return np.tril(packed, -1) + identity(packed), np.triu(packed)


@stackable()
def factor(a: Array) -> tuple[Array, Array]:
    return linalg.lu_factor(a, check_finite=False)


@rules.frule(factor)
def factor_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # L⁻¹ P dA U⁻¹ = L⁻¹ dL + dU U⁻¹, a strictly lower plus an upper triangle.
    packed, pivots = factor(a)
    low, up = triangles(packed)
    half = substitute(low, permutation(pivots, a) @ tangents[0], lower=True)
    both = transpose(substitute(transpose(up), transpose(half), lower=True))
    return (packed, pivots), (low @ np.tril(both, -1) + np.triu(both) @ up, mg.DoesNotExist())


@rules.rrule(factor)
def factor_rrule(a: Array) -> tuple[Array, Pullback]:
    packed, pivots = factor(a)

    def factor_pullback(cotangents: Tangents) -> Tangents:
        (low, up), dy = triangles(packed), cotangents[0]
        both = np.tril(adjoint(low) @ dy, -1) + np.triu(dy @ adjoint(up))
        half = adjoint(substitute(up, adjoint(both), lower=False))
        return (transpose(permutation(pivots, a)) @ substitute(adjoint(low), half, lower=False),)

    return (packed, pivots), factor_pullback


@mirrors(linalg.lu_factor)
def lu_factor(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = operand(a, check_finite)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        unsupported(f"the LU factors of shape {a.shape}", "Use a square matrix, or linalg.qr.")
    return factor(a)


@mirrors(linalg.lu)
def lu(
    a: Array,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Array, ...]:
    packed, pivots = lu_factor(a, check_finite=check_finite)
    (low, up), p = triangles(packed), transpose(permutation(pivots, np.real(packed)))
    if permute_l:
        return p @ low, up
    return np.argmax(p, axis=-1).astype(np.int32) if p_indices else p, low, up


@mirrors(linalg.lu_solve)
def lu_solve(
    lu_and_piv: tuple[Array, Array],
    b: Array,
    trans: Any = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    packed, swapped = transposed_as(square(lu_and_piv[0]), trans)
    p = permutation(as_array(lu_and_piv[1]), packed)

    def solver(b: Array) -> Array:
        half = substitute(packed, b if swapped else p @ b, lower=True, unit=not swapped)
        x = substitute(packed, half, lower=False, unit=swapped)
        return transpose(p) @ x if swapped else x

    return on_columns(solver, operand(b, check_finite), packed.shape[-1])
