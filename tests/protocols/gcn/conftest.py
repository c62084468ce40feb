import numpy as np
import pytest

from protocols.gcn.graph import Graph


@pytest.fixture(scope="session")
def make_graph():
    """A seeded weighted graph with exactly these counts, whose features tell of the classes."""

    def make(seed=0, nodes=24, edges=40, features=5, classes=3, training=9):
        rng = np.random.default_rng(seed)
        pairs = np.column_stack(np.triu_indices(nodes, 1))
        chosen, labels = rng.permutation(nodes)[:training], np.arange(training) % classes
        x = rng.normal(size=(nodes, features))
        x[chosen] += 2 * rng.normal(size=(classes, features))[labels]
        weights = rng.uniform(0.1, 5, edges)
        return Graph.of(x, rng.permutation(pairs)[:edges], chosen, labels, weights)

    return make
