"""Functions of a matrix. No rule uses eigenvectors, so repeated eigenvalues are no trouble.

With f'(A) the linear map from dA to df, the adjoint of f'(A) is f'(Aᴴ) for each of them.
"""

import numpy as np
from scipy import linalg

import minigrad as mg
from minigrad.typing import Array, Function, Pullback, Tangents
from minigrad_scipy._common import mirrors, unsupported
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._equations import sylvester
from minigrad_scipy.linalg._matrices import adjoint, square, stackable

__all__ = ["coshm", "cosm", "expm", "logm", "sinhm", "sinm", "sqrtm"]


def matrix_function(original: Function, derivative: Function) -> Function:
    """A primitive for `original`, whose change along E is `derivative(f(A), A, E)`."""

    @stackable()
    def primitive(a: Array) -> Array:
        return original(a)

    @rules.frule(primitive)
    def frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
        y = primitive(a)
        return y, derivative(y, a, tangents[0])

    @rules.rrule(primitive)
    def rrule(a: Array) -> tuple[Array, Pullback]:
        y = primitive(a)
        return y, lambda dy: (derivative(adjoint(y), adjoint(a), dy),)

    return primitive


def size_of(a: Array) -> Array:
    size = np.sum(np.abs(mg.stop_gradient(a)), axis=(-2, -1), keepdims=True)
    return np.where(size == 0, 1.0, size)


def corner(f: Function, a: Array, e: Array, size: Array) -> Array:
    """f([[A, E], [0, A]]) has f'(A) E in its upper right corner.

    E is scaled to `size` first, since the algorithm for f adapts to the norm of the whole block.
    """
    n, scale = a.shape[-1], size_of(e) / size
    top, bottom = [a, e / scale], [np.zeros_like(a), a]
    block = np.concatenate([np.concatenate(row, axis=-1) for row in (top, bottom)], axis=-2)
    return f(block)[..., :n, n:] * scale


exponential: Function = matrix_function(linalg.expm, lambda y, a, e: corner(exponential, a, e, 1.0))
logarithm: Function = matrix_function(
    linalg.logm, lambda y, a, e: corner(logarithm, a, e, size_of(a))
)
root = matrix_function(linalg.sqrtm, lambda y, a, e: sylvester(y, y, e))  # Y dY + dY Y = dA


@mirrors(linalg.expm)
def expm(A: Array) -> Array:
    return exponential(square(A))


def refuse(name: str, options: dict[str, object]) -> None:
    if options:
        unsupported(f"{name} with {', '.join(options)}", "Leave it out: SciPy has deprecated it.")


@mirrors(linalg.logm)
def logm(A: Array, **deprecated: object) -> Array:
    refuse("logm", deprecated)
    return logarithm(square(A))


@mirrors(linalg.sqrtm)
def sqrtm(A: Array, **deprecated: object) -> Array:
    refuse("sqrtm", deprecated)
    return root(square(A))


@mirrors(linalg.coshm)
def coshm(A: Array) -> Array:
    return (expm(A) + expm(-square(A))) / 2


@mirrors(linalg.sinhm)
def sinhm(A: Array) -> Array:
    return (expm(A) - expm(-square(A))) / 2


@mirrors(linalg.cosm)
def cosm(A: Array) -> Array:
    a = square(A)
    return coshm(1j * a) if np.iscomplexobj(a) else np.real(expm(1j * a))


@mirrors(linalg.sinm)
def sinm(A: Array) -> Array:
    a = square(A)
    return -1j * sinhm(1j * a) if np.iscomplexobj(a) else np.imag(expm(1j * a))
