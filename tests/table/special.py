import numpy as np

from minigrad.rules.elementwise.special import i0_derivative, sinc_derivative
from table import case, complex_, real

CASES = [
    *(case(func, x) for func in (np.sinc, np.i0) for x in (3 * real(2, 3), 0.4)),
    case(np.sinc, complex_(3)),
    *(case(func, 2 * real(4), order=2) for func in (sinc_derivative, i0_derivative)),
]
