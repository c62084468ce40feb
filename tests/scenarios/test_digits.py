import numpy as np
from sklearn import datasets

from scenarios.digits import load_digits


def test_they_are_scikit_learns_own():
    for ours, theirs in zip(load_digits(), datasets.load_digits(return_X_y=True), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
