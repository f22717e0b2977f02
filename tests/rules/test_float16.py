"""float16 has so few digits that a sum must be taken in a wider type."""

import numpy as np

import minigrad as mg


def test_the_cotangent_of_a_broadcast_does_not_stall_at_2048():
    rows = np.ones((5000, 2), np.float16)
    slope = mg.grad(lambda b: np.sum((rows * b).astype(np.float32)))(np.ones(2, np.float16))
    assert slope.dtype == np.float16
    np.testing.assert_array_equal(slope, [5000, 5000])
