"""The state that a function can reach, just before it is recorded and just after.

State is a constant of the program until it changes. If what changes is an attribute of an argument
or of `self`, and holds arrays or floats, it becomes an input instead, as an argument is.
"""

import operator
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.compiler import draws
from minigrad.compiler.arguments import parts
from minigrad.compiler.overlap import overlaps
from minigrad.compiler.signature import is_data
from minigrad.compiler.state import Attribute, Changed, StateGuard, is_given_attribute
from minigrad.core.tracing import Tracer
from minigrad.core.values import is_array
from minigrad.errors import InputError, JitError
from minigrad.reach.code import Names, is_users, layers_of, package_of
from minigrad.reach.fingerprints import is_atom
from minigrad.reach.walk import GENERATORS, Link, Reach, root
from minigrad.registry.plugins import added_plugins
from minigrad.registry.ruleset import RuleSet
from minigrad.registry.snapshot import HOOKS, Snapshot
from minigrad.typing import Function

_NUMBER_TYPES = frozenset({"float", "ndarray", "floating", "generic", "Real", "Number"})
_swapping = threading.Lock()


def _can_be_an_input(x: tree.Tree) -> bool:
    """Whether it holds only data and settings. A bare integer is a size or a counter."""
    try:
        leaves = tree.flatten_whole(x)[0]
    except InputError:
        return False
    data = [leaf for leaf in leaves if is_data(leaf) and not isinstance(leaf, Tracer)]
    if not all(is_atom(leaf) or is_data(leaf) for leaf in leaves):
        return False
    return not all(isinstance(leaf, (int, np.integer, np.bool_)) for leaf in data)


def _asks_for_types(names: Names) -> bool:
    """Whether the code could tell a recorded value from the array or the float that it replaces."""
    used = names.variables | names.attributes
    asks = not used.isdisjoint({"isinstance", "type"}) and not used.isdisjoint(_NUMBER_TYPES)
    return asks or "isscalar" in used


def _classes_in(x: tree.Tree) -> list[Link]:
    """The classes of a tree's nodes and what is fixed in them, as they too may reach state."""
    found, structures = {}, [tree.flatten_whole(x)[1]]
    for structure in structures:
        structures += structure.children
        if structure.kind not in (None, tuple, list, dict):
            found[id(structure.kind)] = root(structure.kind, structure.kind.__name__)
            for leaf in tree.leaves(structure.extra and structure.extra.static.value):
                if not is_atom(leaf) and is_users(type(leaf).__module__):
                    found[id(leaf)] = root(leaf, structure.kind.__name__)
    return list(found.values())


def _users_rules(snapshot: Snapshot) -> Iterator[object]:
    """What a rule reads becomes part of a program too."""
    for plugin in added_plugins(snapshot):
        if isinstance(plugin, RuleSet):
            yield from filter(
                None, (plugin.lookup(h, f) for h in HOOKS for f in plugin.functions())
            )
        else:
            yield from (getattr(plugin, hook) for hook in HOOKS if hasattr(plugin, hook))


