import minigrad as mg
from minigrad.transforms.derivative_hooks import hooked
from minigrad.transforms.fingerprint import barrier
from minigrad.transforms.nans import strong_multiply
from minigrad.transforms.strong_products import strong_contract
from table import case, complex_, real


def _strong_product(a, b):
    return strong_contract(a, b, ("ij", "jk", "ik"))


CASES = [
    case(barrier, real(3)),
    case(hooked, real(3), via=lambda x: mg.hook(lambda g: g, x) ** 2),
    case(hooked, real(3), 0.5, via=lambda x, s: mg.hook(lambda g: g, (x, s))[0] * s),
    case(strong_multiply, real(2, 3), real(3)),
    case(strong_multiply, real(3), complex_(3)),
    case(strong_contract, real(2, 3), real(3, 4), via=_strong_product),
    case(strong_contract, complex_(2, 3), complex_(3, 2), via=_strong_product),
]
