from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from protocols.gcn import recipe
from protocols.gcn.graph import Graph
from protocols.gcn.model import Model
from protocols.gcn.scaling import rescale

ONE = np.array([0])


def test_the_adjacency_is_one_minus_the_normalised_laplacian():
    karate = nx.karate_club_graph()
    *ends, weights = np.array(list(karate.edges(data="weight"))).T
    graph = Graph.of(np.eye(34), np.column_stack(ends), ONE, ONE, weights)
    karate.add_weighted_edges_from((node, node, np.median(weights)) for node in range(34))
    expected = np.eye(34) - nx.normalized_laplacian_matrix(karate).toarray()
    np.testing.assert_allclose(graph.adjacency.toarray(), expected, atol=1e-12)


def test_repeats_keep_their_largest_weight_and_a_listed_loop_its_own():
    edges = [[0, 1], [1, 0], [0, 1], [2, 2], [1, 1]]
    graph = Graph.of(np.eye(4), edges, ONE, ONE, np.array([1, 4, 2, 8, 0]))
    assert (graph.edges.tolist(), graph.weights.tolist(), graph.unit) == ([[0, 1]], [1], 4)
    assert graph.loops.tolist() == [1, 1, 2, 1]


def test_units_of_features_and_weights_do_not_matter(make_graph):
    graph = make_graph()
    features = graph.features * [1e-200, 1e-9, 1, 1e9, 1e200] + [0, 1e-5, -1e4, 1e12, 0]
    other = Graph.of(features, graph.edges, graph.training, graph.labels, graph.weights * 1e-30)
    np.testing.assert_allclose(rescale(other)[1], rescale(graph)[1], atol=1e-9)


def test_an_outlier_does_not_flatten_its_column(make_graph):
    graph = make_graph(nodes=200)
    features = graph.features.copy()
    features[0, 0] = -999_999_999
    factors = [rescale(g)[0].factor for g in (graph, replace(graph, features=features))]
    np.testing.assert_allclose(*factors, rtol=0.4)


def test_a_column_that_varies_only_by_rounding_is_constant(make_graph):
    graph = make_graph()
    features = np.column_stack([graph.features, np.resize([0.1 + 0.2, 0.3], graph.nodes)])
    assert rescale(replace(graph, features=features))[0].factor[-1] == 0


@pytest.mark.parametrize("training", [[0, 1], [1, 2]])
def test_a_hub_is_held_within_reach(training):
    nodes = 20_000
    star = np.column_stack([np.zeros(nodes - 1), np.arange(1, nodes)])
    features = np.where(np.arange(nodes) % 3, 1.0, -1.0)[:, None]
    features[:3, 0] = 1, 1, 1.01
    graph = Graph.of(features, star, np.array(training), np.arange(2))
    reach = graph.adjacency @ np.linalg.norm(rescale(graph)[1], axis=1)
    used = max(reach.max() / recipe.MAX_REACH, reach[training].mean() / recipe.MEAN_REACH)
    assert used <= 1 + 1e-9


def test_the_model_includes_the_scaling(make_graph):
    graph, rng = make_graph(), np.random.default_rng(0)
    scaling, inputs = rescale(graph)
    first, second = (rng.normal(size=shape) for shape in recipe.weight_shapes(graph.sizes(0)))
    expected = graph.adjacency @ np.maximum(inputs @ first, 0) @ second
    np.testing.assert_allclose(Model.of(scaling, [first, second]).scores(graph), expected)
