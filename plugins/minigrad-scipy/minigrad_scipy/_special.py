"""scipy.special with bare ufuncs: SCIPY_ARRAY_API=1 wraps them in functions that convert."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.special

if TYPE_CHECKING:
    from scipy.special import *  # noqa: F403

else:
    __all__ = scipy.special.__all__

for _name in (name for name in dir(scipy.special) if not name.startswith("_")):
    _found = getattr(scipy.special, _name)
    _inner = getattr(_found, "__wrapped__", None)
    globals()[_name] = _inner if isinstance(_inner, np.ufunc) else _found
