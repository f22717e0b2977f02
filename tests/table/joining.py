import numpy as np

from table import case, complex_, real

CASES = [
    case(np.concatenate, [real(2, 3), real(1, 3)]),
    case(np.concatenate, (real(2, 3), np.ones((2, 1), int), complex_(2, 2)), axis=-1),
    case(np.concatenate, [real(2, 3), real(2)], axis=None),
    case(np.concatenate, real(2, 3, 2)),
    case(np.stack, [real(2, 3), real(2, 3, seed=1)], axis=-2),
    case(np.stack, [0.5, 2, 1.5]),
    case(np.stack, [real(2), real(2, seed=1)], dtype=complex),
]
