"""scipy.spatial.distance, with differentiable distances."""

from typing import TYPE_CHECKING

import scipy.spatial.distance

from minigrad_scipy._forwarding import forward_other_names

if TYPE_CHECKING:  # the signatures are SciPy's
    from scipy.spatial.distance import *  # noqa: F403
else:
    from minigrad_scipy.spatial.distance._pairwise import *  # noqa: F403

forward_other_names(globals(), scipy.spatial.distance)
