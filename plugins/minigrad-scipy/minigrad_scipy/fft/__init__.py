"""scipy.fft, with differentiable Fourier transforms."""

from typing import TYPE_CHECKING

import scipy.fft

from minigrad_scipy._forwarding import forward_other_names

if TYPE_CHECKING:  # the signatures are SciPy's
    from scipy.fft import *  # noqa: F403
else:
    from minigrad_scipy.fft._transforms import TRANSFORMS

    globals().update(TRANSFORMS)

forward_other_names(globals(), scipy.fft)
