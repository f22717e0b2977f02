"""A function is recorded on copies of its arguments. What it changes in them is carried back."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad import tree
from minigrad.compiler.overlap import overlaps
from minigrad.compiler.signature import Fixed, is_data
from minigrad.core.values import is_array
from minigrad.errors import JitError
from minigrad.reach.access import ATTRIBUTE, ITEM, Access, items_of
from minigrad.tree.attributes import attributes_of

Place = tuple[Access, Any]  # an entry or an attribute of a container
Path = tuple[Place, ...]
Aliases = tuple[tuple[Path, Path], ...]  # for each thing that is met again: this way, and the first


def _contents(node: object) -> dict[Place, Any]:
    found = {(ITEM, key): value for key, value in items_of(node).items()}
    # An array with labels fills caches in its attributes as it is read, which is no change.
    if type(node) not in (list, tuple, dict) and not hasattr(type(node), "__array__"):
        found |= {(ATTRIBUTE, name): value for name, value in attributes_of(node).items()}
    return found


def parts(x: tree.Tree, path: Path = (), above: tuple[int, ...] = ()) -> Iterator[tuple[Path, Any]]:
    """Each container, array and generator in a tree, with the way to it."""
    if tree.is_container(x):
        if id(x) not in above:
            yield path, x
            for place, child in _contents(x).items():
                yield from parts(child, (*path, place), (*above, id(x)))
    elif is_array(x) or type(x) is np.random.Generator:
        yield path, x


def aliases(x: tree.Tree) -> Aliases:
    first: dict[int, Path] = {}
    mutable = ((path, part) for path, part in parts(x) if not isinstance(part, tuple))
    pairs = ((path, first.setdefault(id(part), path)) for path, part in mutable)
    return tuple(pair for pair in pairs if pair[0] is not pair[1])


def _at(x: tree.Tree, path: Path) -> Any:
    for access, key in path:
        x = access.read(x, key)
    return x


def _assign(node: Any, place: Place, value: object) -> None:
    access, key = place
    if access is ATTRIBUTE:
        object.__setattr__(node, key, value)
    elif isinstance(node, list) and key == len(node):
        node.append(value)
    else:
        node[key] = value


def _with_value_at(x: tree.Tree, path: Path, value: object) -> tree.Tree:
    if not path:
        return value
    access, key = path[0]
    child = _with_value_at(access.read(x, key), path[1:], value)
    if isinstance(x, tuple) and access is ITEM:
        return tuple.__new__(type(x), (*x[:key], child, *x[key + 1 :]))
    _assign(x, path[0], child)
    return x


class Change(NamedTuple):
    """What the function did to one container."""

    path: Path
    removed: list[Place]
    assigned: list[Place]


class Copy:
    """A tree of arguments with stand-ins for its data. It can tell what has changed in it since."""

    def __init__(self, arguments: tree.Tree, stand_ins: Iterable[Any], shared: Aliases) -> None:
        supply = iter(stand_ins)
        leaves, structure = tree.flatten_whole(arguments)
        self.tree = tree.unflatten(structure, [next(supply) if is_data(x) else x for x in leaves])
        for path, first in shared:
            self.tree = _with_value_at(self.tree, path, _at(self.tree, first))
        nodes = {id(x): (path, x) for path, x in parts(self.tree) if tree.is_container(x)}
        self._before = [(path, x, _contents(x), _hidden_leaves(x)) for path, x in nodes.values()]

    def positional(self) -> list[Any]:
        return [x.value if type(x) is Fixed else x for x in self.tree[0]]

    def mutable(self) -> list[Any]:
        return [node for _, node, _, _ in self._before if not isinstance(node, tuple)]

    def changes(self) -> tuple[list[Change], list[Any]]:
        """The changes to containers, and the values that they assign."""
        changes, values = [], []
        for path, node, old, _ in self._before:
            new = _contents(node)
            # A key that has moved is removed and assigned again, so that the order is right.
            moved = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
            kept = next(moved, min(len(old), len(new)))
            assigned = [p for i, p in enumerate(new) if i >= kept or new[p] is not old[p]]
            if assigned or kept < len(old):
                changes.append(Change(path, list(old)[kept:], assigned))
                values += [new[place] for place in assigned]
        self._refuse_unseen(changes)
        return changes, values

    def _refuse_unseen(self, changes: list[Change]) -> None:
        for path, node, _, leaves in self._before:
            if leaves is None or _are_same(leaves, tree.leaves(node)):
                continue
            if not any(change.path[: len(path)] == path for change in changes):
                raise JitError(
                    f"the function changed a {type(node).__name__} among its arguments in a way "
                    "that jit cannot carry back.",
                    "Return the new one instead, or write into its arrays with `[...] =`.",
                )


def _hidden_leaves(node: object) -> list[Any] | None:
    """The leaves of a class that may keep them elsewhere than in entries and attributes."""
    if isinstance(node, (tuple, list, dict)):
        return None
    leaves = tree.leaves(node)
    return leaves if _are_same(leaves, tree.leaves(node)) else None  # else they are computed


def _are_same(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


class Writes(NamedTuple):
    """All that a function does to its arguments."""

    arrays: list[int]  # the positions in the data of those that it writes into
    changes: list[Change]
    knows_aliases: bool  # whether the copy had one stand-in for a thing that was given twice

    def carry_out(
        self, arguments: tree.Tree, data: list[Any], values: Sequence[Any], captured: list[Any]
    ) -> None:
        """`values` are those of the arrays, then those of the changes."""
        targets = [data[position] for position in self.arrays]
        nodes = [_at(arguments, change.path) for change in self.changes]
        if targets:
            self._refuse_overlap(targets, data, captured)
        if nodes:
            self._refuse_shared(nodes, arguments, captured)
        supply = iter(values)
        for target in targets:
            target[...] = next(supply)
        for node, change in zip(nodes, self.changes, strict=True):
            for access, key in reversed(change.removed):
                (operator.delitem if access is ITEM else object.__delattr__)(node, key)
            for place in change.assigned:
                _assign(node, place, next(supply))

    def _refuse_overlap(self, targets: list[Any], data: list[Any], captured: list[Any]) -> None:
        if self.knows_aliases:
            written = set(map(id, targets))
            others = [x for x in data if id(x) not in written]
        else:
            written = set(self.arrays)
            others = [x for position, x in enumerate(data) if position not in written]
        if overlaps(targets, [x for x in (*others, *captured) if is_array(x)]):
            raise JitError(
                "the function writes into an argument that shares memory with another one, or with "
                "an array\nthat it captures.",
                "Pass a copy of one of them: under jit each argument is an array of its own.",
            )

    def _refuse_shared(self, nodes: list[Any], arguments: tree.Tree, captured: list[Any]) -> None:
        again = () if self.knows_aliases else [_at(arguments, p) for p, _ in aliases(arguments)]
        if not set(map(id, nodes)).isdisjoint(map(id, (*again, *captured))):
            raise JitError(
                "the function changes a container that it is given twice, or also captures.",
                "Let it reach that container through one argument alone.",
            )
