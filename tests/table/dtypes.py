import numpy as np

from table import case, complex_, positive, real

CASES = [
    *(
        case(func, x)
        for func in (np.copy, np.real, np.imag, np.conjugate)
        for x in (real(2, 3), complex_(3))
    ),
    case(np.copy, real(2, 3), order="F"),
    case(np.astype, real(3), via=lambda x: x.astype(complex) * 1j),
    case(np.astype, 5 * real(3), via=lambda x: x * x.astype(int)),
    case(np.real_if_close, real(3)),
    case(np.real_if_close, real(3), via=lambda x: np.real_if_close(x + 0j), batchable=False),
    case(np.real_if_close, complex_(3), batchable=False),
    *(
        case(getattr(np.emath, name), np.array([-1.5, 0.5, 2.0]), batchable=False)
        for name in "sqrt log log2 log10 arcsin arccos arctanh".split()
    ),
    case(np.emath.sqrt, positive(2), batchable=False),
    case(np.emath.logn, 3.0, np.array([-1.5, 0.5]), batchable=False),
    case(np.emath.power, np.array([-1.5, 0.5]), 2.5, batchable=False),
]
