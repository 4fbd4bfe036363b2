import numpy as np
import pytest


@pytest.fixture
def tailed(rng):
    """Makes a matrix whose rows' covariance has a power-law tail."""

    def make(height=96, width=48, alpha=2.5):
        scales = ((np.arange(width) + 0.5) / width) ** (-0.5 / (alpha - 1))
        return (rng.standard_normal((height, width)) * scales).astype(np.float32)

    return make
