import numpy as np

from minigrad.rules.reductions.scans import recurrence
from table import case, complex_, real

ONE_ZERO = np.array([[0.5, 0.0, -0.7], [0.9, 0.3, 0.2]])

CASES = [
    case(recurrence, complex_(2, 5), complex_(2, 5, seed=1)),
    *(
        c
        for func in (np.cumsum, np.cumprod, np.prod)
        for c in (
            case(func, ONE_ZERO),
            case(func, 0.3),
            case(func, complex_(3, 2, 2), axis=-3),
            case(func, ONE_ZERO, axis=1, dtype=complex),
        )
    ),
    case(np.prod, real(2, 3, 2), axis=(2, 0), keepdims=True, initial=2.0),
    *(
        case(getattr(np, name), real(3, 2), axis=0, include_initial=True)
        for name in ("cumulative_sum", "cumulative_prod")
        if hasattr(np, name)
    ),
]
