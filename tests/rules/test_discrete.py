"""The `vmap` rules of functions with no derivative."""

import numpy as np
import pytest
from rule_checks import assert_same

import minigrad as mg
from minigrad.transforms.batching import BatchTrace

BATCH = np.array([[[0.0, 1, 1, 3, np.nan], [2, 0, 4, 1, 1]], [[-1, 0, 2, 2, 2], [2, 9, -5, 0, 1]]])


@pytest.mark.parametrize(
    "f",
    [
        *(np.any, np.all, np.count_nonzero, np.argmax, np.nanargmin, np.round, np.lexsort),
        lambda x: np.argmin(x, axis=0, keepdims=True),
        lambda x: np.argsort(x, axis=None, kind="stable"),
        lambda x: np.argpartition(x, 1, axis=0),
        lambda x: np.isclose(x[0], x),
        lambda x: np.allclose(x, x, equal_nan=True),
        lambda x: np.array_equal(x, BATCH[0], equal_nan=True),
        lambda x: np.digitize(x, [0, 2]),
        lambda x: np.isin(x, [1, 2]),
        lambda x: np.isin(x[1, :1], np.arange(10.0, 99), assume_unique=True),
        lambda x: np.searchsorted(x[0], x),
        lambda x: np.searchsorted(x[0], x, side="right"),
        lambda x: np.searchsorted(x[0], 1.5),
        lambda x: np.unravel_index(np.argmax(x), x.shape),
    ],
)
def test_a_batch_needs_no_loop(f, monkeypatch):
    monkeypatch.delattr(BatchTrace, "_loop")
    got = mg.vmap(f)(BATCH)
    for i, example in enumerate(BATCH):
        assert_same([y[i] for y in got] if isinstance(got, tuple) else got[i], f(example))


def test_a_count_that_varies_cannot_be_batched():
    with pytest.raises(mg.errors.BatchingError, match="differ between examples"):
        mg.vmap(np.flatnonzero)(np.array([[1.0, 0.0], [1.0, 1.0]]))
