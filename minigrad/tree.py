"""Trees: tuples, lists, dicts, namedtuples and dataclasses, nested around leaves.

A transform takes a tree apart, works on the leaves, and puts it together again.
"""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from minigrad.errors import InputError

__all__ = ["flatten", "leaves", "unflatten"]

Tree: TypeAlias = Any


class Structure(NamedTuple):
    """A tree without its leaves. It is hashable, so it can be part of a cache key."""

    kind: Any  # the container's class; None for a leaf
    keys: tuple[Hashable, ...] = ()
    children: tuple["Structure", ...] = ()
    extra: Any = None  # what else it takes to rebuild the container


LEAF = Structure(None)
_INDEX_PARTS = frozenset({int, slice, type(None), type(...)})


@functools.lru_cache(maxsize=1024)
def _is_container_type(kind: type) -> bool:
    return issubclass(kind, (tuple, list, dict)) or dataclasses.is_dataclass(kind)


def is_container(node: object) -> bool:
    return _is_container_type(type(node))  # type: ignore[arg-type]


def may_hold_arrays(node: object) -> bool:
    """Whether `node` is a container, other than a shape or the index of `a[i, 1:]`."""
    if type(node) is tuple:
        return not _INDEX_PARTS.issuperset(map(type, node))
    return _is_container_type(type(node))  # type: ignore[arg-type]


def _entries(node: Tree) -> tuple[tuple[Hashable, ...], Iterable[Tree]]:
    if isinstance(node, (tuple, list)):
        return (), node
    if isinstance(node, dict):
        return tuple(node), node.values()
    names = tuple(field.name for field in dataclasses.fields(node) if hasattr(node, field.name))
    return names, [getattr(node, name) for name in names]


def _extra(node: Tree, keys: tuple[Hashable, ...], kinds: tuple[type, ...] = (object,)) -> object:
    """What a node holds besides its children: for a dataclass, its other attributes of `kinds`."""
    if isinstance(node, (tuple, list, dict)):
        return node.default_factory if isinstance(node, defaultdict) else None
    state: Any = object.__getstate__(node) or {}
    attributes = (state[0] or {}) | state[1] if isinstance(state, tuple) else state  # with slots
    return tuple((k, v) for k, v in attributes.items() if k not in keys and isinstance(v, kinds))


def _build(kind: Any, keys: tuple[Any, ...], values: list[Tree], extra: Any) -> Tree:
    """The one way to rebuild a node."""
    if kind is tuple or kind is list:
        return kind(values)
    if issubclass(kind, (tuple, list)):
        return kind._make(values) if hasattr(kind, "_fields") else kind(values)
    if issubclass(kind, dict):
        items = dict(zip(keys, values, strict=True))
        return kind(extra, items) if issubclass(kind, defaultdict) else kind(items)
    node = object.__new__(kind)  # __post_init__ would validate, or transform, a gradient
    for name, value in (*zip(keys, values, strict=True), *extra):
        object.__setattr__(node, name, value)
    return node


def _descend(node: Tree, ancestors: tuple[int, ...]) -> tuple[int, ...]:
    if id(node) in ancestors:
        raise InputError(
            f"a {type(node).__name__} contains itself, so it is not a tree.",
            "Remove the cycle, or close over the container instead of passing it.",
        )
    return (*ancestors, id(node))


def _flatten(node: Tree, found: list[Any], ancestors: tuple[int, ...]) -> Structure:
    if not is_container(node):
        found.append(node)
        return LEAF
    ancestors = _descend(node, ancestors)
    if type(node) in (tuple, list):  # the common case of the lines below
        return Structure(type(node), (), tuple([_flatten(x, found, ancestors) for x in node]))
    keys, values = _entries(node)
    children = tuple([_flatten(value, found, ancestors) for value in values])
    # The leaves will be other numbers, so only settings carry over: a derived number is stale.
    return Structure(type(node), keys, children, _extra(node, keys, (int, str, type(None))))


def flatten(tree: Tree) -> tuple[list[Any], Structure]:
    """Return the leaves in order, and the structure that holds them."""
    if not is_container(tree):
        return [tree], LEAF
    found: list[Any] = []
    return found, _flatten(tree, found, ())


