import numpy as np

from table import case, complex_, real

CASES = [
    *(case(np.diagonal, real(2, 3), offset) for offset in (0, -1, 4)),
    *(case(func, real(3, 2, 4), 1, -1, 0) for func in (np.diagonal, np.trace)),
    case(np.trace, real(3, 2), dtype=complex),
    *(case(func, real(2, 3, 4), offset=1) for func in (np.linalg.diagonal, np.linalg.trace)),
    *(case(np.diag, x, k) for x, k in ((real(3), 0), (complex_(2), -2), (real(2, 3), 1))),
    case(np.diagflat, real(2, 2), 1),
    *(case(func, x, -1) for func in (np.tril, np.triu) for x in (real(3), real(2, 3, 4))),
]
