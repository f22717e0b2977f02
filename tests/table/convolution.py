import numpy as np

from minigrad.rules.products.convolution import convolution
from table import case, complex_, real

CASES = [
    *(case(convolution, complex_(2, 1, 2), real(3, 4), full=full) for full in (False, True)),
    *(case(np.convolve, real(5), real(2), mode=mode) for mode in ("full", "same", "valid")),
    *(case(np.correlate, real(2), complex_(4), mode=mode) for mode in ("same", "valid")),
]
