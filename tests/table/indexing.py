import operator

import numpy as np

from minigrad.array.items import accumulate, assign, from_parts
from table import case, complex_, real

X = real(3, 4, 2)
ROWS = np.array([2, 0, 2])
INDICES = [
    1,
    (1, -1, 0),
    (slice(1, None), ..., slice(None, None, -1)),
    (None, 0, ..., None),
    ROWS,
    (slice(None), ROWS),
    (ROWS, slice(None), np.array([0, 1, 0])),
    (slice(None), ROWS[:, None], np.array([0, 1])),
    (0, slice(None), np.array([1, 1])),
    (..., np.array([1, 1, 0])),
]
MASKS = [X > 0, (slice(None), np.array([True, False, True, True]))]

CASES = [
    *(case(operator.getitem, X, index) for index in INDICES),
    *(case(operator.getitem, X, mask, batchable=False) for mask in MASKS),
    case(operator.getitem, complex_(3), ROWS),
    *(
        case(write, X, index, value, batchable=not any(index is mask for mask in MASKS))
        for write in (assign, accumulate)
        for index in (*INDICES, *MASKS)
        for value in (0.5, real(*X[index].shape, seed=1))
    ),
    case(assign, X, X > 0, 0.5),
    case(assign, complex_(3), ROWS, real(1, 3)),
    case(from_parts, real(2, 3), real(3, seed=1)),
]
