"""scipy.signal, with differentiable convolutions and correlations."""

from typing import TYPE_CHECKING

import scipy.signal

from minigrad_scipy._forwarding import forward_other_names

if TYPE_CHECKING:  # the signatures are SciPy's
    from scipy.signal import *  # noqa: F403
else:
    from minigrad_scipy.signal._convolution import *  # noqa: F403

forward_other_names(globals(), scipy.signal)
