"""`np.einsum`, as diagonals, sums and then contractions of two operands at a time.

In such a contraction each label is on at least two of the three arrays (the operands and the
result), once on each and with one length. So its pullback is the same with the roles swapped.
"""

import functools
import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad import AbstractZero, primitive
from minigrad.extend import DOES_NOT_EXIST, ZERO, as_array, checked_cast, conj
from minigrad.rules.common import Batched, Wanted
from minigrad.rules.products import rules
from minigrad.typing import Array, Pullback, Tangents

Labels = tuple[str, str, str]  # of the two operands and the result

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # in NumPy's order for integer labels
_WORTH_BLAS = 8192  # multiplications; below this, rearranging costs more than BLAS saves


@primitive(pure=True)
def contract(a: Array, b: Array, labels: Labels) -> Array:
    left, right, result = labels
    if a.size * b.size >= _WORTH_BLAS:
        sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
        if math.prod(sizes.values()) >= _WORTH_BLAS and len(sizes) > len(result):
            return as_matmul(a, b, labels, sizes)
    return np.einsum(f"{left},{right}->{result}", a, b)


vars(contract)["takes_labels"] = True  # so that `strong_zeros` knows it for a matrix product


def as_matmul(a: Array, b: Array, labels: Labels, sizes: dict[str, int]) -> Array:
    left, right, result = labels
    stack = [c for c in result if c in left and c in right]
    rows, columns = [c for c in result if c not in right], [c for c in result if c not in left]
    summed = [c for c in left if c not in result]
    if not rows and not columns and stack:  # many short dot products, which BLAS does no faster
        return np.einsum(f"{left},{right}->{result}", a, b)

    def grouped(x: Array, term: str, *groups: list[str]) -> Array:
        x = x.transpose([term.index(c) for group in groups for c in group])
        return x.reshape([math.prod(sizes[c] for c in group) for group in groups])

    y = grouped(a, left, stack, rows, summed) @ grouped(b, right, stack, summed, columns)
    order = stack + rows + columns
    return y.reshape([sizes[c] for c in order]).transpose([order.index(c) for c in result])[()]


@rules.frule(contract)
def contract_frule(tangents: Tangents, a: Array, b: Array, labels: Labels) -> tuple[Array, Array]:
    da, db, _ = tangents
    from_a = ZERO if isinstance(da, AbstractZero) else contract(da, b, labels)
    from_b = ZERO if isinstance(db, AbstractZero) else contract(a, db, labels)
    return contract(a, b, labels), from_a + from_b


@rules.rrule(contract, selective=True)
def contract_rrule(wanted: Wanted, a: Array, b: Array, labels: Labels) -> tuple[Array, Pullback]:
    left, right, result = labels
    kept_a = conj(a) if wanted[1] else None
    kept_b = conj(b) if wanted[0] else None

    def contract_pullback(dy: Array) -> Tangents:
        return (
            ZERO if kept_b is None else contract(dy, kept_b, (result, right, left)),
            ZERO if kept_a is None else contract(kept_a, dy, (left, result, right)),
            DOES_NOT_EXIST,
        )

    return contract(a, b, labels), contract_pullback


@rules.batch(contract)
def contract_batch(batched: Batched, a: Array, b: Array, labels: Labels) -> Array:
    left, right, result = labels
    new = unused_letters(left + right)[0]
    left = new + left if batched[0] else left
    right = new + right if batched[1] else right
    return contract(a, b, (left, right, new + result))


def unused_letters(text: str) -> str:
    return "".join(c for c in _LETTERS if c not in text)


def subscripts_and_operands(args: Sequence[Any]) -> tuple[str, Sequence[Array]]:
    """Turn the form `einsum(a, [0, 1], b, [1], [0])` into the one with a string."""
    if isinstance(args[0], str):
        return args[0], args[1:]
    if isinstance(args[0], bytes):
        return args[0].decode(), args[1:]

    def term(labels: Sequence[Any]) -> str:
        if not all(n is Ellipsis or 0 <= n < len(_LETTERS) for n in labels):
            raise ValueError("subscript is not within the valid range [0, 52)")
        return "".join("..." if n is Ellipsis else _LETTERS[n] for n in labels)

    inputs = ",".join(map(term, args[1::2]))
    if len(args) % 2:  # the last list labels the result
        return f"{inputs}->{term(args[-1])}", args[:-1:2]
    return inputs, args[::2]


