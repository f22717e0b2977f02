import numpy as np
from numpy import linalg

from minigrad import stop_gradient
from minigrad.rules.linalg.degeneracy import kink, undefined
from minigrad.rules.linalg.least_squares import growth, if_full_rank, pseudo_inverse
from minigrad.rules.linalg.triangular import constant_qr
from table import case, complex_, real
from table.linalg import each

SHAPES = (3, 3), (2, 4, 2), (2, 3)
SPREAD = np.diag([3.0, 1.0, 0.1])


CASES = [
    *(c for mode in ("reduced", "complete", "raw") for c in each(linalg.qr, *SHAPES, mode=mode)),
    case(linalg.qr, real(3, 2), mode="r"),
    *each(linalg.eigh, (2, 3, 3)),
    *each(linalg.eigh, (3, 3), UPLO="U"),
    *each(linalg.eigvalsh, (2, 3, 3), UPLO="U"),
    *each(linalg.eig, (3, 3), (2, 4, 4)),
    case(linalg.eig, real(3, 3) + 3 * SPREAD),
    *each(linalg.eigvals, (2, 3, 3)),
    *each(linalg.svd, *SHAPES, (2, 7), full_matrices=False),
    *(case(linalg.svd, real(*shape)) for shape in ((3, 2), (2, 2, 3))),
    *each(linalg.svd, (3, 3), hermitian=True),
    case(linalg.svd, real(3, 3), compute_uv=False, hermitian=True),
    case(linalg.svd, real(3, 2), compute_uv=False, hermitian=False),
    *each(linalg.svdvals, (2, 2, 3)),
    *each(linalg.pinv, *SHAPES),
    *each(linalg.pinv, (3, 3), hermitian=True, rtol=None),
    case(linalg.pinv, complex_(4, 3) @ SPREAD, rcond=0.1),
    case(linalg.pinv, SPREAD @ real(2, 3, 4), rcond=[0.1, 1e-4]),
    case(pseudo_inverse, real(3, 2), via=lambda a: pseudo_inverse(a, 1e-15)),
    *(
        case(linalg.lstsq, make(*a), make(*b, seed=1))
        for make in (real, complex_)
        for a, b in [((4, 2), (4,)), ((4, 2), (4, 3)), ((2, 3), (2,))]
    ),
    case(linalg.lstsq, real(4, 3) @ SPREAD, real(4), rcond=0.1),
    case(if_full_rank, real(2), via=lambda x: if_full_rank(x, np.True_)),
    case(constant_qr, real(3, 2), via=lambda a: a * np.sign(constant_qr(a, "raw")[0].T)),
    case(undefined, real(2), np.zeros(2, bool)),
    case(growth, real(2), np.zeros(2, bool), via=lambda x, m: stop_gradient(x) + growth(x, m)),
    case(kink, real(2), np.zeros(2, bool)),
]
