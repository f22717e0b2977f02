"""The square of a norm has its curvature at 0 on a device, which is never read to find it."""

import numpy as np
import pytest

import minigrad as mg


@pytest.mark.parametrize(
    "square",
    [
        lambda x: (np.linalg.norm(x) / 0.5) ** 2,
        lambda x: 4 * np.sum(np.square(np.abs(x))),
        lambda x: np.abs(x) @ (4 * np.abs(x)),
    ],
)
@pytest.mark.parametrize("point", [[0.0, 0.0], [1.0, -2.0]])
def test_curvature_of_a_squared_norm(square, point, device):
    x, v = device.put(np.array(point)), device.put(np.array([1.0, 3.0]))
    np.testing.assert_allclose(mg.hvp(square, x, v).get(), [8, 24])
