"""Values under `vmap`, where an array holds a whole batch of examples along its first axis."""

from collections.abc import Sequence

import numpy as np

from minigrad.core.tracing import innermost
from minigrad.core.unwrapping import drop_derivative
from minigrad.typing import Args, Array


def align_examples(batched: Sequence[bool], args: Args) -> list[Array]:
    """Add axes after each batch axis, so that the examples broadcast as they would alone."""
    rank = max(np.ndim(x) - flag for flag, x in zip(batched, args, strict=True))
    return [
        np.reshape(x, (x.shape[0], *[1] * (rank + 1 - x.ndim), *x.shape[1:]))
        if flag and x.ndim <= rank
        else x
        for flag, x in zip(batched, args, strict=True)
    ]


def with_batch_axis(x: Array, is_batched: bool, size: int) -> Array:
    """A batch of `size` examples: `x` if it is one already, or else `x` repeated."""
    return x if is_batched else np.broadcast_to(x, (size, *getattr(x, "shape", ())))


def is_batched(*values: Array) -> bool:
    """Whether `vmap` is the innermost transform that traces these. If so, to decline is to loop."""
    trace = innermost(values)
    return trace is not None and trace.hidden_axes > 0


def holds_everywhere(condition: Array) -> bool:
    """Whether a check of the arguments passes: in every entry, and for every example of a batch."""
    condition = drop_derivative(condition)
    while is_batched(condition):
        condition = condition.value
    return bool(np.all(condition))
