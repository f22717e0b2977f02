"""Matrix products in which an exact zero beats an infinite or NaN factor, for `strong_zeros`.

A product is written with labels, as for `np.einsum`. Each label is on at least two of the three
arrays (the operands and the result), so a cotangent is the same product with the roles swapped.
It is a primitive with the product rule, since a mask would get second derivatives wrong.
"""

import string
from typing import NamedTuple

import numpy as np

from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero
from minigrad.devices.placement import is_on_device
from minigrad.operands.conversion import conj
from minigrad.registry.discovery import own_rules
from minigrad.registry.primitive import primitive
from minigrad.typing import Args, Array, Function, Pullback, Tangents

Labels = tuple[str, str, str]  # of the two operands and the result


@primitive(pure=True, inline=False)
@np.errstate(invalid="ignore")
def strong_contract(a: Array, b: Array, labels: Labels) -> Array:
    def product(left: Array, right: Array) -> Array:
        return np.einsum("{},{}->{}".format(*labels), left, right, optimize=True)

    def count(left: Array, right: Array) -> Array:
        return product(left.astype(np.float64), right.astype(np.float64))

    def signs(x: Array) -> Array:
        return np.where(np.isnan(x), 0, np.sign(x.astype(np.float64)))

    finite_a, finite_b = np.isfinite(a), np.isfinite(b)
    y = product(np.where(finite_a, a, 0), np.where(finite_b, b, 0))
    if not is_on_device(y) and finite_a.all() and finite_b.all():  # a device is not waited for
        return y[()]
    # Count the terms that are not finite. Their sum is NaN unless all are infinities of one sign.
    terms = count(~finite_a, b != 0) + count(a != 0, ~finite_b)
    rest: Array = np.nan
    if y.dtype.kind != "c":
        net = count(signs(a) * ~finite_a, signs(b)) + count(signs(a), signs(b) * ~finite_b)
        rest = np.where(np.abs(net) == terms, net * np.inf, np.nan)
    chosen: Array = np.where(terms == 0, y, rest)
    return chosen.astype(y.dtype)[()]


class Product(NamedTuple):
    """A call as a labelled product. The shapes leave out the axes that only broadcast."""

    a: Array
    b: Array
    labels: Labels
    shapes: tuple[tuple[int, ...], tuple[int, ...]]

    def _fitted(self, x: Array, position: int) -> Array:
        return x if x.shape == self.shapes[position] else x.reshape(self.shapes[position])

    def _of(self, a: Array, b: Array) -> Array:
        if isinstance(a, AbstractZero) or isinstance(b, AbstractZero):
            return ZERO
        return strong_contract(self._fitted(a, 0), self._fitted(b, 1), self.labels)

    def tangent(self, tangents: Tangents) -> Array:
        """d(AB) = dA B + A dB"""
        return self._of(tangents[0], self.b) + self._of(self.a, tangents[1])

    def cotangent(self, dy: Array, position: int) -> Array:
        """dY Bᴴ for the first operand, or Aᴴ dY for the second."""
        left, right, result = self.labels
        if position == 0:
            dx = strong_contract(dy, conj(self._fitted(self.b, 1)), (result, right, left))
        else:
            dx = strong_contract(conj(self._fitted(self.a, 0)), dy, (left, result, right))
        shape = (self.a, self.b)[position].shape
        return dx if dx.shape == shape else dx.reshape(shape)


def is_product(func: Function) -> bool:
    """Whether `func` is `np.matmul`, or the primitive that `np.einsum` decomposes into."""
    return func is np.matmul or hasattr(func, "takes_labels")


def as_product(a: Array, b: Array, labels: Labels | None = None) -> Product:
    """The arguments of either of those."""
    if labels is not None:
        return Product(a, b, labels, (a.shape, b.shape))
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    letters = string.ascii_uppercase[: len(stack)]

    def labelled(x: Array, matrix: str) -> tuple[str, tuple[int, ...]]:
        skipped = len(stack) - len(x.shape[:-2])
        axes = [i for i, size in enumerate(x.shape[:-2], skipped) if size == stack[i]]
        term = "".join(letters[i] for i in axes) + (matrix if x.ndim > 1 else "j")
        return term, (*(stack[i] for i in axes), *x.shape[-2:])

    (left, a_shape), (right, b_shape) = labelled(a, "ij"), labelled(b, "jk")
    result = letters + "".join(c for c in "ik" if c in left + right)
    return Product(a, b, (left, right, result), (a_shape, b_shape))


@own_rules.frule(strong_contract)
def _contract_frule(tangents: Tangents, a: Array, b: Array, labels: Labels) -> tuple[Array, Array]:
    return strong_contract(a, b, labels), as_product(a, b, labels).tangent(tangents)


@own_rules.rrule(strong_contract, selective=True)
def _contract_rrule(wanted: Args, a: Array, b: Array, labels: Labels) -> tuple[Array, Pullback]:
    product = as_product(a, b, labels)

    def contract_pullback(dy: Array) -> Tangents:
        da, db = (product.cotangent(dy, i) if wanted[i] else ZERO for i in range(2))
        return da, db, DOES_NOT_EXIST

    return strong_contract(a, b, labels), contract_pullback


@own_rules.batch(strong_contract)
def _contract_batch(batched: Args, a: Array, b: Array, labels: Labels) -> Array:
    left, right, result = labels
    new = next(c for c in string.ascii_letters if c not in left + right)
    left = new + left if batched[0] else left
    right = new + right if batched[1] else right
    return strong_contract(a, b, (left, right, new + result))
