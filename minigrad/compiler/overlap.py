"""Whether arrays share memory, without comparing every pair."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.typing import Array


def _extent(x: Array) -> tuple[float, float]:
    """The address of its first byte, and that after its last. If it will not say, all memory."""
    name = "__array_interface__" if isinstance(x, np.ndarray) else "__cuda_array_interface__"
    if (interface := getattr(x, name, None)) is None:
        return -math.inf, math.inf
    start = interface["data"][0]
    if interface.get("strides") is None:
        return start, start + x.size * x.dtype.itemsize
    spans = [(n - 1) * stride for n, stride in zip(x.shape, interface["strides"], strict=True)]
    low, high = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
    return start + low, start + high + x.dtype.itemsize


def overlaps(written: Sequence[Array], others: Sequence[Array]) -> bool:
    """Whether an array in `written` shares memory with another in either list."""
    arrays = [*written, *others]
    if all(getattr(x, "base", x) is None for x in arrays):  # each owns its memory
        ids = set(map(id, written))
        return len(ids) < len(written) or not ids.isdisjoint(map(id, others))

    # Go through them by address, and keep those that reach as far as the next one starts.
    reaching: list[tuple[float, int]] = []
    for start, end, i in sorted((*_extent(x), i) for i, x in enumerate(arrays) if x.size):
        reaching = [(last, j) for last, j in reaching if last > start]
        for _, j in reaching:
            if min(i, j) < len(written) and _share_memory(arrays[i], arrays[j]):
                return True
        reaching.append((end, i))
    return False


def _share_memory(a: Array, b: Array) -> bool:
    are_on_one_side = isinstance(a, np.ndarray) == isinstance(b, np.ndarray)
    return a is b or (are_on_one_side and bool(np.shares_memory(a, b)))
