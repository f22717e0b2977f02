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
    *(case(np.rollaxis, real(2, 3, 4), *axes) for axes in ((2,), (0, 3), (-3, -1))),
    *(case(func, real(2, 3, 4)) for func in (np.matrix_transpose, np.linalg.matrix_transpose)),
    *(case(f, x) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d) for x in (0.5, real(3))),
    *(case(func, real(2, 3)) for func in (np.flip, np.fliplr, np.flipud)),
    case(np.flip, real(2, 3, 2), (0, -1)),
    *(case(np.rot90, real(2, 3, 4), k, (-1, 0)) for k in (0, 1, 2, -1)),
]
