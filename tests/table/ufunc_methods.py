import numpy as np

from minigrad.rules.reductions.ufunc_methods import COMPARISONS, LOGICAL, REORDERABLE, STEPWISE
from table import case, complex_, positive

X = positive(3, 2)
FOLDS = (*STEPWISE, *REORDERABLE, *LOGICAL)

CASES = [
    *(case(ufunc.reduce, X) for ufunc in FOLDS),
    *(case(ufunc.accumulate, X) for ufunc in FOLDS),
    *(case(u.reduceat, X, via=lambda x, u=u: u.reduceat(x, [0, 2, 1])) for u in FOLDS),
    *(case(u.outer, positive(2), positive(3)) for u in (*FOLDS, *COMPARISONS, np.divmod)),
    case(np.ldexp.outer, X, np.arange(2)),
    case(np.logaddexp.reduce, X, axis=None, keepdims=True, initial=0.5, where=[True, False]),
    case(np.subtract.reduce, X, axis=1, initial=0.5, where=[True, False]),
    case(np.divide.accumulate, complex_(2, 3), axis=-1),
]
