"""scipy.special, with the functions that are not ufuncs made differentiable too."""

from typing import TYPE_CHECKING

from minigrad_scipy import _special
from minigrad_scipy._forwarding import forward_other_names

if TYPE_CHECKING:  # the signatures are SciPy's
    from scipy.special import *  # noqa: F403
else:
    from minigrad_scipy.special._elementwise import *  # noqa: F403
    from minigrad_scipy.special._softmax import *  # noqa: F403
    from minigrad_scipy.special._stand_in import UFUNCS

    globals().update(UFUNCS)

forward_other_names(globals(), _special)
