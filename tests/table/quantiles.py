import numpy as np

from table import case, positive, real
from table.statistics import with_gaps

CASES = [
    case(np.median, real(5)),
    case(np.median, real(2, 3, 2), axis=(0, 2), keepdims=True),
    case(np.quantile, real(2, 5), positive(3), via=lambda x, q: np.quantile(x, q, axis=1)),
    case(np.percentile, real(2, 3), q=30, method="hazen"),
    case(np.quantile, real(4), q=[0.3, 0.8], method="inverted_cdf", weights=[1, 0, 2, 4]),
    with_gaps(np.nanmedian, axis=0),
    with_gaps(np.nanquantile, q=[0.2, 0.7], axis=1, keepdims=True),
    with_gaps(np.nanpercentile, q=35, method="nearest"),
]