def flatten_whole(tree: Tree) -> tuple[list[Any], Structure]:
    """`flatten`, with every attribute of a node as a child. Use it where no value will change."""
    found: list[Any] = []

    def visit(node: Tree, ancestors: tuple[int, ...]) -> Structure:
        if not is_container(node):
            found.append(node)
            return LEAF
        ancestors = _descend(node, ancestors)
        keys, values = _entries(node)
        extra: Any = _extra(node, keys)
        if not isinstance(node, (tuple, list, dict)):
            keys, values = (*keys, *dict(extra)), [*values, *dict(extra).values()]
            extra = ()
        return Structure(type(node), keys, tuple([visit(x, ancestors) for x in values]), extra)

    return found, visit(tree, ())


def leaves(tree: Tree) -> list[Any]:
    """The leaves in order."""
    return _leaves(tree, ()) if is_container(tree) else [tree]


def _leaves(node: Tree, ancestors: tuple[int, ...]) -> list[Any]:
    ancestors = _descend(node, ancestors)
    found = []
    for child in _entries(node)[1]:
        found += _leaves(child, ancestors) if is_container(child) else [child]
    return found


def _unflatten(structure: Structure, supply: Iterator[Any]) -> Tree:
    kind, keys, children, extra = structure
    if kind is None:
        return next(supply)
    values = [next(supply) if child is LEAF else _unflatten(child, supply) for child in children]
    return _build(kind, keys, values, extra)


def unflatten(structure: Structure, new_leaves: Iterable[Any]) -> Tree:
    """The tree that has this structure and these leaves."""
    supply = iter(new_leaves)
    return next(supply) if structure is LEAF else _unflatten(structure, supply)


def map_leaves(change: Callable[[Any], Any], tree: Tree, ancestors: tuple[int, ...] = ()) -> Tree:
    """A new tree that holds `change(leaf)` for each leaf, and all else that the old one holds."""
    if not is_container(tree):
        return change(tree)
    ancestors = _descend(tree, ancestors)
    keys, values = _entries(tree)
    changed = [map_leaves(change, value, ancestors) for value in values]
    return _build(type(tree), keys, changed, _extra(tree, keys))


def _steps(structure: Structure) -> list[str]:
    kind, keys, children, _ = structure
    if issubclass(kind, dict):
        return [f"[{key!r}]" for key in keys]
    names = keys or getattr(kind, "_fields", ())
    return [f".{name}" for name in names] or [f"[{i}]" for i in range(len(children))]


def paths(structure: Structure, root: str = "") -> list[str]:
    """How to reach each leaf, such as `root['layers'][0].bias`."""
    if structure.kind is None:
        return [root]
    pairs = zip(_steps(structure), structure.children, strict=True)
    return [path for step, child in pairs for path in paths(child, root + step)]


class Mismatch(Exception):
    """Two trees differ. Callers turn this into an error that says which trees."""


def _describe(kind: Any, keys: tuple[Hashable, ...], count: int) -> str:
    if kind is None:
        return "a single value"
    return f"a {kind.__name__} " + (f"with keys {list(keys)}" if keys else f"of length {count}")


def leaves_like(
    structure: Structure, tree: Tree, spread: type | tuple[type, ...] = (), path: str = ""
) -> list[Any]:
    """The leaves of `tree` in the order of `structure`, which it must match.

    Lists and tuples stand for each other. An instance of `spread` stands for a whole subtree.
    """
    if structure.kind is None and not is_container(tree):
        return [tree]
    if isinstance(tree, spread):
        return [tree] * len(paths(structure))
    kind = type(tree) if is_container(tree) else None
    keys, entries = _entries(tree) if kind else ((), ())
    values = list(entries)
    if (
        None in (kind, structure.kind)
        or len(values) != len(structure.children)
        or set(keys) != set(structure.keys)
    ):
        wanted = _describe(structure.kind, structure.keys, len(structure.children))
        where = f" at {path}" if path else ""
        raise Mismatch(f"expected {wanted}{where}, got {_describe(kind, keys, len(values))}")
    if keys != structure.keys:
        by_key = dict(zip(keys, values, strict=True))
        values = [by_key[key] for key in structure.keys]
    return [
        leaf
        for step, child, value in zip(_steps(structure), structure.children, values, strict=True)
        for leaf in leaves_like(child, value, spread, path + step)
    ]
