import numpy as np

from table import case, real

CASES = [
    case(np.reshape, real(2, 3), (3, -1)),
    case(np.reshape, real(2, 3), (3, 2), order="F"),
    case(np.transpose, real(2, 3, 4)),
    case(np.transpose, real(2, 3, 4), (1, -1, 0)),
    case(np.broadcast_to, real(3, 1), (2, 3, 4)),
    case(np.ravel, real(2, 3)),
    case(np.ravel, real(2, 3), order="F"),
    case(np.expand_dims, real(2, 3), (0, -1)),
    case(np.squeeze, real(1, 3, 1)),
    case(np.squeeze, real(1, 3, 1), axis=-1),
    case(np.swapaxes, real(2, 3, 4), 0, -1),
    case(np.moveaxis, real(2, 3, 4), (0, 1), (-1, 0)),
]
