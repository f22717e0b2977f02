"""Dense systems. `assume_a` says which entries are read, so only those have a derivative."""

import numpy as np
from scipy import linalg

from minigrad.typing import Array
from minigrad_scipy._common import mirrors
from minigrad_scipy.linalg._matrices import (
    hermitian,
    identity,
    on_columns,
    operand,
    square,
    transpose,
    triangle,
)
from minigrad_scipy.linalg._triangular import cho_solve, cholesky, substitute

__all__ = ["det", "inv", "solve"]


def as_read(a: Array, assume_a: str | None, lower: bool) -> Array:
    """The matrix that SciPy takes `a` for."""
    match assume_a:
        case None | "gen" | "general" | "banded":  # SciPy measures the band itself
            return a
        case "sym" | "symmetric":
            return triangle(a, lower) + transpose(triangle(a, lower, strict=True))
        case "her" | "hermitian":
            return hermitian(a, lower)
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

    def solver(b: Array) -> Array:
        if assume_a in ("pos", "positive definite"):
            return cho_solve((cholesky(a, lower, check_finite=False), lower), b, check_finite=False)
        if assume_a in ("lower triangular", "upper triangular"):
            is_lower = (assume_a == "lower triangular") != bool(transposed)
            return substitute(transpose(a) if transposed else a, b, lower=is_lower)
        read = as_read(a, assume_a, lower)
        return np.linalg.solve(transpose(read) if transposed else read, b)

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
    if assume_a is None:
        return np.linalg.inv(a)
    return solve(a, identity(a), lower, check_finite=False, assume_a=assume_a)


@mirrors(linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = square(a, check_finite)
    return np.linalg.det(a.astype(np.promote_types(a.dtype, np.float64)))  # as SciPy widens it
