import numpy as np

from table import case, complex_, positive, real

CASES = [
    *(
        case(func, *args)
        for func in (np.add, np.subtract, np.multiply, np.divide, np.power)
        for args in (
            (positive(2, 3), positive(3, seed=1)),
            (positive(2, 1), positive(1, 3)),
            (0.7, positive(2)),
            (0.7, 1.3),
            (0.5 + 1j, 1.3),
            (positive(3), 2),
            (3, positive(3)),
            (complex_(3), complex_(3, seed=1)),
            (positive(3), complex_(2, 1)),
        )
    ),
    case(np.power, real(3), True),
    case(np.power, real(3), np.array([0, 1, 3], np.uint8)),
    *(case(func, x) for func in (np.negative, np.positive) for x in (real(3), complex_(2))),
]
