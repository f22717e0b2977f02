import numpy as np

from table import case, complex_, real

X, KNOTS = np.array([-1.0, 0.2, 0.7, 2.1]), np.array([0.1, 0.5, 1.2])

CASES = [
    case(np.interp, 0.3, KNOTS, complex_(3)),
    case(
        np.interp, X, KNOTS, real(3), 0.5, 0.7, via=lambda x, *r: np.interp(x + 0 * sum(r[2:]), *r)
    ),
    case(
        np.interp, X, KNOTS, real(3), 0.87, via=lambda x, a, b, p: np.interp(x * p, a, b, period=p)
    ),
]
