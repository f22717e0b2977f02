"""The factorisations with a triangular factor: Cholesky and QR."""

import numpy as np

from minigrad.registry.ruleset import RuleSet
from minigrad.rules.matrices import (
    adjoint,
    batch_as_stack,
    from_lower,
    lower_half,
    onto_lower,
    require_matrices,
)
from minigrad.typing import Array, Pullback, Tangents

rules = RuleSet(pure=True)


@rules.frule(np.linalg.cholesky)
def cholesky_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # From A = L Lᴴ: L⁻¹ dA L⁻ᴴ = X + Xᴴ, where X = L⁻¹ dL is lower triangular.
    factor = np.linalg.cholesky(a)
    inverse = np.linalg.inv(factor)
    return factor, factor @ lower_half(inverse @ from_lower(tangents[0]) @ adjoint(inverse))


@rules.rrule(np.linalg.cholesky)
def cholesky_rrule(a: Array) -> tuple[Array, Pullback]:
    factor = np.linalg.cholesky(a)

    def cholesky_pullback(dy: Array) -> Tangents:
        inverse = np.linalg.inv(factor)
        # The zeros above the diagonal are constants, so even a NaN there must not count.
        inner = lower_half(adjoint(factor) @ np.tril(dy))
        return (onto_lower(adjoint(inverse) @ inner @ inverse),)

    return factor, cholesky_pullback


@rules.decompose(np.linalg.cholesky)
def cholesky(a: Array, *, upper: bool | None = None) -> Array:
    if upper is None:
        return None
    require_matrices(a.ndim)
    return adjoint(np.linalg.cholesky(adjoint(a))) if upper else np.linalg.cholesky(a)


batch_as_stack(rules, np.linalg.cholesky)
