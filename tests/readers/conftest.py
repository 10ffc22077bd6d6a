"""Data that the tests of several readers share."""

import numpy as np
import pytest


@pytest.fixture
def connectomes():
    return np.array([np.corrcoef(np.random.default_rng(i).normal(size=(5, 8))) for i in range(3)])
