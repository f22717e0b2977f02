"""Naming the leaves of a tree, and matching one tree to the structure of another."""

from typing import Any

from minigrad.tree.attributes import Static
from minigrad.tree.nodes import Foreign, Keys, Record, Registered, Tree, is_container, node_of
from minigrad.tree.structure import Extra, Structure, entries


class Mismatch(Exception):
    """Two trees differ. Callers turn this into an error that says which trees."""


def _steps(structure: Structure) -> list[str]:
    kind, keys, children, extra = structure
    how, attributes = (extra.node, extra.attributes) if isinstance(extra, Extra) else (None, ())
    if isinstance(how, Record) or hasattr(kind, "_fields"):
        steps = [f".{name}" for name in keys or getattr(kind, "_fields", ())]
    elif _is_one_array(structure):
        steps = [""]
    else:
        steps = [f"[{key!r}]" for key in keys or range(len(children) - len(attributes))]
    return steps + [f".{name}" for name in attributes]


def paths(structure: Structure, root: str = "") -> list[str]:
    """How to reach each leaf, such as `root['layers'][0].bias`."""
    if structure.kind is None:
        return [root]
    found = []
    for step, child in zip(_steps(structure), structure.children, strict=True):
        found += paths(child, root + step)
    return found


def _is_one_array(structure: Structure) -> bool:
    """Whether this is an array with labels, such as a DataArray."""
    is_foreign = isinstance(structure.extra, Extra) and type(structure.extra.node) is Foreign
    return is_foreign and hasattr(structure.kind, "__array__") and _has_one_leaf(structure)


def _has_one_leaf(structure: Structure) -> bool:
    return not structure.keys and [child.kind for child in structure.children] == [None]


def bare(x: Tree) -> Tree:
    """The array inside an array with labels. Anything else comes back as it is."""
    if type(node_of(x)) is not Foreign or not hasattr(type(x), "__array__"):
        return x
    keys, children = entries(x)
    values = list(children)
    return values[0] if len(values) == 1 and not keys else x


def _describe(kind: Any, keys: Keys, count: int) -> str:
    if kind is None:
        return "a single value"
    if hasattr(kind, "__array__") and not keys:
        return f"a {kind.__name__}"
    return f"a {kind.__name__} " + (f"with keys {list(keys)}" if keys else f"of length {count}")


def _check_static(structure: Structure, tree: Tree, where: str) -> None:
    """Children that are labelled in another way, or in another order, must not be paired."""
    how = node_of(tree)
    if not (isinstance(structure.extra, Extra) and isinstance(structure.extra.node, Foreign)):
        return
    if not isinstance(how, Foreign):
        return
    ours, theirs = structure.extra.static.value[1], how.flatten(tree)[1]
    matches = getattr(ours, "matches", None) if not isinstance(how, Registered) else None
    if not (matches(theirs) if matches else Static(ours) == Static(theirs)):
        raise Mismatch(f"expected a {structure.kind.__name__} with {ours}{where}, got {theirs}")


def leaves_like(
    structure: Structure, tree: Tree, spread: type | tuple[type, ...] = (), path: str = ""
) -> list[Any]:
    """The leaves of `tree` in the order of `structure`, which it must match.

    Lists and tuples stand for each other, and so do a plain array and one with labels. An instance
    of `spread` stands for a whole subtree.
    """
    if not is_container(tree) and (structure.kind is None or _is_one_array(structure)):
        return [tree]
    if isinstance(tree, spread):
        return [tree] * len(paths(structure))
    kind = type(tree) if is_container(tree) else None
    keys, children = entries(tree) if kind else ((), ())
    values = list(children)
    if structure.kind is None and not is_container(array := bare(tree)):
        return [array]
    where = f" at {path}" if path else ""
    if (
        None in (kind, structure.kind)
        or len(values) != len(structure.children)
        or set(keys) != set(structure.keys)
    ):
        wanted = _describe(structure.kind, structure.keys, len(structure.children))
        raise Mismatch(f"expected {wanted}{where}, got {_describe(kind, keys, len(values))}")
    _check_static(structure, tree, where)
    if keys != structure.keys:
        by_key = dict(zip(keys, values, strict=True))
        values = [by_key[key] for key in structure.keys]
    found = []
    for step, child, value in zip(_steps(structure), structure.children, values, strict=True):
        found += leaves_like(child, value, spread, path + step)
    return found
