import numpy as np

from table import case, complex_, positive, real

CASES = [
    case(np.polyval, real(3), complex_(2, 2)),
    case(np.vander, np.array([0.0, 0.5, -2.0]), N=4),
    *(case(func, real(2), real(4)) for func in (np.polyadd, np.polysub, np.polymul)),
    case(np.polyder, real(4), m=2),
    case(np.polyint, real(3), m=2, k=[1.0, 2.0]),
    case(np.poly, real(3)),
    case(np.poly, complex_(3)),
    case(np.poly, np.array([[0.5, -1.0], [2.0, 0.3]])),
    case(np.roots, np.array([2.0, -1.0, 0.5, 3.0])),
    case(np.polyfit, real(5), real(5, seed=1), deg=2),
    case(
        np.polyfit,
        real(5),
        real(5, 2),
        positive(5),
        via=lambda x, y, w: np.polyfit(x, y, 1, w=w, cov=True),
    ),
]
