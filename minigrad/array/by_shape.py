"""pandas objects as constants: taken by position, and refused where pandas would differ.

`t * series` is a traced array. With a plain `t` it is a Series, which aligns on its index, skips
NaN, and has other defaults for its methods. So a transform notes the labels that it has met.
"""

from collections import deque
from typing import Any
from weakref import WeakKeyDictionary

from minigrad.core.tracing import Trace, running
from minigrad.errors import InputError
from minigrad.operands.conversion import as_operand
from minigrad.typing import Args, Array, Kwargs

_REMEMBERED = 16  # each new object is compared with these, so a long loop needs a limit
_met: WeakKeyDictionary[Trace, deque[list[Any]]] = WeakKeyDictionary()  # the axes of each object


def as_ufunc_operand(x: Array) -> Array:
    """`as_operand`, for a call whose result pandas would label."""
    if hasattr(x, "iloc") and (traces := running.get()):
        met = _met.setdefault(traces[0], deque(maxlen=_REMEMBERED))
        _refuse_missing_values(x)
        if not any(_are_equal(axes, x.axes) for axes in met):
            _refuse_misaligned(x.axes, met)
            met.append(x.axes)
    return as_operand(x)


def _are_equal(axes: list[Any], others: list[Any]) -> bool:
    return len(axes) == len(others) and all(a.equals(b) for a, b in zip(axes, others, strict=True))


def _refuse_missing_values(x: Any) -> None:
    if x.isna().to_numpy().any():
        raise InputError(
            f"a {type(x).__name__} with missing values met a traced value. pandas would skip "
            "them in a sum\nor a mean of the result, and NumPy would not.",
            "Use .dropna() or .fillna(0.0) first, or .to_numpy() for NumPy's meaning.",
        )


def _refuse_misaligned(axes: list[Any], met: deque[list[Any]]) -> None:
    """Labels with nothing in common are taken for separate data, such as two groups of a table."""
    pairs = ((a, b) for others in met for a in axes for b in others if len(a) == len(b))
    if any(not a.equals(b) and not set(a).isdisjoint(b) for a, b in pairs):
        raise InputError(
            "two pandas objects with different indexes met traced values. pandas would align "
            "them by\nlabel, but a traced array has only positions.",
            "Align them first, as in b.reindex(a.index), or use .to_numpy() to go by position.",
        )


def refuse_other_defaults(method: str, x: Array, args: Args, kwargs: Kwargs) -> None:
    """Raise if `x` would be a pandas object when untraced, going by its shape, and so differ."""
    if not (_met and (traces := running.get())):
        return
    if not any(x.shape in _shapes_from(axes) for axes in _met.get(traces[0], ())):
        return
    if method in ("std", "var") and not ("ddof" in kwargs or len(args) > 3):
        option, ours, theirs = "ddof", 0, 1
    elif x.ndim == 2 and not ("axis" in kwargs or args):
        option, ours, theirs = "axis", None, 0
    else:
        return
    raise InputError(
        f".{method}() was called on what may stand for a pandas object, whose default for {option} "
        "is not NumPy's.",
        f"Write {option}={theirs} for pandas' meaning, or {option}={ours} for NumPy's.",
    )


def _shapes_from(axes: list[Any]) -> set[tuple[int, ...]]:
    """The object's own shape, and for a table those of its products with a vector."""
    return {tuple(map(len, axes)), *((len(axis),) for axis in axes)}
