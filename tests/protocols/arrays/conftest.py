import numpy as np
import pytest

from protocols.testing import ENGINES, evaluate


@pytest.fixture(params=ENGINES)
def compute(request):
    """The revealed result of a function of secret arrays, on each engine in turn."""

    async def revealed(function, *values, **description):
        return (await evaluate(request.param, function, *values, **description)).revealed

    return revealed


@pytest.fixture
def rng():
    return np.random.default_rng(0)
