"""Compares the servers' training with the same training in float64."""

from collections.abc import Sequence

import numpy as np

from protocols.gcn.model import Model
from protocols.gcn.parties import Trained
from protocols.gcn.reference import Reference
from protocols.gcn.scaling import rescale
from scenarios.gcn.dataset import Dataset
from scenarios.scenario import Check

TOLERANCE = 0.02

_JOLT = 2**-15  # one unit of a hidden state
_TRIALS, _MARGIN = 8, 2


class _Jolted(Reference):
    """Training with noise about as large as fixed-point rounding."""

    noise: np.random.Generator

    def gradients(self, weights: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self.noise.normal(exact, _JOLT) for exact in super().gradients(weights)]


def check_training(dataset: Dataset, trained: Trained, epochs: int) -> Check:
    """The scores must be those of the model that came with them, and near those of float64.

    Long training on labels that the graph does not explain can magnify any rounding. So before a
    run fails, float64 is given such rounding too, and the tolerance grows by what that does.
    """
    graph = dataset.graph
    scaling, inputs = rescale(graph)

    def scores_after(training: Reference) -> np.ndarray:
        return Model.of(scaling, training.train(trained.initial, epochs)).scores(graph)

    expected = scores_after(Reference(graph, inputs))
    distance, tolerance = _distance(trained.scores, expected), TOLERANCE
    for trial in range(_TRIALS):
        if distance <= tolerance:
            break
        jolted = _Jolted(graph, inputs)
        jolted.noise = np.random.default_rng(trial)
        tolerance = max(tolerance, TOLERANCE + _MARGIN * _distance(scores_after(jolted), expected))
    consistent = _distance(trained.scores, trained.model.scores(graph)) <= TOLERANCE
    agreement = float(np.mean(trained.scores.argmax(axis=1) == expected.argmax(axis=1)))
    summary = (
        f"the scores are {distance:.2%} from the same training in float64 ({tolerance:.1%} is "
        f"allowed), and {agreement:.1%} of the predictions agree"
    )
    return Check(
        distance <= tolerance and consistent,
        summary if consistent else "the scores are not those of the model that was returned",
        {
            "distance": distance,
            "tolerance": tolerance,
            "agreement": agreement,
            "float64_accuracy": dataset.accuracy(expected),
        },
    )


def _distance(scores: np.ndarray, expected: np.ndarray) -> float:
    """Root mean square, and relative unless `expected` is tiny."""
    return float(np.sqrt(np.mean((scores - expected) ** 2) / max(np.mean(expected**2), 0.01)))
