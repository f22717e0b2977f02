"""Functions that choose between their arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad import AbstractZero, primitive
from minigrad.extend import ZERO, align_examples, as_array, as_operand, broadcast, sum_to_shape
from minigrad.rules.common import Batched, Wanted, is_complex, shape_of
from minigrad.rules.elementwise import rules
from minigrad.typing import Array, Pullback, Tangents


@rules.frule(np.where)
def where_frule(tangents: Tangents, condition: Array, *choices: Array) -> tuple[Array, Array]:
    """d where(c, a, b) = where(c, da, db)"""
    y: Array = np.where(condition, *choices)
    if all(isinstance(t, AbstractZero) for t in tangents[1:]):
        return y, ZERO
    dchoices = [0 if isinstance(t, AbstractZero) else t for t in tangents[1:]]
    dy: Array = np.where(condition, *dchoices)
    return y, dy if dy.shape == y.shape else broadcast(dy, y.shape, like=y)


@rules.rrule(np.where, selective=True)
def where_rrule(wanted: Wanted, condition: Array, *choices: Array) -> tuple[Array, Pullback]:
    """The cotangents are where(c, dy, 0) and where(c, 0, dy)."""
    shapes = [shape_of(choice) for choice in choices]

    def where_pullback(dy: Array) -> Tangents:
        # Selecting, not multiplying by a mask, keeps a NaN on its own side.
        return (
            ZERO,
            sum_to_shape(np.where(condition, dy, 0), shapes[0]) if wanted[1] else ZERO,
            sum_to_shape(np.where(condition, 0, dy), shapes[1]) if wanted[2] else ZERO,
        )

    return np.where(condition, *choices), where_pullback


@rules.batch(np.where)
def where_batch(batched: Batched, *args: Array) -> Array:
    return np.where(*align_examples(batched, args)) if len(args) == 3 else None


@primitive(pure=True, elementwise=True)
def max_slope(y: Array, a: Array, b: Array) -> Array:
    """∂max(a, b)/∂a in the dtype of `y`: 1 if a > b, 0 if a < b, ½ at a tie and NaN at a NaN."""
    above, below = a >= b, a <= b
    weight = above.astype(y.dtype)
    # Ties and NaNs are rare, and on the host it costs little to look for them.
    if type(above) in (np.ndarray, np.bool_) and not np.count_nonzero(above == below):
        return weight
    with np.errstate(invalid="ignore"):
        return weight / (weight + below)  # 1/2 if both comparisons hold, 0/0 if neither does


def fmax_slope(y: Array, a: Array, b: Array, other: Array) -> Array:
    """`max_slope`, but where just one of `a` and `b` is NaN: 1 if `other` is that one, else 0."""
    return np.where(np.isnan(a) == np.isnan(b), max_slope(y, a, b), np.isnan(other))


rules.non_differentiable(max_slope)
rules.scalar_rule(np.maximum, max_slope, lambda y, a, b: max_slope(y, b, a))
rules.scalar_rule(np.minimum, lambda y, a, b: max_slope(y, b, a), max_slope)
rules.scalar_rule(
    np.fmax,
    lambda y, a, b: fmax_slope(y, a, b, other=b),
    lambda y, a, b: fmax_slope(y, b, a, other=a),
)
rules.scalar_rule(
    np.fmin,
    lambda y, a, b: fmax_slope(y, b, a, other=b),
    lambda y, a, b: fmax_slope(y, a, b, other=a),
)


@rules.decompose(np.clip)
def clip(
    a: Array,
    a_min: Array = None,
    a_max: Array = None,
    min: Array = None,
    max: Array = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Array:
    if (min is not None or max is not None) and (a_min is not None or a_max is not None):
        raise ValueError("pass the bounds of clip as `a_min` and `a_max`, or as `min` and `max`")
    low = a_min if min is None else min
    high = a_max if max is None else max
    options = {} if dtype is None else {"dtype": dtype, "casting": casting}
    if low is None and high is None:
        return np.positive(a, **options)
    raised = a if low is None else np.maximum(a, low, **options)
    return raised if high is None else np.minimum(raised, high, **options)


# `array.clip(bound)` calls this private ufunc, when the array is plain and the bound is traced.
CLIP_UFUNC = np._core.umath.clip  # type: ignore[attr-defined]
rules.decompose(CLIP_UFUNC)(clip)


@rules.decompose(np.select)
def select(condlist: Sequence[Array], choicelist: Sequence[Array], default: Array = 0) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs at least one condition, and one choice for each")
    if any(np.result_type(condition).kind != "b" for condition in condlist):
        raise TypeError("the conditions of select must be boolean arrays")
    default = as_operand(default)
    y = as_array(default).astype(np.result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        y = np.where(condition, choice, y)
    return y


@rules.decompose(np.piecewise)
def piecewise(x: Array, condlist: Array, funclist: Array, *args: Any, **kwargs: Any) -> Array:
    """Each function sees only its own entries, so none can make a NaN outside its piece."""
    conditions = list(condlist) if np.iterable(condlist) else []
    if not conditions or (np.ndim(x) and not np.ndim(conditions[0])):
        conditions = [as_operand(condlist)]
    masks = [as_array(condition).astype(bool) for condition in conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(np.stack(masks), axis=0))
    if len(funclist) != len(masks):
        raise ValueError("piecewise needs a function for each condition, and at most one more")
    x = as_array(x)[...]
    y = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            y[mask] = piece
        elif (chosen := x[mask]).size:
            y[mask] = piece(chosen, *args, **kwargs)
    return y


@rules.decompose(np.nan_to_num)
def nan_to_num(x: Array, nan: Array = 0.0, posinf: Array = None, neginf: Array = None) -> Array:
    x = as_array(x)
    if is_complex(x):
        real, imag = (nan_to_num(part(x), nan, posinf, neginf) for part in (np.real, np.imag))
        return real + 1j * imag
    if x.dtype.kind != "f":
        return x.copy()
    limits, y = np.finfo(x.dtype), x
    for hit, value in (
        (np.isnan(x), nan),
        (x == np.inf, limits.max if posinf is None else posinf),
        (x == -np.inf, limits.min if neginf is None else neginf),
    ):
        y = np.where(hit, as_array(value).astype(x.dtype), y)
    return y if y.ndim else y[()]
