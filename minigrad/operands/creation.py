"""New arrays for derivatives, in the array library and on the device of a given value."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.core.unwrapping import raw_value
from minigrad.core.values import Shape, is_array
from minigrad.typing import Array

_WORTH_A_VIEW = 4096  # entries; a smaller broadcast is quicker to fill than to describe


def zeros(shape: Shape, dtype: np.dtype[Any], like: Array) -> Array:
    """Plain zeros, from the array library and on the device of `beside`."""
    plain = raw_value(like)
    if type(plain) is ndarray or not is_array(plain):
        return np.zeros(shape, dtype)
    return np.zeros_like(plain, dtype, order="C", shape=shape)


def broadcast(x: Array, shape: Shape, like: Array = None) -> Array:
    """`np.broadcast_to`, on the device of `like`. The result may be read-only."""
    if like is not None and not isinstance(raw_value(like), (ndarray, np.generic)):
        x = x + zeros((), x.dtype, like)  # a number joins the arrays on their device
    if type(x) in (ndarray, np.float64, np.float32) and math.prod(shape) < _WORTH_A_VIEW:
        spread = np.empty(shape, x.dtype)
        spread[...] = x
        return spread
    return np.broadcast_to(x, shape)
