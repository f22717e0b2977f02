import numpy as np

from table import case, real

CASES = [
    *(
        case(func, real(2, 3), real(3))
        for func in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
    ),
    *(case(func, 3 * real(2, 3), real(3)) for func in (np.floor_divide, np.allclose)),
    *(
        case(func, 3 * real(2, 3))
        for func in (
            *(np.isnan, np.isinf, np.isfinite, np.floor, np.ceil, np.rint, np.trunc),
            *(np.any, np.all, np.argmax, np.argmin),
        )
    ),
]
