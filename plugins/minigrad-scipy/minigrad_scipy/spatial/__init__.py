"""scipy.spatial, with a differentiable `distance`."""

from typing import TYPE_CHECKING

import scipy.spatial

from minigrad_scipy._forwarding import forward_other_names

if TYPE_CHECKING:  # the signatures are SciPy's
    from scipy.spatial import *  # noqa: F403
else:
    from minigrad_scipy.spatial import distance  # noqa: F401

forward_other_names(globals(), scipy.spatial)
