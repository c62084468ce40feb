import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from protocols.tree.keys import column_of, key_ring, query_keys, threshold_keys


@pytest.mark.parametrize("bits", [32, 64])
@given(st.floats(), st.floats(allow_nan=False), st.booleans())
@example(-0.0, 0.0, False)
@example(0.0, -5e-324, False)
@example(np.inf, -np.inf, True)
@example(-np.inf, np.inf, True)
@example(np.nan, np.inf, False)
@example(np.nan, -np.inf, True)
@example(1e300, 1e299, True)
def test_the_sign_of_a_difference_of_keys_is_the_models_rule(bits, x, threshold, missing_left):
    ring, key = key_ring(bits), threshold_keys(np.array([threshold]), bits)
    column = column_of(np.array([0]), key, np.array([missing_left]), 1, bits)
    with np.errstate(over="ignore"):
        near = np.array([x, threshold], f"float{bits}")
        values = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])
    values = values.astype(float)
    difference = query_keys(values[:, None], bits)[column[0]] - (key + 1).view(np.uint64)
    expected = np.where(np.isnan(values), missing_left, values <= threshold)
    assert ((ring.signed(difference) < 0) == expected).all()
