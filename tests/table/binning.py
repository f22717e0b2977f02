import numpy as np

from table import case, positive, real

CASES = [
    case(np.bincount, np.array([0, 2, 0]), real(3)),
    case(np.bincount, np.array([0, 2, 0]), real(3), minlength=5),
    case(np.histogram_bin_edges, real(5), bins=3),
    case(np.histogram_bin_edges, real(5), bins="sqrt"),
    case(np.histogram, real(6), bins=3, density=True),
    case(
        np.histogram, real(6), real(6, seed=1), via=lambda x, w: np.histogram(x, 2, (0, 1), None, w)
    ),
    case(
        np.histogram,
        real(2, 4),
        np.array([-0.9, 0.0, 0.8]),
        positive(2, 4),
        via=lambda x, edges, w: np.histogram(x, edges, density=True, weights=w),
    ),
]
