import numpy as np

from table import case, complex_, real

CASES = [
    *(
        case(np.matmul, make(*a), make(*b, seed=1))
        for make in (real, complex_)
        for a in ((3,), (2, 3), (4, 2, 3), (1, 2, 3))
        for b in ((3,), (3, 2), (4, 3, 2))
    ),
    *(case(np.dot, real(*a), real(*b, seed=1)) for a in ((), (3,), (2, 3)) for b in ((3,), (3, 2))),
]
