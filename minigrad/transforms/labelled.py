"""`vmap` over arrays with labels: an example lacks one dimension, and a result gains it."""

import sys
from collections.abc import Callable, Iterator, Sequence

from minigrad import tree
from minigrad.errors import BatchingError
from minigrad.registry.xarrays import Batch, Labels
from minigrad.tree.attributes import Static
from minigrad.tree.structure import Extra

Axes = Sequence[int | None]
Change = Callable[[Labels, Axes], Labels]


class BatchLabels:
    """The labels of one call's batch, noted from its arguments and given to its results."""

    def __init__(self) -> None:
        self._batches: list[Batch] = []

    def removed(self, structure: tree.Structure, axes: Axes) -> tree.Structure:
        """The structure of one example. `axes` has an entry for each leaf."""
        example = _relabelled(structure, axes, lambda x, own: x.without_axes(own, self._batches))
        indexed = [batch for batch in self._batches if batch.labels is not None]
        for dim, labels in indexed[1:]:
            if any(dim == other.dim and not labels.equals(other.labels) for other in indexed):
                raise BatchingError(
                    f"vmap pairs examples by position, but its arguments differ in {dim!r}.",
                    "Align them first, with xarray.align.",
                )
        return example

    def added(self, structure: tree.Structure, axes: Axes, size: int) -> tree.Structure:
        """The structure of a batch of results."""
        return _relabelled(structure, axes, lambda x, own: x.with_axes(own, size, self._batches))


def _relabelled(structure: tree.Structure, axes: Axes, change: Change) -> tree.Structure:
    if "xarray" not in sys.modules:
        return structure
    return _visit(structure, iter(axes), change)


def _visit(node: tree.Structure, axes: Iterator[int | None], change: Change) -> tree.Structure:
    if node.kind is None:
        next(axes)
        return node
    static = node.extra.static.value if isinstance(node.extra, Extra) else None
    if not (isinstance(static, tuple) and isinstance(static[1], Labels)):
        return node._replace(children=tuple([_visit(x, axes, change) for x in node.children]))
    form, labels = static
    labels = change(labels, [next(axes) for _ in node.children])
    return node._replace(extra=node.extra._replace(static=Static((form, labels))))
