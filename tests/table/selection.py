import numpy as np

from table import case, real

MASK = np.array([True, False, True])

CASES = [
    case(np.where, MASK, real(2, 3), real(3)),
    case(np.where, MASK, 0.5, real(2, 1)),
    *(case(func, real(2, 3), real(3)) for func in (np.maximum, np.minimum)),
    *(case(func, real(3), 0) for func in (np.maximum, np.minimum)),
]
