"""The private predictions against those of the model's own library."""

from typing import Any

import numpy as np

from scenarios.scenario import Check
from scenarios.tree.answers import from_scores
from scenarios.tree.model import Model, Reference
from scenarios.tree.queries import Queries

TOLERANCE = 1e-6
"""For values, as a share of the largest. A library that rounds more coarsely sets its own."""


def reference_for(model: Model) -> Reference:
    """The model's own library, or without one a walk of the trees as they were read."""
    if model.reference:
        return model.reference()

    def field(name: str, queries: Queries) -> Any:
        return from_scores(model.schema, model.forest.scores(queries.rows))[name]

    return Reference(
        name="a plaintext walk of the model",
        predict=lambda queries: np.array(field("predictions", queries), object),
        probabilities=lambda queries: field("probabilities", queries),
    )


def check(model: Model, reference: Reference, queries: Queries, result: dict[str, Any]) -> Check:
    if model.schema.labels is None:
        return _check_values(reference, queries, np.array(result["predictions"]))
    return _check_labels(reference, queries, result, model)


def _check_values(reference: Reference, queries: Queries, got: np.ndarray) -> Check:
    expected = np.ravel(reference.predict(queries)).astype(float)
    allowed = max(TOLERANCE, reference.precision) * np.abs(expected).max()
    errors = np.abs(got - expected)
    wrong, largest = int(np.count_nonzero(~(errors <= allowed))), float(errors.max())
    relation = f"are within {allowed if wrong else largest:.1e} of" if largest else "equal"
    summary = f"{len(got) - wrong:,} of {len(got):,} predictions {relation} {reference.name}"
    return Check(not wrong, summary, {"rows": len(got), "wrong": wrong, "max_error": largest})


def _check_labels(
    reference: Reference, queries: Queries, result: dict[str, Any], model: Model
) -> Check:
    """Where the library's own rounding of a sum decides between two classes, either is right."""
    got, expected = result["predictions"], reference.predict(queries).tolist()
    differing = [row for row, label in enumerate(expected) if got[row] != label]
    summary = f"{len(got) - len(differing):,} of {len(got):,} predictions equal {reference.name}"
    ties, error = 0, 0.0
    if differing and model.schema.link and len(model.forest.trees) > 1:
        chances = reference.probabilities(queries)[differing]
        ours = [(model.schema.labels or []).index(got[row]) for row in differing]
        behind = chances.max(axis=1) - chances[np.arange(len(ours)), ours]
        # An exact tie has a rule, which must be followed.
        if ties := int(np.count_nonzero((behind > 0) & (behind <= reference.precision))):
            summary += f"; in {ties:,} more, only its rounding parts the two best classes"
    if "probabilities" in result:
        error = float(np.abs(result["probabilities"] - reference.probabilities(queries)).max())
        summary += f"; probabilities are within {error:.1e}"
    passed = len(differing) == ties and error <= max(TOLERANCE, reference.precision)
    return Check(passed, summary, {"rows": len(got), "wrong": len(differing) - ties, "ties": ties})