class Survey:
    """The state just before a recording. Unlike its guard, it holds the objects themselves."""

    def __init__(
        self,
        roots: list[Any],
        arguments: tree.Tree,
        varying: Collection[Attribute],
        snapshot: Snapshot,
    ) -> None:
        """The roots are the function and the objects among its arguments."""
        self._rules = list(_users_rules(snapshot))
        self.roots, self._arguments = roots, arguments
        self._given = {id(part) for _, part in parts(arguments) if not isinstance(part, tuple)}
        self._varying = varying
        self.inputs: list[Link] = []
        self.reach = self.walk(self._rules, stops_at=self._stop_at_an_input)
        if self.inputs and (any(map(_asks_for_types, self.reach.names)) or self._are_shared()):
            self._varying, self._given, self.inputs = (), set(), []
            self.reach = self.walk(self._rules, stops_at=self._stop_at_an_input)
        self.guard = StateGuard(self.reach.links, len(roots), self.inputs)
        self.values = [roots, *[link.value for link in self.reach.links]]
        self._sources = self._sources_of_draws()

    def walk(self, rules: Sequence[object] = (), **options: Any) -> Reach:
        if not self.roots:
            return Reach([])
        roots = [root(x, type(x).__name__, is_given=True) for x in self.roots]
        roots += [*_classes_in(self._arguments), *[root(rule, "a rule") for rule in rules]]
        return Reach(roots, package_of(self.roots[0]), **options)

    def _stop_at_an_input(self, link: Link) -> list[Link] | None:
        x = link.value
        if not (link.parent and is_given_attribute(link)):
            return None
        varies = (type(link.parent.value), link.key) in self._varying or id(x) in self._given
        if not (type(x) is np.random.Generator or (varies and _can_be_an_input(x))):
            return None
        self.inputs.append(link)
        return _classes_in(x)

    def _are_shared(self) -> bool:
        """Whether a write into an input could be seen by some other way than through an input."""
        inputs = {id(x): x for link in self.inputs for _, x in parts(link.value)}
        mutable = [x for x in inputs.values() if not isinstance(x, (tuple, *GENERATORS))]
        if any(map(self.reach.has, mutable)):
            return True
        reached = (link.value for link in self.reach.links if self.reach.has(link.value))
        captured = [x for x in reached if is_array(x)]
        return overlaps([x for x in mutable if is_array(x)], captured)

    def holds_traced_values(self) -> bool:
        """Whether a transform in another thread is at work on this state."""
        for link in self.reach.links:
            x = link.value._tracer if type(link.value) is draws.RecordedGenerator else link.value
            if isinstance(x, Tracer) and x._owner.level and not x._owner.finished:
                return True
        return False

    def may_seed_a_generator(self) -> bool:
        names = (piece.variables | piece.attributes for piece in self.reach.names)
        return not all(map(draws.SEEDERS.isdisjoint, names))

    @contextmanager
    def replaced(self, attributes: list[Any]) -> Iterator[None]:
        """Put these in the input attributes for a while. Then the list has what was left there."""
        originals = [link.value for link in self.inputs]
        with _swapping:
            if not all(map(operator.is_, self.guard.attributes(self.values), originals)):
                raise JitError(
                    "another thread changed an object while jit was about to record a call on it.",
                    "Let one thread at a time use an object that any of them changes.",
                )
            self.guard.write_attributes(self.values, attributes)
        try:
            yield
        finally:
            attributes[:] = self.guard.attributes(self.values)
            self.guard.write_attributes(self.values, originals)

    def _sources_of_draws(self) -> list[tuple[str, object, object]]:
        sources = []
        for link in self.reach.links:
            is_foreign = not link.is_users or isinstance(link.value, GENERATORS)
            if is_foreign and draws.can_be_drawn_from(link.value):
                sources.append((f"`{link.name()}`", link.value))
        return [(name, x, draws.position(x)) for name, x in sources]

    def aftermath(self, repeated: Sequence[Function], data: list[Any]) -> tuple[list[Changed], str]:
        """What the function has changed, and the name of a source that it has drawn from, if any.

        `repeated` is the code that a program calls each time, such as a hook. What only that code
        or a rule can reach is its own affair, and is no longer guarded once it has changed.
        """
        links = self.reach.links
        changed = list(self.guard.watch.changes(self.roots))
        recorded = set(map(id, data))
        moved = [(name, x) for name, x, then in self._sources if draws.position(x) != then]
        drawn = [(name, x) for name, x in moved if id(x) not in recorded]
        if changed or drawn:
            direct, whole = self._walk_around(repeated), self.walk(self._rules)
            own = [i for i in changed if _lies_beyond(links[i], direct, whole)]
            self.guard.watch.ignore(own)
            changed = list(self.guard.watch.changes(self.roots))
            callbacks = Reach([root(f, "") for f in repeated])
            drawn = [(name, x) for name, x in drawn if direct.has(x) or not callbacks.has(x)]
        changed += [links.index(link) for link in self._replaced_holders()]
        return [self.guard.places[i] for i in changed], drawn[0][0] if drawn else ""

    def _replaced_holders(self) -> Iterator[Link]:
        """A watch takes one dataclass for another, but an input belongs to the very object."""
        for link in self.inputs:
            yield from (above for above in list(link.way_up())[1:] if above.is_rebound())

    def _walk_around(self, repeated: Sequence[Function]) -> Reach:
        layers = [layer for f in repeated for layer in layers_of(f)]
        code: set[CodeType] = {f.__code__ for f in layers if isinstance(f, FunctionType)}
        # The hook `history.append` has no code of its own, so its list is left out in its place.
        sinks = {id(f.__self__) for f in layers if isinstance(f, BuiltinFunctionType)}
        reach = self.walk(left_out=code, stops_at=lambda x: () if id(x.value) in sinks else None)
        reach.links = [link for link in reach.links if id(link.value) not in sinks]
        return reach


def _lies_beyond(link: Link, direct: Reach, whole: Reach) -> bool:
    """Whether only `whole` reaches this place, or the nearest above it that still exists."""
    for place in link.way_up():
        if direct.has(place.value) or direct.has_place(place):
            return False
        if whole.has_place(place):
            return True
    return whole.has(place.value)
