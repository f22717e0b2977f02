import numpy as np

from minigrad.devices.placement import on_device_of
from table import case, complex_, positive, real

GAPS = np.array([[0, np.nan, 0, 0], [0, 0, 0, np.nan]], np.float32)


def with_gaps(func, **options):
    return case(func, real(2, 4), via=lambda x: func(x + on_device_of(x, GAPS), **options))


CASES = [
    case(np.average, real(2, 3), axis=0, returned=True),
    case(
        np.average,
        real(2, 3, 4),
        positive(4, 2),
        via=lambda x, w: np.average(x, (2, 0), w, returned=True, keepdims=True),
    ),
    case(np.var, real(2, 3), axis=1, correction=1),
    case(np.var, real(2, 3), real(2, 1), via=lambda x, m: np.var(x, 1, mean=m)),
    case(np.std, complex_(2, 3), ddof=1),
    case(np.std, real(2, 3), axis=1, where=[True, False, True], keepdims=True),
    *(with_gaps(f, axis=1) for f in (np.nansum, np.nanprod, np.nancumsum, np.nancumprod)),
    with_gaps(np.nanmean, axis=0),
    with_gaps(np.nanvar, axis=1, ddof=1),
    with_gaps(np.nanstd),
    case(np.cov, real(4)),
    case(np.cov, complex_(4, 2), real(4), via=lambda x, y: np.cov(x, y, rowvar=False, bias=True)),
    case(
        np.cov,
        real(2, 4),
        positive(4),
        via=lambda x, w: np.cov(x, fweights=[1, 2, 1, 3], aweights=w),
    ),
    case(np.corrcoef, real(3, 4)),
    case(np.corrcoef, complex_(4), real(4)),
]
