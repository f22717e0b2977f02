"""Sylvester's equation A X + X B = Q, and the Lyapunov equations that reduce to it."""

import numpy as np
from scipy import linalg

import minigrad as mg
from minigrad.extend import conj
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import mirrors
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import adjoint, identity, operand, square, stackable
from minigrad_scipy.linalg._solve import solution

__all__ = ["solve_continuous_lyapunov", "solve_discrete_lyapunov", "solve_sylvester"]


@stackable()
def sylvester(a: Array, b: Array, q: Array, *, is_lyapunov: bool = False) -> Array:
    """With `is_lyapunov`, B is Aᴴ: SciPy's solver for that case warns if it is singular."""
    # One dtype for all: a real Schur form is not triangular, which LAPACK's complex solver needs.
    dtype = np.result_type(a, b, q)
    if is_lyapunov:
        return linalg.solve_continuous_lyapunov(a.astype(dtype), q.astype(dtype))
    return linalg.solve_sylvester(a.astype(dtype), b.astype(dtype), q.astype(dtype))


@rules.frule(sylvester)
def sylvester_frule(
    tangents: Tangents, a: Array, b: Array, q: Array, **how: bool
) -> tuple[Array, Array]:
    da, db, dq = tangents
    x = sylvester(a, b, q, **how)
    return x, sylvester(a, b, dq - da @ x - x @ db)


@rules.rrule(sylvester)
def sylvester_rrule(a: Array, b: Array, q: Array, **how: bool) -> tuple[Array, Pullback]:
    x = sylvester(a, b, q, **how)

    def sylvester_pullback(dx: Array) -> Tangents:
        dq = sylvester(adjoint(a), adjoint(b), dx)
        return (
            mg.Thunk(lambda: mg.unbroadcast(-dq @ adjoint(x), a)),
            mg.Thunk(lambda: mg.unbroadcast(-adjoint(x) @ dq, b)),
            mg.unbroadcast(dq, q),
        )

    return x, sylvester_pullback


@mirrors(linalg.solve_sylvester)
def solve_sylvester(a: Array, b: Array, q: Array) -> Array:
    return sylvester(square(a), square(b), operand(q))


@mirrors(linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a: Array, q: Array) -> Array:
    a = square(a)
    return sylvester(a, adjoint(a), square(q, check_finite=True), is_lyapunov=True)


@mirrors(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Array, q: Array, method: str | None = None) -> Array:
    a, q = square(a, check_finite=True), square(q, check_finite=True)
    n = a.shape[-1]
    match (("direct" if n < 10 else "bilinear") if method is None else method).lower():
        case "direct":  # (I - A ⊗ Ā) vec(X) = vec(Q)
            product = a[..., :, None, :, None] * conj(a)[..., None, :, None, :]
            system = np.eye(n * n) - product.reshape(*a.shape[:-2], n * n, n * n)
            x = solution(square(system, check_finite=True), q.reshape(*q.shape[:-2], n * n, 1))
            return x.reshape(*x.shape[:-2], n, n)
        case "bilinear":  # the Cayley transform of A has a continuous equation with the same X
            one = identity(a).astype(np.float64)
            inverse = np.linalg.inv(a + one)
            cayley = inverse @ (a - one)
            return solve_continuous_lyapunov(cayley, -2 * inverse @ q @ adjoint(inverse))
    raise ValueError(f"Unknown solver {method}")
