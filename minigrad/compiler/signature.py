"""Split the arguments of a call into data, and a signature that picks the program."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.compiler.guards import Identical, is_variable
from minigrad.core.tracing import Tracer
from minigrad.errors import InputError
from minigrad.operands.conversion import is_traced
from minigrad.typing import Args, Kwargs

_DEEP = 16  # levels of containers; deeper ones are left to `tree`, which detects cycles


class Traced(Exception):
    """An argument belongs to a transform."""


def with_static(args: Args, static: tuple[int, ...]) -> Args:
    """Wrap each static argument in `Identical`, so that `split` puts it in the signature whole."""
    if not all(-len(args) <= n < len(args) for n in static):
        raise InputError(
            f"static_argnums={static} is out of range for {len(args)} arguments.",
            "Pass static arguments by position; static_argnums counts them from 0.",
        )
    fixed = {n % len(args) for n in static}
    return tuple([Identical(arg) if n in fixed else arg for n, arg in enumerate(args)])


def split(nodes: Any, data: list[Any], signature: list[object], depth: int = 0) -> None:
    """Add the data among `nodes` to `data`, and all else about them to `signature`.

    This runs on every call, so it walks the usual containers itself, and builds nothing.
    """
    for node in nodes:
        kind = type(node)
        if kind is np.ndarray and node.dtype.kind in "biufc":
            # Strides decide whether `reshape` gives a view.
            signature.append((node.shape, node.dtype, node.strides))
            data.append(node)
        elif kind is float or kind is np.float64:
            signature.append(kind)
            data.append(node)
        elif (kind is list or kind is tuple) and depth < _DEEP:
            signature.append((kind, len(node)))
            split(node, data, signature, depth + 1)
        elif kind is dict and depth < _DEEP:
            signature.append((kind, *node, *map(type, node)))
            split(node.values(), data, signature, depth + 1)
        elif tree.is_container(node):
            leaves, structure = tree.flatten(node)
            signature.append(structure)
            split(leaves, data, signature)
        elif isinstance(node, Tracer) or (kind is np.ndarray and is_traced(node)):
            raise Traced
        elif _is_data(node):
            layout = [getattr(node, name, None) for name in ("shape", "dtype", "strides")]
            signature.append((kind, *layout, str(getattr(node, "device", ""))))
            data.append(node)
        else:
            signature.append(node if kind is Identical else Identical(node))


def with_data(args: Args, kwargs: Kwargs, data: Iterator[Any]) -> tuple[Args, Kwargs]:
    """The arguments, with new values in place of their data."""

    def replace(leaf: Any) -> Any:
        if type(leaf) is Identical:
            return leaf.value
        return next(data) if _is_data(leaf) else leaf

    args, kwargs = tree.map_leaves(replace, (args, kwargs))
    return args, kwargs


def _is_data(leaf: object) -> bool:
    return is_variable(leaf) and (type(leaf) is np.ndarray or not isinstance(leaf, np.ndarray))
