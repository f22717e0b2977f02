"""Dense systems. `assume_a` says which entries are read, so only those have a derivative."""

from typing import Any

import numpy as np
import scipy
from scipy import linalg

import minigrad as mg
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import mirrors
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import (
    adjoint,
    hermitian,
    identity,
    on_columns,
    operand,
    square,
    stackable,
    transpose,
    triangle,
)

__all__ = ["det", "inv", "solve"]

POSITIVE = ("pos", "positive definite")
SOLVES_STACKS = np.lib.NumpyVersion(scipy.__version__) >= "1.17.0"


@stackable(columns=True, broadcasts=SOLVES_STACKS)
def solution(a: Array, b: Array, *, assume_a: Any = None) -> Array:
    """By SciPy's solver, which unlike NumPy's warns of a matrix that is singular to rounding."""
    return linalg.solve(a, b, assume_a=assume_a, check_finite=False)


@rules.frule(solution)
def solution_frule(tangents: Tangents, a: Array, b: Array, **how: Any) -> tuple[Array, Array]:
    da, db = tangents
    x = solution(a, b, **how)
    return x, solution(a, db - da @ x, **how)


@rules.rrule(solution)
def solution_rrule(a: Array, b: Array, **how: Any) -> tuple[Array, Pullback]:
    x = solution(a, b, **how)

    def solution_pullback(dx: Array) -> Tangents:
        db = solution(adjoint(a), dx, **how)
        return mg.Thunk(lambda: mg.unbroadcast(-db @ adjoint(x), a)), mg.unbroadcast(db, b)

    return x, solution_pullback


def as_read(a: Array, assume_a: str | None, lower: bool) -> Array:
    """The matrix that SciPy takes `a` for."""
    match assume_a:
        case None | "gen" | "general" | "banded":  # SciPy measures the band itself
            return a
        case "sym" | "symmetric":
            return triangle(a, lower) + transpose(triangle(a, lower, strict=True))
        case "her" | "hermitian" | "pos" | "positive definite":
            return hermitian(a, lower)
        case "lower triangular" | "upper triangular":
            return triangle(a, lower=assume_a == "lower triangular")
        case "diagonal":
            return np.tril(np.triu(a))
        case "tridiagonal":
            return np.tril(np.triu(a, -1), 1)
    raise ValueError(f"{assume_a} is not a recognized matrix structure")


@mirrors(linalg.solve)
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a, b = square(a, check_finite), operand(b, check_finite)
    if transposed and (np.iscomplexobj(a) or np.iscomplexobj(b)):
        raise NotImplementedError("scipy.linalg.solve cannot transpose a complex system.")

    read = as_read(a, assume_a, lower)
    # Told nothing, SciPy finds the structure itself, but does not insist on a definite matrix.
    told = assume_a if assume_a in (*POSITIVE, "gen", "general") else None

    def solver(b: Array) -> Array:
        return solution(transpose(read) if transposed else read, b, assume_a=told)

    if a.shape == (1, 1) and b.ndim == 1:  # SciPy divides a vector of any length by a number
        return solver(b[None])[0]
    return on_columns(solver, b, a.shape[-1])


@mirrors(linalg.inv)
def inv(
    a: Array,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    a = square(a, check_finite)
    return solve(a, identity(a), lower, check_finite=False, assume_a=assume_a)


@mirrors(linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = square(a, check_finite)
    return np.linalg.det(a.astype(np.promote_types(a.dtype, np.float64)))  # as SciPy widens it
