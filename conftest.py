"""Docstring examples may use `np` and `mg` without importing them."""

import numpy as np
import pytest

import minigrad as mg


@pytest.fixture(autouse=True, scope="session")
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, mg=mg)