@functools.lru_cache(maxsize=1024)
def parse(
    subscripts: str, shapes: tuple[tuple[int, ...], ...]
) -> tuple[list[str], str, dict[str, int]]:
    """A letter for every axis of each operand and of the result, and each letter's length."""
    np.einsum(subscripts, *(np.ones([1] * len(shape)) for shape in shapes))  # NumPy checks them
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    terms, spare = inputs.split(","), unused_letters(subscripts)
    # Spare letters replace each "...", assigned from the right because axes broadcast that way.
    hidden = [
        len(shape) - len(t.replace("...", "")) for t, shape in zip(terms, shapes, strict=True)
    ]
    terms = [t.replace("...", spare[:n][::-1]) for t, n in zip(terms, hidden, strict=True)]
    if not arrow:
        result = "..." + "".join(c for c in _LETTERS if inputs.count(c) == 1)
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for c, size in zip(term, shape, strict=True):
            known = sizes.get(c, 1)
            broadcasts = size == known or 1 in (size, known)
            if not broadcasts or size != shape[term.index(c)]:  # a diagonal does not broadcast
                raise ValueError(f"einsum: the shapes {shapes} do not fit {subscripts!r}")
            sizes[c] = known if size == 1 else size
    return terms, result.replace("...", spare[: max(hidden)][::-1]), sizes


def distinct_axes(x: Array, term: str, sizes: dict[str, int]) -> tuple[Array, str]:
    """Take the diagonal for each repeated label, and drop each axis that only broadcasts."""
    for c in dict.fromkeys(term):
        while term.count(c) > 1:
            first = term.index(c)
            x = np.diagonal(x, axis1=first, axis2=term.index(c, first + 1))
            term = term.replace(c, "", 2) + c
    kept = "".join(c for c, size in zip(term, x.shape, strict=True) if size == sizes[c])
    return (x, term) if kept == term else (x.reshape([sizes[c] for c in kept]), kept)


def summed_to(x: Array, term: str, needed: str) -> tuple[Array, str]:
    if axes := tuple(axis for axis, c in enumerate(term) if c not in needed):
        total = x.sum(axis=axes)
        x = total if total.dtype == x.dtype else total.astype(x.dtype)
    return x, "".join(c for c in term if c in needed)


@functools.lru_cache(maxsize=1024)
def contraction_order(
    subscripts: str, shapes: tuple[tuple[int, ...], ...], optimize: Any
) -> list[tuple[int, ...]]:
    """Which operands to contract at each step; their result goes to the end of the list."""
    stand_ins = [np.broadcast_to(0.0, shape) for shape in shapes]
    if isinstance(optimize, tuple) and optimize[0] == "einsum_path":
        optimize = list(optimize)
    return list(np.einsum_path(subscripts, *stand_ins, optimize=optimize)[0][1:])


@rules.decompose(np.einsum)
def einsum(
    *args: Any, optimize: Any = False, dtype: Any = None, order: Any = "K", casting: Any = "safe"
) -> Array:
    subscripts, operands = subscripts_and_operands(args)
    operands = [as_array(x) for x in operands]
    terms, result, sizes = parse(subscripts, tuple(x.shape for x in operands))
    dtype = np.result_type(*[x.dtype for x in operands]) if dtype is None else np.dtype(dtype)
    pending = [
        distinct_axes(checked_cast(x, dtype, casting), term, sizes)
        for x, term in zip(operands, terms, strict=True)
    ]

    steps = [tuple(range(len(pending)))]
    if len(pending) > 2 or optimize not in (False, True):
        # The pullbacks need pairs, so an order is chosen even if none was asked for.
        strategy = optimize or "greedy"
        if isinstance(optimize, (list, tuple)):  # the cache needs tuples
            strategy = tuple(tuple(s) if isinstance(s, list) else s for s in optimize)
        explicit = f"{','.join(term for _, term in pending)}->{result}"
        steps = contraction_order(explicit, tuple(x.shape for x, _ in pending), strategy)
    for step in steps:
        group = [pending.pop(i) for i in sorted(step, reverse=True)]
        y, term = group.pop()
        while group:
            x, other = group.pop()
            needed = result + "".join(t for _, t in pending + group)
            y, term = summed_to(y, term, needed + other)
            x, other = summed_to(x, other, needed + term)
            kept = "".join(c for c in dict.fromkeys(needed) if c in term + other)
            y, term = contract(y, x, (term, other, kept)), kept
        pending.append((y, term))

    y, term = summed_to(*pending[0], result)
    if term != result:
        y = y.transpose([term.index(c) for c in result])
    if not result:
        return y[()]
    return y if order in ("K", None) else np.copy(y, order=order)
