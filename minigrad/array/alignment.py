"""Whether pandas, by aligning labels, would pair other entries than positions do."""

import sys
from collections.abc import Iterator
from itertools import takewhile
from types import FrameType
from typing import Any

from minigrad import tree
from minigrad.errors import DerivativeWarning, InputError, warn
from minigrad.errors.location import callers, is_library, module_of

Axes = tuple[Any, ...]  # a pandas index, or an `UnknownIndex`, for each axis

_ALIGN_FIRST = "Align them first, as in b.reindex(a.index), or use .to_numpy() to go by position."


class UnknownIndex:
    """Labels that could not be followed. They are aligned with nothing but themselves."""


def is_pandas(x: object) -> bool:
    return hasattr(type(x), "iloc")


def pandas() -> Any:
    """The module. Whoever made the labels has imported it."""
    return sys.modules["pandas"]


def positions(size: int) -> Any:
    """The labels that pandas gives an axis which has none."""
    return pandas().RangeIndex(size)


def are_same(a: Any, b: Any) -> bool:
    if isinstance(a, UnknownIndex) or isinstance(b, UnknownIndex):
        return a is b
    return bool(a.equals(b))


def check_aligned(ours: Axes, theirs: Axes) -> None:
    """Compare the last axes, which are those that broadcasting pairs."""
    if not all(map(are_same, reversed(ours), reversed(theirs))):
        raise _misaligned()


def _misaligned() -> InputError:
    return InputError(
        "two pandas objects with different indexes met traced values. pandas would align them by\n"
        "label, but a traced array has only positions.",
        _ALIGN_FIRST,
    )


def check_read_by_pandas(axes: Axes, shape: tuple[int, ...]) -> None:
    """pandas reads a traced array by position, as in `df.assign(m=t * series)`.

    That is right if the array has the labels of the other objects in the call.
    """
    libraries = takewhile(lambda frame: is_library(module_of(frame)), callers())
    calls = [frame for frame in libraries if module_of(frame).startswith("pandas.")]
    if not calls:
        return
    is_constructor = calls[-1].f_code.co_name == "__init__"
    theirs = list(_indexes_in(calls[-1], is_constructor))
    for labels, size in zip(axes, shape, strict=True):
        candidates = [index for index in theirs if len(index) == size]
        if is_constructor and not candidates:
            candidates = [positions(size)]
        if any(are_same(labels, index) for index in candidates):
            # The other axis of a square table is no rival if it shares none of the labels.
            candidates = [index for index in candidates if index.isin(labels).any() or not size]
        matches = [are_same(labels, index) for index in candidates]
        if matches and not any(matches) and not is_constructor:
            raise _misaligned()
        if not (matches and all(matches)):
            cause = "pandas read a traced array by position, and not by the labels that it had."
            warn(DerivativeWarning(f"{cause} {_ALIGN_FIRST}"))
            return


def _indexes_in(call: FrameType, is_constructor: bool) -> Iterator[Any]:
    """The indexes among the variables of a call of pandas."""
    variables = dict(call.f_locals)
    owner = variables.pop("self", None)
    if not is_constructor:
        # `df.loc` and `df.groupby(...)` keep their table as `obj`.
        variables["self"] = owner if is_pandas(owner) else getattr(owner, "obj", None)
    for x in tree.leaves(list(variables.values())):
        if is_pandas(x):
            yield from x.axes
        elif isinstance(x, pandas().Index):
            yield x
