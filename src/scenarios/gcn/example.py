"""The built-in example: scikit-learn's handwritten digits, each joined to those most like it."""

from typing import Any

import numpy as np

from scenarios.digits import load_digits

NEIGHBOURS = 4


def digits_graph(nodes: int) -> dict[str, Any]:
    """The first `nodes` digits. A tenth of each class, and at least three, are for training."""
    pixels, labels = (column[:nodes] for column in load_digits())
    distances = (pixels**2).sum(axis=1) - 2 * pixels @ pixels.T  # less a constant for each row
    distances += np.arange(nodes) / nodes  # they are whole numbers, so this only settles ties
    np.fill_diagonal(distances, np.inf)
    nearest = np.sort(np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS])
    splits = np.full(nodes, "test", object)
    for digit in range(10):
        members = np.random.default_rng(digit).permutation(np.flatnonzero(labels == digit))
        share = max(len(members) // 10, 3)
        splits[members[:share]], splits[members[share : 2 * share]] = "train", "val"
    return {
        "nodes": {"node": np.arange(nodes), "label": labels, "split": splits},
        "edges": {"source": np.arange(nodes).repeat(NEIGHBOURS), "target": nearest.reshape(-1)},
        "features": pixels,
    }
