import numpy as np

from minigrad.rules.elementwise.discrete import COUNTS, EXTREMES, UFUNCS
from table import case, real

X, WHOLE = 3 * real(2, 3), np.array([[6, 1, 4], [0, 3, 5]], np.uint8)
EDGES = np.array([-2.0, -0.5, 0.1, 1.0, 2.5])


def ufunc_case(func):
    if any(types.startswith("d") for types in func.types):
        return case(func, *(X, real(3))[: func.nin])
    return case(func, 0.5, *(WHOLE, WHOLE[1])[: func.nin], via=lambda x, *ints: x * func(*ints))


def indices_case(func, *args, **options):
    return case(func, 0.5, *args, via=lambda x, *ints: (2 * x, func(*ints, **options)))


CASES = [
    *map(ufunc_case, UFUNCS),
    *(case(func, X) for func in (np.fix, np.isposinf, np.isneginf, np.isreal, np.iscomplex)),
    *(case(func, X, decimals=1) for func in (np.round, np.around)),
    *(case(func, X, real(3), atol=1.5) for func in (np.isclose, np.allclose)),
    *(case(func, X, X) for func in (np.array_equal, np.array_equiv)),
    case(np.array_equal, X, X, equal_nan=True),
    case(np.array_equal, X, real(3)),
    *(
        case(func, X, via=lambda x, func=func, options=options: func(np.maximum(x, 0), **options))
        for func in (*COUNTS, *EXTREMES)
        for options in ({"keepdims": True}, {"axis": -2})
    ),
    *(case(f, X, via=lambda x, f=f: f(x > 0, 1, where=WHOLE > 3)) for f in (np.any, np.all)),
    case(np.argmax, 0.5),
    *(case(np.argsort, X, axis=axis) for axis in (0, None)),
    case(np.argpartition, X, 1),
    case(np.lexsort, X),
    case(np.lexsort, (X, WHOLE % 2), axis=0),
    *(case(np.searchsorted, EDGES, X, side=side) for side in ("left", "right")),
    case(np.digitize, X, EDGES),
    case(np.isin, X, X[0]),
    *(case(func, X, batchable=False) for func in (np.nonzero, np.flatnonzero, np.argwhere)),
    case(np.unravel_index, 0.5, WHOLE, via=lambda x, n: (2 * x, np.unravel_index(n, (2, 4)))),
    indices_case(np.ravel_multi_index, WHOLE, dims=(7, 6)),
    indices_case(np.ravel_multi_index, (WHOLE, WHOLE % 2), dims=(7, 6)),
    *(indices_case(func, WHOLE) for func in (np.packbits, np.unpackbits)),
    *(
        case(func, X, via=lambda x, func=func: x * len(str(func(np.round(x)))), batchable=False)
        for func in (np.array2string, np.array_repr, np.array_str, np.min_scalar_type)
    ),
]
