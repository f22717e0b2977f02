"""The guard that a program keeps on the state that its function can reach."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from minigrad import tree
from minigrad.compiler.arguments import aliases
from minigrad.compiler.signature import Traced, split
from minigrad.core.values import is_array
from minigrad.reach.access import ATTRIBUTE, ITEM, MISSING, read
from minigrad.reach.walk import Link
from minigrad.reach.watch import Watch

Attribute = tuple[type, str]
# The attributes that have changed, and whether the caller changed each. It is `None` for a function
# that has failed on stand-ins for them.
Varying = dict[Attribute, bool] | None


class Changed(NamedTuple):
    """A place in the state that has changed."""

    name: str
    attributes: list[Attribute]  # those that hold it, of which one could become an input


class StateGuard:
    """What a program assumes about the state, and which attributes it takes as inputs."""

    def __init__(self, links: list[Link], count: int, inputs: list[Link]) -> None:
        self.watch = Watch(links, count, free := set(inputs))
        positions = {link: i for i, link in enumerate(links, 1)}
        self.inputs = [(positions[link.parent], link.key) for link in inputs if link.parent]
        self.signature: tuple[list[Any], object] = ([], ())  # that of the inputs
        self.places = [Changed(link.name(), list(_attributes_above(link))) for link in links]
        self._input_names = [link.name() for link in inputs]
        mutable = (x for x in links[count:] if is_array(x.value) or tree.is_container(x.value))
        self._captured = [positions[link] for link in mutable if link not in free]

    def attributes(self, values: list[Any]) -> list[Any]:
        return [read(ATTRIBUTE, values[holder], name) for holder, name in self.inputs]

    def captured(self, values: list[Any]) -> list[Any]:
        return [values[position] for position in self._captured]

    def write_attributes(self, values: list[Any], new: list[Any]) -> None:
        for (holder, name), value in zip(self.inputs, new, strict=True):
            _set_attribute(values[holder], name, value)

    def changes(self, roots: list[Any]) -> list[Changed]:
        if (values := self.watch.values(roots)) is None:
            return [self.places[i] for i in self.watch.changes(roots)]
        return self.changed_inputs(self.signature[0], signatures_of(self.attributes(values), []))

    def changed_inputs(self, before: list[Any], after: list[Any]) -> list[Changed]:
        """The inputs whose structure, shapes or dtypes differ."""
        signatures = zip(self._input_names, before, after, strict=True)
        return [Changed(name, []) for name, old, new in signatures if old != new]


def signatures_of(attributes: list[Any], data: list[Any]) -> list[Any]:
    """A signature for each attribute. Their data is added to `data`."""
    found: list[Any] = []
    for value in attributes:
        found.append([])
        try:
            split([value], data, [], found[-1])
        except Traced:
            found[-1] = None
    return found


def signature_of(arguments: tree.Tree, data: list[Any]) -> tuple[list[Any], object]:
    """Objects often share their parameters, so what is shared is part of the signature."""
    return signatures_of(arguments[2], data), aliases(arguments)


def _set_attribute(holder: object, name: str, value: object) -> None:
    if read(ATTRIBUTE, holder, name) is value:
        return
    if value is MISSING:
        object.__delattr__(holder, name)
    else:
        object.__setattr__(holder, name, value)


def is_given_attribute(link: Link) -> bool:
    """Whether this is an attribute of an argument or of `self`."""
    return link.is_given and link.access is ATTRIBUTE and bool(link.parent and link.parent.is_users)


def _attributes_above(link: Link) -> Iterator[Attribute]:
    """The attributes that hold this place, directly or in containers."""
    while link.parent is not None and link.access in (ATTRIBUTE, ITEM):
        if is_given_attribute(link):
            yield type(link.parent.value), link.key
        if not tree.is_container(link.parent.value):
            break
        link = link.parent
