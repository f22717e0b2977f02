import numpy as np

from table import case, complex_, real

CASES = [
    *(
        case(func, real(2, 3, 4), **options)
        for func in (np.sum, np.mean, np.max, np.min)
        for options in ({}, {"axis": 1}, {"axis": (0, -1)}, {"axis": -1, "keepdims": True})
    ),
    *(case(func, 0.3) for func in (np.sum, np.mean, np.max, np.min)),
    *(case(func, complex_(2, 3), axis=0) for func in (np.sum, np.mean)),
]
