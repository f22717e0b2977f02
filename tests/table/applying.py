import numpy as np

from table import case, real

X = real(2, 3, 2)


def along(f, axis):
    return lambda x, *args: np.apply_along_axis(f, axis, x, *args)


CASES = [
    case(np.apply_along_axis, X, via=along(lambda v: v @ v, 1)),
    case(np.apply_along_axis, X, via=along(lambda v: v[:, None] * v, -2)),
    case(np.apply_along_axis, X, via=along(lambda v: [v[0] * v[1], v[1]], 0)),
    case(np.apply_along_axis, real(2, 3), via=lambda x: along(np.multiply, 1)(x, x[0])),
    case(np.apply_over_axes, X, via=lambda x: np.apply_over_axes(np.sum, x * x, [0, -1])),
    case(np.apply_over_axes, X, via=lambda x: np.apply_over_axes(np.max, x, 1)),
]
