import numpy as np

from table import case, complex_, positive, real

GRID = np.cumsum(positive(4))

CASES = [
    case(np.diff, real(3, 4), n=2, axis=0),
    case(np.diff, real(2, 3), 0.5, real(2, 2), via=lambda x, a, b: np.diff(x, 1, -1, a, b)),
    case(np.ediff1d, real(2, 2), real(2), via=lambda x, e: np.ediff1d(x, e, [1.0])),
    case(np.gradient, complex_(2, 3)),
    case(np.gradient, real(4, 3), GRID, 0.5, edge_order=2),
    case(np.gradient, real(2, 4), GRID, axis=-1),
    case(np.trapezoid, real(4, 2), GRID, axis=0),
    case(np.trapezoid, real(2, 3), real(2, 3, seed=1)),
    case(np.trapezoid, real(3), 0.5, via=lambda y, dx: np.trapezoid(y * dx, dx=dx)),
]
