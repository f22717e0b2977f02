import numpy as np

from table import case, complex_, positive, real

CASES = [
    *(case(np.linspace, 0.3, 1.7, num) for num in (0, 1, 4)),
    case(np.linspace, real(2, 1), real(3), 4, endpoint=False, retstep=True, axis=-1),
    case(np.linspace, 0, complex_(2), 3),
    case(np.logspace, 0.3, real(2), 3),
    case(np.logspace, real(2, 1), 0.5, 3, False, 1 + positive(3), axis=1),
    case(np.geomspace, -positive(2), -3.0, 4, axis=1),
    case(np.geomspace, complex_(2), 2.0, 3, endpoint=False),
]
