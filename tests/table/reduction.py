import numpy as np

from table import case, complex_, real

EXTREMES = (np.max, np.min, np.amax, np.amin, np.nanmax, np.nanmin)
MASK = np.array([[True, False, True], [True, True, False]])

CASES = [
    *(
        case(func, real(2, 3, 4), **options)
        for func in (np.sum, np.mean, np.max, np.min)
        for options in ({}, {"axis": 1}, {"axis": (0, -1)}, {"axis": -1, "keepdims": True})
    ),
    *(case(func, 0.3) for func in (np.sum, np.mean, np.max, np.min)),
    *(case(func, complex_(2, 3), axis=0) for func in (np.sum, np.mean, np.max)),
    *(
        case(f, real(2, 3), MASK, via=lambda x, m, f=f: f(x, 1, initial=x[0, 1] / 2, where=m))
        for f in (np.sum, *EXTREMES)
    ),
    case(np.sum, real(2, 3), dtype=complex),
    case(np.mean, real(2, 3), MASK, via=lambda x, m: np.mean(x, 0, where=m, keepdims=True)),
    case(np.ptp, real(2, 3), axis=-1),
]
