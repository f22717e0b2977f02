"""Eigenvalues, singular values and their kin: SciPy's conventions on NumPy's rules."""

from typing import Any

import numpy as np
from scipy import linalg

from minigrad.extend import conj
from minigrad.typing import Array, Function
from minigrad_scipy._common import mirrors, unsupported
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import adjoint, hermitian, operand, square, stackable
from minigrad_scipy.linalg._triangular import cholesky, substitute

__all__ = ["eig", "eigh", "eigvals", "eigvalsh", "lstsq", "pinv", "qr", "svd", "svdvals"]


@stackable()
def scipy_eigenvectors(*matrices: Array, general: bool = False, **options: Any) -> Array:
    solver: Function = linalg.eig if general else linalg.eigh
    return solver(*matrices, check_finite=False, **options)[1]


rules.non_differentiable(scipy_eigenvectors)


def signed_like(model: Array, v: Array) -> Array:
    """NumPy calls other LAPACK routines than SciPy, which may choose a vector's other sign."""
    overlap = np.sum(conj(model) * v, axis=-2, keepdims=True)
    return np.where(np.real(overlap) < 0, -v, v)


def standard_problem(a: Array, low: Array, kind: int) -> Array:
    """A Hermitian matrix with the eigenvalues of the problem for A and B = L Lᴴ."""
    if kind == 1:
        return substitute(low, adjoint(substitute(low, a, lower=True)), lower=True)
    return adjoint(low) @ a @ low


@mirrors(linalg.eigh)
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Array:
    if subset_by_value is not None:
        unsupported("eigh with subset_by_value", "Use subset_by_index, or mask the eigenvalues.")
    matrices = [square(x, check_finite) for x in ([a] if b is None else [a, b])]
    a, n = matrices[0], matrices[0].shape[-1]
    options = {"lower": lower, "type": type, "subset_by_index": subset_by_index, "driver": driver}
    first, last = (0, n - 1) if subset_by_index is None else map(int, subset_by_index)
    drivers = ("ev", "evd", "evr", "evx") if b is None else ("gv", "gvd", "gvx")
    if not 0 <= first <= last < n or type not in (1, 2, 3) or driver not in (None, *drivers):
        raise ValueError(f"invalid options for eigh of order {n}: {options}")

    if b is not None:
        low = cholesky(hermitian(matrices[1], lower), lower=True, check_finite=False)
        a = standard_problem(hermitian(a, lower), low, type)
    if eigvals_only:
        return np.linalg.eigvalsh(a, "L" if lower else "U")[..., first : last + 1]
    w, v = (x[..., first : last + 1] for x in np.linalg.eigh(a, "L" if lower else "U"))
    if b is not None:
        v = low @ v if type == 3 else substitute(adjoint(low), v, lower=False)
    return w, signed_like(scipy_eigenvectors(*matrices, **options), v)


@mirrors(linalg.eigvalsh)
def eigvalsh(a: Array, **options: Any) -> Array:
    return eigh(a, eigvals_only=True, **options)


@mirrors(linalg.eig)
def eig(
    a: Array,
    b: Array = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Array:
    if b is not None or left or homogeneous_eigvals:
        unsupported(
            "eig with b, left or homogeneous_eigvals",
            "Use eigh for a Hermitian pair, or else eig of solve(b, a) or of the adjoint.",
        )
    a = square(a, check_finite)
    dtype = np.promote_types(a.dtype, np.complex64)  # NumPy's may be real, and SciPy's never are
    if not right:
        return np.linalg.eigvals(a).astype(dtype)
    w, v = np.linalg.eig(a)
    model = scipy_eigenvectors(a, general=True)
    if np.isrealobj(model):  # from 2.5 on, NumPy's vectors are always complex
        v = np.real(v)
    return w.astype(dtype), signed_like(model, v)


@mirrors(linalg.eigvals)
def eigvals(a: Array, **options: Any) -> Array:
    return eig(a, right=False, **options)


@mirrors(linalg.svd)
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Array:
    if lapack_driver != "gesdd":
        unsupported(f"svd with {lapack_driver=}", "Leave it out, for NumPy's driver gesdd.")
    a = operand(a, check_finite)
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


@mirrors(linalg.svdvals)
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.svdvals(operand(a, check_finite))


@mirrors(linalg.qr)
def qr(
    a: Array,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    if pivoting or mode not in ("full", "economic", "r"):
        unsupported(f"qr with {mode=} and {pivoting=}", "Use mode='economic', without pivoting.")
    a = operand(a, check_finite)
    if mode != "r":
        return tuple(np.linalg.qr(a, "complete" if mode == "full" else "reduced"))
    r: Array = np.linalg.qr(a, "r")
    return (np.concatenate([r, np.zeros_like(a[..., r.shape[-2] :, :])], axis=-2),)


@mirrors(linalg.pinv)
def pinv(
    a: Array,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Array:
    if atol:
        unsupported("pinv with atol", "Give the cut-off as rtol.")
    a = operand(a, check_finite)
    rtol = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if rtol is None else rtol
    inverse = np.linalg.pinv(a, rtol)
    return (inverse, np.linalg.matrix_rank(a, rtol=rtol)) if return_rank else inverse


@mirrors(linalg.lstsq)
def lstsq(
    a: Array,
    b: Array,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Array, ...]:
    if lapack_driver not in (None, "gelsd"):
        unsupported(f"lstsq with {lapack_driver=}", "Leave it out, for NumPy's driver gelsd.")
    a, b = operand(a, check_finite), operand(b, check_finite)
    cond = float(np.finfo(np.result_type(a, b)).eps) if cond is None else cond
    x, residues, rank, s = np.linalg.lstsq(a, b, cond)
    return x, residues[0] if b.ndim == 1 and residues.size else residues, rank, s
