"""Functions that call the user's function on parts of an array. Each is a plain loop."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad import stop_gradient
from minigrad.extend import as_array, is_non_differentiable
from minigrad.rules.indexing import rules
from minigrad.typing import Array, Function


@rules.decompose(np.apply_along_axis)
def apply_along_axis(func1d: Function, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    axis = normalize_axis_index(axis, np.ndim(arr))
    if is_non_differentiable(func1d):
        arr, args, kwargs = stop_gradient((arr, args, kwargs))  # so that slicing is not taped
    lines = np.moveaxis(arr, axis, -1)
    others = lines.shape[:-1]
    if 0 in others:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first, *rest = (
        as_array(func1d(lines[(*index, ...)], *args, **kwargs)).copy("K")
        for index in np.ndindex(others)
    )
    # The first result decides the shape and the dtype, as in NumPy.
    rest = [y if y.shape == first.shape else np.broadcast_to(y, first.shape) for y in rest]
    results = np.stack([first, *rest]).astype(first.dtype, copy=False)
    results = results.reshape(others + first.shape)
    own_axes = range(first.ndim)
    return np.moveaxis(results, [len(others) + a for a in own_axes], [axis + a for a in own_axes])


@rules.decompose(np.apply_over_axes)
def apply_over_axes(func: Function, a: Array, axes: Any) -> Array:
    for axis in np.ravel(axes).tolist():
        axis = normalize_axis_index(axis, a.ndim)
        result = func(a, axis)
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a
