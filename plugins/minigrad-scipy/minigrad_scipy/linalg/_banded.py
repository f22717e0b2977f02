"""Banded systems, in time linear in their size. A[i, j] is stored at ab[upper + i - j, j]."""

import numpy as np
from scipy import linalg

import minigrad as mg
from minigrad.extend import conj
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import checked, mirrors
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import on_columns, operand, stackable, transpose

__all__ = ["solve_banded", "solveh_banded"]


def shifted(x: Array, by: int) -> Array:
    """y[..., j] = x[..., j + by], and 0 where that is off the end."""
    source = np.arange(x.shape[-1]) + by
    return np.where((source >= 0) & (source < x.shape[-1]), np.roll(x, -by, axis=-1), 0)


def offsets(ab: Array, upper: int) -> range:
    """i - j for each row of the storage."""
    return range(-upper, ab.shape[-2] - upper)


def band_adjoint(ab: Array, upper: int) -> Array:
    rows = [shifted(ab[..., upper + k, :], -k) for k in reversed(offsets(ab, upper))]
    return conj(np.stack(rows, axis=-2))


def band_product(ab: Array, x: Array, upper: int) -> Array:
    terms = [shifted(ab[..., upper + k, None, :] * transpose(x), -k) for k in offsets(ab, upper)]
    return transpose(sum(terms[1:], terms[0]))


@stackable(columns=True)
def band_solve(ab: Array, b: Array, *, upper: int) -> Array:
    b = b.astype(np.result_type(ab, b))
    return linalg.solve_banded((len(ab) - 1 - upper, upper), ab, b, check_finite=False)


@rules.frule(band_solve)
def band_solve_frule(tangents: Tangents, ab: Array, b: Array, *, upper: int) -> tuple[Array, Array]:
    dab, db = tangents
    x = band_solve(ab, b, upper=upper)
    if not isinstance(dab, mg.AbstractZero):
        db = db - band_product(dab, x, upper)
    return x, band_solve(ab, db, upper=upper)


@rules.rrule(band_solve)
def band_solve_rrule(ab: Array, b: Array, *, upper: int) -> tuple[Array, Pullback]:
    x = band_solve(ab, b, upper=upper)

    def band_solve_pullback(dx: Array) -> Tangents:
        db = band_solve(band_adjoint(ab, upper), dx, upper=ab.shape[-2] - 1 - upper)

        def dab() -> Array:  # the band of -db xᴴ
            left, right = transpose(db), conj(transpose(x))
            rows = [np.sum(shifted(left, k) * right, axis=-2) for k in offsets(ab, upper)]
            return mg.unbroadcast(-np.stack(rows, axis=-2), ab)

        return mg.Thunk(dab), mg.unbroadcast(db, b)

    return x, band_solve_pullback


@stackable()
def is_positive_definite(ab: Array) -> Array:
    """For the lower half of a Hermitian band. The answer is a 1 x 1 matrix."""
    try:
        linalg.cholesky_banded(ab, lower=True, check_finite=False)
    except linalg.LinAlgError:
        return np.array([[False]])
    return np.array([[True]])


rules.non_differentiable(is_positive_definite)


@mirrors(linalg.solve_banded)
def solve_banded(
    l_and_u: tuple[int, int],
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    (lower, upper), ab = map(int, l_and_u), operand(ab, check_finite)
    if ab.ndim < 2 or ab.shape[-2] != lower + upper + 1:
        raise ValueError(f"ab must have l + u + 1 = {lower + upper + 1} rows, not shape {ab.shape}")
    b = operand(b, check_finite)
    return on_columns(lambda b: band_solve(ab, b, upper=upper), b, ab.shape[-1])


@mirrors(linalg.solveh_banded)
def solveh_banded(
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    ab, b = operand(ab, check_finite), operand(b, check_finite)
    width = ab.shape[-2] - 1
    below = ab if lower else band_adjoint(ab, width)
    below = checked(
        below,
        is_positive_definite(below),
        message="the matrix is not positive definite",
        error=linalg.LinAlgError,
    )
    rows = [band_adjoint(below, 0)[..., :-1, :], np.real(below[..., :1, :]), below[..., 1:, :]]
    return solve_banded((width, width), np.concatenate(rows, axis=-2), b, check_finite=False)
