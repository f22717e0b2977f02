import numpy as np
from numpy import linalg

from minigrad.rules.linalg.determinants import large_cofactors
from minigrad.rules.linalg.norms import p_norm
from table import case, complex_, real


def regular(make, *shape):
    return make(*shape) + 3 * np.eye(*shape[-2:])


def each(func, *shapes, make_regular=False, **kwargs):
    """A real and a complex case for each shape."""
    return [
        case(func, regular(make, *shape) if make_regular else make(*shape), **kwargs)
        for shape in shapes
        for make in (real, complex_)
    ]


CASES = [
    *each(linalg.inv, (2, 3, 3), make_regular=True),
    *(
        case(linalg.solve, regular(make, *a), make(*b, seed=1))
        for make in (real, complex_)
        for a, b in [
            ((3, 3), (3,)),
            ((3, 3, 3), (3,)),
            ((3, 3), (2, 3, 2)),
            ((2, 1, 3, 3), (2, 3, 1)),
        ]
    ),
    case(linalg.tensorinv, regular(real, 4, 4).reshape(4, 2, 2), ind=1),
    case(linalg.tensorsolve, regular(real, 4, 4).reshape(2, 4, 2), real(4), axes=(0, 2)),
    *(case(linalg.matrix_power, regular(real, 2, 3, 3), n=n) for n in (-2, 0, 1, 5)),
    *each(linalg.slogdet, (3, 3), (2, 2, 2)),
    *each(linalg.det, (1, 1), (2, 2, 2), (3, 3), (2, 4, 4)),
    *each(large_cofactors, (4, 4)),
    *each(linalg.cholesky, (2, 3, 3), make_regular=True),
    *each(linalg.cholesky, (3, 3), make_regular=True, upper=True),
    case(linalg.cholesky, regular(real, 2, 2), upper=False),
    case(p_norm, real(2, 3), via=lambda x: p_norm(x, 2, (1,))),
    *each(linalg.norm, (), (2, 3, 2)),
    *(
        c
        for p in (1, 3, 0.5, -2, np.inf, -np.inf)
        for c in each(linalg.norm, (2, 3), ord=p, axis=1)
    ),
    case(linalg.norm, real(3), ord=0),
    *(
        case(linalg.norm, real(2, 3, 4), ord=p, axis=(2, 0), keepdims=True)
        for p in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)
    ),
    *each(linalg.vector_norm, (2, 3, 2), ord=3, axis=(0, 2), keepdims=True),
    *each(linalg.matrix_norm, (2, 3, 2), ord=2),
    *(c for p in (None, -2) for c in each(linalg.cond, (2, 3, 3), p=p)),
    *(case(linalg.cond, real(2, 3, 3), p=p) for p in (1, "fro")),
    case(linalg.matrix_rank, real(3, 2), tol=0.5),
    case(linalg.matrix_rank, real(3)),
]
