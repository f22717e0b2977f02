"""A check, quick enough for every call, that all which a walk has reached is as it was."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from minigrad.reach.access import ITEM, MISSING, Access, read
from minigrad.reach.fingerprints import Fingerprint, fingerprint
from minigrad.reach.walk import Link

_ANYTHING = Fingerprint()


class _Step(NamedTuple):
    """A link without its value, so that a watch keeps none of the user's objects alive."""

    parent: int  # a position among the values; a root's parent is the list of roots, at 0
    access: Access
    key: Any
    expected: Fingerprint
    first: int  # the position of a value that this must be identical to, or 0


class Watch:
    """Follows the same links again, from roots that the caller supplies on each check.

    The first `count` links are those roots. Any later root, such as a class, is kept here.
    The values come back in a list, where `position[link]` says which is whose.
    """

    def __init__(self, links: Sequence[Link], count: int, free: Collection[Link] = ()) -> None:
        """The links in `free` may hold anything."""
        self._steps: list[_Step] = []
        positions = {link: i for i, link in enumerate(links, 1)}
        for i, link in enumerate(links):
            first = positions[link.first] if link.first else 0
            is_free = first or link in free
            expected = _ANYTHING if is_free else fingerprint(link.value, link.is_users)
            if link.parent is not None:
                step = _Step(positions[link.parent], link.access, link.key, expected, first)
            elif i < count:
                step = _Step(0, ITEM, i, expected, first)
            else:
                step = _Step(0, _KEPT, link.value, expected, first)
            self._steps.append(step)

    def values(self, roots: Sequence[object]) -> list[Any] | None:
        """The roots, and then what each link holds now. `None` if one has changed."""
        values: list[Any] = [roots]
        for parent, access, key, expected, first in self._steps:
            try:
                x = access.read(values[parent], key)
            except (AttributeError, LookupError, TypeError, ValueError):
                x = MISSING
            if first:
                if x is not values[first]:
                    return None
            elif x is not expected.known and not expected.matches(x):
                return None
            values.append(x)
        return values

    def changes(self, roots: Sequence[object]) -> Iterator[int]:
        """The index of each link that has changed."""
        values: list[Any] = [roots]
        for i, (parent, access, key, expected, first) in enumerate(self._steps):
            values.append(x := read(access, values[parent], key))
            if x is not values[first] if first else not expected.matches(x):
                yield i

    def ignore(self, indices: Collection[int]) -> None:
        """Let these links hold anything, and so those beneath them too."""
        ignored = {i + 1 for i in indices}
        for position, step in enumerate(self._steps, 1):
            if position in ignored or step.parent in ignored or step.first in ignored:
                ignored.add(position)
                self._steps[position - 1] = _Step(0, _KEPT, None, _ANYTHING, 0)


_KEPT = Access(lambda _, value: value, None, "")
