import numpy as np

from minigrad.devices.placement import on_device_of
from table import case, complex_, real

CASES = [
    case(np.concatenate, [real(2, 3), real(1, 3)]),
    case(np.concatenate, (real(2, 3), np.ones((2, 1), int), complex_(2, 2)), axis=-1),
    case(np.concatenate, [real(2, 3), real(2)], axis=None),
    case(np.concatenate, real(2, 3, 2)),
    case(np.stack, [real(2, 3), real(2, 3, seed=1)], axis=-2),
    case(np.stack, [0.5, 2, 1.5]),
    case(np.stack, [real(2), real(2, seed=1)], dtype=complex),
    case(np.vstack, [real(2, 3), real(3)]),
    case(np.vstack, real(2, 3), dtype=complex),
    case(np.hstack, [real(2), 0.5, 1]),
    case(np.hstack, (real(2, 1), real(2, 3))),
    case(np.dstack, [real(2, 3), real(2, 3, 2)]),
    case(np.column_stack, [real(2, 3), real(2)]),
    case(np.block, [[real(2, 2), real(2, 1)], [real(2), 0.5]]),
    case(np.block, [real(2, 2, 1), real(2, 2, 3)]),
    case(np.block, real(2)),
    case(np.append, real(2, 3), 0.5),
    case(np.append, real(2, 3), real(2, 1), axis=-1),
    case(np.insert, real(2, 3), 1, real(2), axis=1),
    case(np.insert, real(2, 3), [4, 0, 4], real(3)),
    case(np.insert, real(3), slice(1, 3), 0.5),
    case(np.delete, real(2, 3), [0, -1]),
    case(np.delete, real(2, 4), slice(None, None, 2), axis=-1),
    case(np.split, real(2, 4), 2, axis=-1),
    case(np.split, real(5), [3, 1, -1, 9]),
    case(np.array_split, real(5, 2), 3),
    *(case(func, real(2, 2, 4), 2) for func in (np.hsplit, np.vsplit, np.dsplit)),
    case(np.hsplit, real(4), [1]),
    *([case(np.unstack, real(2, 3), axis=-1)] if hasattr(np, "unstack") else []),
    *(
        case(
            np.trim_zeros,
            real(5),
            via=lambda x, trim=trim: np.trim_zeros(
                x * on_device_of(x, np.array([0, 1, 0, 1, 0], bool)), trim
            ),
            batchable=False,
        )
        for trim in ("fb", "f", "b")
    ),
]
