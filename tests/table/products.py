import numpy as np

from minigrad.rules.products.einsum import contract
from table import case, complex_, real


def pairs(func, *shapes, **kwargs):
    return [
        case(func, make(*a), make(*b, seed=1), **kwargs)
        for a, b in shapes
        for make in (real, complex_)
    ]


def einsum(subscripts, *shapes, make=real, **kwargs):
    operands = [make(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    return case(np.einsum, *operands, via=lambda *xs: np.einsum(subscripts, *xs, **kwargs))


CASES = [
    einsum("ij,kj,k->i", (2, 3), (4, 3), (4,), make=complex_),
    einsum("...ii->...i", (2, 3, 3)),
    einsum("iji", (3, 2, 3)),
    einsum("k,k->", (3,), (1,)),
    einsum("b...a,...", (2, 4, 1, 3), (2,)),
    einsum("ij,jk,kl", (2, 3), (3, 4), (4, 2), optimize="optimal"),
    einsum("ij,jk,kl", (2, 3), (3, 4), (4, 2), optimize=["einsum_path", (1, 2), (0, 1)]),
    einsum("ij,j", (2, 3), (3,), dtype=complex, order="F"),
    case(np.einsum, real(2, 3), real(3), via=lambda a, b: np.einsum(a, [..., 30], b, [30], [...])),
    *pairs(
        contract, ((3, 20, 16), (16, 3, 12)), via=lambda a, b: contract(a, b, ("bij", "jbk", "kbi"))
    ),
    *pairs(np.tensordot, ((2, 3, 4), (3, 4))),
    *pairs(np.tensordot, ((2, 3, 4), (4, 5, 2)), axes=([-1, 0], [0, 2])),
    *pairs(np.linalg.tensordot, ((2,), (3,)), axes=0),
    *pairs(np.inner, ((), (3,)), ((3,), (3,)), ((2, 3), (4, 2, 3))),
    *pairs(np.outer, ((2, 2), (3,))),
    *pairs(np.linalg.outer, ((2,), (3,))),
    *pairs(np.vdot, ((2, 3), (3, 2))),
    *pairs(np.vecdot, ((2, 1, 3), (4, 3))),
    *pairs(np.vecdot, ((3, 2), (3,)), axis=0, keepdims=True),
    *pairs(np.linalg.vecdot, ((3, 2), (3, 1)), axis=0),
    *pairs(np.linalg.matmul, ((2, 3), (3,))),
    *pairs(np.kron, ((2, 3), (2,)), ((), (2,))),
    *pairs(np.cross, ((2, 3), (3,))),
    *pairs(np.cross, ((3, 2), (2, 3)), axisa=0, axisc=0),
    *pairs(np.linalg.cross, ((3, 2), (3, 1)), axis=0),
    case(np.linalg.multi_dot, [real(2, 3), real(3)]),
    case(np.linalg.multi_dot, [real(3), real(3, 4), complex_(4, 2), real(2)]),
    case(np.linalg.multi_dot, [real(4, 1), real(1, 4), real(4, 2)]),
]
if hasattr(np, "matvec"):
    CASES += pairs(np.matvec, ((2, 4, 3), (5, 1, 3))) + pairs(np.vecmat, ((2, 4), (4, 3)))
