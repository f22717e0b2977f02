"""New arrays for derivatives, in the array library and on the device of a given value."""

import math

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from minigrad.core.values import Shape, is_array
from minigrad.operands.conversion import raw_value
from minigrad.typing import Array

_WORTH_A_VIEW = 4096  # entries; for fewer, filling an array is quicker than np.broadcast_to


def zeros(shape: Shape, dtype: DTypeLike, like: Array) -> Array:
    """`np.zeros`, from the array library and on the device of `like`. The result is not traced."""
    plain = raw_value(like)
    if type(plain) is ndarray or not is_array(plain):
        return np.zeros(shape, dtype)
    return np.zeros_like(plain, dtype, order="C", shape=shape)


def broadcast(x: Array, shape: Shape, like: Array = None) -> Array:
    """`np.broadcast_to`, on the device of `like` if given. Do not write into the result."""
    if like is not None and not isinstance(raw_value(like), (ndarray, np.generic)):
        x = x + zeros((), x.dtype, like)  # the sum is on that device, even if `x` is a number
    if type(x) in (ndarray, np.float64, np.float32) and math.prod(shape) < _WORTH_A_VIEW:
        spread = np.empty(shape, x.dtype)
        spread[...] = x
        return spread
    return np.broadcast_to(x, shape)
