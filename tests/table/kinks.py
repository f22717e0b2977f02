import numpy as np

from minigrad.rules.elementwise.kinks import real_sign, root
from table import case, complex_, positive, real

CASES = [
    *(case(f, x) for f in (np.absolute, np.sign, np.angle) for x in (real(2, 3), complex_(3))),
    case(real_sign, real(3)),
    case(root, positive(2, 3)),
    case(np.angle, 0.3 - 0.4j, deg=True),
    *(case(func, 5 * real(2, 3)) for func in (np.fabs, np.modf, np.frexp)),
    *(
        case(func, *args)
        for func in (np.copysign, np.remainder, np.fmod, np.divmod, np.nextafter)
        for args in ((5 * real(2, 1), real(3)), (np.array([3, 7], np.uint8), 2.3))
    ),
    case(np.heaviside, np.array([-1, 0, 2]), real(2, 1)),
    case(np.heaviside, real(3), 0.5),
    case(np.ldexp, real(2, 1), np.array([-2, 0, 3])),
    case(np.unwrap, 9 * real(2, 5)),
    case(np.unwrap, 9 * real(4, 2), axis=0, period=3.0),
]
