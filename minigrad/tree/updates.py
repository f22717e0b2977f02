"""What an optimiser needs: arithmetic on whole trees, and a tree as one vector."""

import abc
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from minigrad.errors import InputError
from minigrad.tree.matching import Mismatch, leaves_like, paths
from minigrad.tree.nodes import Tree
from minigrad.tree.structure import flatten, unflatten
from minigrad.typing import Array

T = TypeVar("T")


class NoDerivative(abc.ABC):  # noqa: B024
    """The engine, a layer above this one, registers `DoesNotExist` here."""


def map(f: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """A tree like `tree` that holds `f(leaf, *other_leaves)`. Dicts are matched by key.

    Where one of `others` has `DoesNotExist()`, as a gradient has for a name or a flag, there is
    nothing to update, and the leaf of `tree` is kept.

    >>> mg.tree.map(lambda p, g: p - 0.5 * g, {"w": 1.0, "b": [2.0]}, {"b": [1.0], "w": 4.0})
    {'w': -1.0, 'b': [1.5]}
    """
    if not callable(f):
        raise InputError(
            f"mg.tree.map takes a function first, not a {type(f).__name__}.",
            "Write mg.tree.map(f, tree).",
        )
    old, structure = flatten(tree)
    try:
        columns = [leaves_like(structure, other) for other in others]
    except Mismatch as mismatch:
        raise InputError(
            f"mg.tree.map got trees of different structures: {mismatch}.",
            "Give every tree the containers of the first. Close over a value that is not a tree.",
        ) from None
    new = []
    for i, (leaf, *rest) in enumerate(zip(old, *columns, strict=True)):
        try:
            new.append(leaf if any(isinstance(x, NoDerivative) for x in rest) else f(leaf, *rest))
        except Exception as error:
            error.add_note(f"Raised in mg.tree.map, at {paths(structure, 'tree')[i]}.")
            raise
    return unflatten(structure, new)


def ravel(tree: T) -> tuple[Array, Callable[[Array], T]]:
    """The float leaves as one real vector, and the function that makes a tree of such a vector.

    Both can be differentiated. Other leaves stay as they are. A complex leaf takes two stretches
    of the vector: its real parts, then its imaginary parts.

    >>> flat, unravel = mg.tree.ravel({"w": np.array([1.0, 2.0]), "b": 3.0, "name": "line"})
    >>> flat
    array([1., 2., 3.])
    >>> unravel(2 * flat)
    {'w': array([2., 4.]), 'b': np.float64(6.0), 'name': 'line'}
    """
    found, structure = flatten(tree)
    parts, layouts = [], {}
    for i, leaf in enumerate(found):
        if (x := _as_floats(leaf, lambda i=i: paths(structure, "tree")[i])) is not None:  # type: ignore[misc]
            parts += [np.real(x), np.imag(x)] if x.dtype.kind == "c" else [x]
            layouts[i] = x.shape, x.dtype, isinstance(x, np.ndarray)
            found[i] = None  # so that `unravel` does not keep the array alive
    flat = np.concatenate([np.ravel(part) for part in parts]) if parts else np.zeros(0)
    size = flat.size

    def unravel(vector: Array) -> T:
        if isinstance(vector, (list, tuple)):
            vector = np.stack(vector) if vector else np.zeros(0)
        if np.shape(vector) != (size,) or np.iscomplexobj(vector):
            raise InputError(
                f"unravel takes {size} real numbers, not an array of shape {np.shape(vector)}"
                + (" that is complex." if np.iscomplexobj(vector) else "."),
                "Pass a vector like the one that mg.tree.ravel returned with it.",
            )
        new, start = list(found), 0
        for i, (shape, dtype, is_array) in layouts.items():
            count = math.prod(shape)
            x = vector[start : start + count]
            if dtype.kind == "c":
                start += count
                x = x + 1j * vector[start : start + count]
            start += count
            x = x.astype(dtype).reshape(shape)  # a copy: an optimiser reuses its vector
            new[i] = x if shape or is_array else x[()]
        rebuilt: T = unflatten(structure, new)
        return rebuilt

    return flat, unravel


def _as_floats(leaf: Any, name: Callable[[], str]) -> Array:
    """The leaf as an array or a NumPy scalar, or `None` if it holds no floats."""
    if isinstance(leaf, (float, complex)):
        return np.asarray(leaf)[()]
    if isinstance(leaf, NoDerivative) or not hasattr(type(leaf), "__array_ufunc__"):
        return leaf if isinstance(leaf, np.inexact) else None
    is_special = any(hasattr(leaf, mark) for mark in ("mask", "unit", "units", "iloc"))
    if is_special or not hasattr(leaf, "dtype"):
        raise InputError(
            f"{name()} is a {type(leaf).__name__}, which a plain vector cannot stand for.",
            "Make it a plain array first. mg.materialize(gradient, like) fills in a Zero().",
        )
    return leaf if leaf.dtype.kind in "fc" else None
