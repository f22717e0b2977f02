import numpy as np

from table import case, real

X = real(3, 4)
PICKS = np.array([[2, 0, 2, 1], [1, 1, 0, 2]])
FAR = np.array([-7, 1, 9])

CASES = [
    case(np.take, X, PICKS),
    case(np.take, X, PICKS, axis=-1),
    case(np.take, X, 1, axis=0),
    case(np.take, X, [True, False], axis=1),
    case(np.take, X, FAR, axis=1, mode="wrap"),
    case(np.take, X, FAR, axis=0, mode="clip"),
    case(np.take_along_axis, X, PICKS, axis=0),
    case(np.take_along_axis, X, np.array([[3, 3]]), axis=-1),
    case(np.take_along_axis, X, np.array([11, 0, 11]), axis=None),
    case(np.compress, [True, False, True], X, axis=1),
    case(np.compress, np.array([False, True]), X),
    case(np.extract, X > 0, X),
    case(np.choose, PICKS, [real(4), 0.5, real(2, 1)]),
    case(np.choose, FAR, real(2, 3), mode="clip"),
    case(np.choose, FAR, real(2, 3), mode="wrap"),
]
