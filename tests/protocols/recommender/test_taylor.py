import numpy as np
import pytest
from scipy.special import expit

from actors import BadInput
from protocols.bgv.circuit import Circuit
from protocols.bgv.tensors import Tensor
from protocols.bgv.twin import Twin
from protocols.recommender.taylor import Activations


def test_the_coefficients_are_the_textbooks():
    activations = Activations.within(1e-5)
    assert activations.sigmoid.coefficients[:6] == pytest.approx(
        [1 / 2, 1 / 4, 0, -1 / 48, 0, 1 / 480]
    )
    assert activations.tanh.coefficients[:8] == pytest.approx(
        [0, 1, 0, -1 / 3, 0, 2 / 15, 0, -17 / 315]
    )


@pytest.mark.parametrize(
    ("tolerance", "orders"),
    [(1, (0, 0)), (0.1, (0, 1)), (0.02, (1, 1)), (1e-3, (3, 3)), (1e-4, (5, 7)), (1e-7, (11, 13))],
)
async def test_the_least_order_meets_the_tolerance_in_fixed_point(tolerance, orders):
    activations = Activations.within(tolerance)
    pairs = (activations.sigmoid, expit), (activations.tanh, np.tanh)
    for (series, function), order in zip(pairs, orders, strict=True):
        values = np.linspace(-series.radius, series.radius, 1001)
        x = Tensor(values.shape, series.radius, "x")
        y = (await Circuit({"y": series.of(x)}).run(Twin(), {"x": values}))["y"]
        assert np.mean((y - function(values)) ** 2) < tolerance
        assert series.order == order
        if series.order:
            shorter = np.polynomial.Polynomial(series.coefficients[:-1])(values)
            assert np.mean((shorter - function(values)) ** 2) >= tolerance


def test_a_tolerance_out_of_reach_gives_the_best_error():
    with pytest.raises(BadInput, match=r"cannot reach a tolerance of 1e-12: at order 13.*e-08"):
        Activations.within(1e-12)


def test_an_input_that_may_leave_the_interval_is_refused():
    with pytest.raises(ValueError, match="within ±1"):
        Activations.within(1e-3).tanh.of(Tensor((1,), 1.5, "x"))
