import numpy as np

from minigrad.rules.elementwise import sech_squared
from table import case, complex_, positive

CASES = [
    case(func, x)
    for func in (
        *(np.sqrt, np.square, np.exp, np.log, np.log1p, np.sin, np.cos, np.arctan, np.tanh),
        sech_squared,
    )
    for x in (positive(2, 3), 0.4, 0.5 * complex_(3))
]
