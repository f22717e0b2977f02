import numpy as np

from table import case, complex_, real

CASES = [
    *(
        case(func, x)
        for func in (np.copy, np.real, np.imag, np.conjugate)
        for x in (real(2, 3), complex_(3))
    ),
    case(np.copy, real(2, 3), order="F"),
    case(np.astype, real(3), via=lambda x: x.astype(complex) * 1j),
    case(np.astype, 5 * real(3), via=lambda x: x * x.astype(int)),
]
