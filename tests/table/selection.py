import numpy as np

from minigrad.devices.placement import on_device_of
from minigrad.rules.elementwise.selection import CLIP_UFUNC, max_slope
from table import case, complex_, positive, real

MASK = np.array([True, False, True])
EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)


def with_gaps(x):
    gaps = on_device_of(x, np.array([0, np.nan, np.inf, -np.inf], x.dtype))
    return np.where(gaps == 0, x, gaps)


CASES = [
    case(np.where, MASK, real(2, 3), real(3)),
    case(np.where, MASK, 0.5, real(2, 1)),
    *(case(func, real(2, 3), real(3)) for func in EXTREMES),
    *(case(func, real(3), 0) for func in EXTREMES),
    case(max_slope, real(3), real(2, 1), via=lambda a, b: max_slope(a + b, a, b)),
    case(np.clip, real(2, 3), -0.3, positive(3)),
    case(np.clip, real(3), None, 0.1),
    case(np.clip, real(3), 0.5, -0.5),
    case(CLIP_UFUNC, real(2, 3), -0.3, positive(3)),
    case(np.select, [MASK, np.array([[True], [False]])], [real(3), real(2, 1)]),
    case(np.select, real(6), via=lambda x: np.select([x < -0.3, x > 0.3], [x * x, 2], np.sin(x))),
    case(
        np.piecewise,
        real(6),
        via=lambda x: np.piecewise(x, [x > 0.2, x < -0.5], [np.sqrt, 2.0, np.sin]),
        batchable=False,
    ),
    case(np.piecewise, 0.3, via=lambda x: np.piecewise(x, x > 0, [np.log]), batchable=False),
    case(np.nan_to_num, real(4), via=lambda x: np.nan_to_num(with_gaps(x), True, x[1], 2, x[2])),
    case(np.nan_to_num, complex_(2)),
]
