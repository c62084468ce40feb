"""The owner's graph, and the counts of it that are public."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Sizes(NamedTuple):
    """All that the servers are told."""

    nodes: int
    features: int
    classes: int
    training: int
    links: int
    """The number of edges, or for the padded method the largest degree."""


@dataclass(frozen=True)
class Graph:
    """An undirected graph in which every node has a loop. Nodes and classes count from 0."""

    features: np.ndarray
    edges: np.ndarray
    """A row for each pair of different nodes that is joined, in one direction only."""
    weights: np.ndarray
    loops: np.ndarray
    """The positive weight of each node's edge to itself."""
    unit: float
    """What a weight of 1 was in the owner's own units."""
    training: np.ndarray
    labels: np.ndarray
    """The class of each node in `training`."""

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        edges: np.ndarray,
        training: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "Graph":
        """From edges as people list them. One that is listed again keeps its largest weight.

        A node that has no loop gets one of the median weight, so the unit of weight is immaterial.
        """
        nodes = len(features)
        low, high = np.sort(np.asarray(edges, np.int64).reshape(-1, 2), axis=1).T
        keys, copies = np.unique(low * nodes + high, return_inverse=True)
        largest = np.zeros(len(keys))
        np.maximum.at(largest, copies, 1.0 if weights is None else weights)
        pairs = np.column_stack(np.divmod(keys, nodes))
        between = pairs[:, 0] != pairs[:, 1]
        usual = largest[between & (largest > 0)]
        # The floor keeps every ratio finite.
        unit = max(np.quantile(usual, 0.5), largest.max() * 1e-200) if len(usual) else 1.0
        largest /= unit
        loops, listed = np.ones(nodes), ~between & (largest > 0)
        loops[pairs[listed, 0]] = largest[listed]
        return cls(features, pairs[between], largest[between], loops, unit, training, labels)

    @property
    def nodes(self) -> int:
        return len(self.features)

    @property
    def targets(self) -> np.ndarray:
        """The labels, one-hot."""
        return self.labels[:, None] == np.arange(self.labels.max() + 1)

    def sizes(self, links: int) -> Sizes:
        classes = int(self.labels.max()) + 1
        return Sizes(self.nodes, self.features.shape[1], classes, len(self.training), links)

    def arcs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sources, targets and weights: of the edges, then of their reverses, then of the loops."""
        (one, other), each = self.edges.T, np.arange(self.nodes)
        weights = np.concatenate([self.weights, self.weights, self.loops])
        return np.concatenate([one, other, each]), np.concatenate([other, one, each]), weights

    def coefficients(self) -> np.ndarray:
        """Each arc's entry of Â = D^-½ A D^-½."""
        sources, targets, weights = self.arcs()
        roots = np.sqrt(np.bincount(sources, weights))
        return weights / roots[sources] / roots[targets]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """Â. It is symmetric, so it also carries gradients back."""
        return sparse.csr_array((self.coefficients(), self.arcs()[:2]), (self.nodes, self.nodes))

    def training_first(self) -> tuple["Graph", np.ndarray]:
        """The graph renumbered, so that the servers need not know which nodes are for training.

        With it comes each node's new number.
        """
        others = np.setdiff1d(np.arange(self.nodes), self.training, assume_unique=True)
        order = np.concatenate([self.training, others])
        places = np.argsort(order)
        renumbered = replace(
            self,
            features=self.features[order],
            edges=places[self.edges],
            loops=self.loops[order],
            training=np.arange(len(self.training)),
        )
        return renumbered, places
