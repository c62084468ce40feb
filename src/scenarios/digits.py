"""The handwritten digits that come with scikit-learn, for the built-in examples."""

from functools import cache
from importlib.metadata import distribution

import numpy as np


@cache
def load_digits() -> tuple[np.ndarray, np.ndarray]:
    """Pixels and labels. Its own loader would give the same, after a second of imports."""
    path = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(path), delimiter=",")
    return table[:, :-1], table[:, -1].astype(int)
