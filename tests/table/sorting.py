import numpy as np

from table import case, complex_, real

KIN = (np.unique_all, np.unique_counts, np.unique_inverse)

CASES = [
    *(case(np.sort, real(3, 4), axis=axis) for axis in (0, -1, None)),
    case(np.sort_complex, complex_(4)),
    *(case(np.partition, real(3, 4), kth=1, axis=axis) for axis in (0, None)),
    case(np.unique, real(2, 3)),
    case(np.unique, real(2, 3), axis=1, return_counts=True),
    *(case(func, real(2, 3)) for func in KIN),
    case(np.unique_values, real(4), via=lambda x: np.sort(np.unique_values(x))),
    case(np.union1d, real(3), real(2)),
]
