import numpy as np

from minigrad.rules.elementwise.smooth import (
    arctan_slope,
    cosine,
    difference,
    logistic,
    one_minus_square,
    sech_squared,
)
from table import case, complex_, positive, real

HOLOMORPHIC = (
    *(np.sqrt, np.square, np.reciprocal, np.exp, np.exp2, np.expm1),
    *(np.log, np.log2, np.log10, np.log1p, np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh),
    *(np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arctanh),
    *(sech_squared, logistic, arctan_slope, one_minus_square),
)
QUADRANTS = np.array([0.4 + 0.3j, -1.5 + 0.6j, -0.3 - 1.4j, 1.2 - 0.5j])

CASES = [
    *(case(func, x) for func in HOLOMORPHIC for x in (positive(2, 3), QUADRANTS)),
    *(case(func, 0.4) for func in (np.sqrt, np.tanh, np.arctan, np.arcsin, np.arcsinh)),
    *(case(np.arccosh, x) for x in (1 + positive(3), QUADRANTS)),
    *(case(func, real(3)) for func in (np.cbrt, np.deg2rad, np.rad2deg, np.radians, np.degrees)),
    *(
        case(func, *args)
        for func in (np.logaddexp, np.logaddexp2, np.arctan2, np.hypot)
        for args in (
            (real(2, 1), real(3)),
            (0.7, -1.3),
            (np.array([3, 1], np.uint8), real(2)),
            (real(2), 2),
        )
    ),
    case(cosine, real(2, 1), real(3)),
    case(difference, real(2, 1), real(3)),
    case(np.float_power, positive(2, 1), real(3)),
    case(np.float_power, 2, complex_(2)),
]
