"""What the client makes of its classes or scores, and how that is checked."""

from collections.abc import Callable
from typing import Any

import numpy as np

from scenarios.scenario import Check
from scenarios.tree.model import Model, Reference, Schema
from scenarios.tree.queries import Queries

TOLERANCE = 1e-6
"""For values, as a share of the largest; for probabilities, absolute."""


def _softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda scores: scores,
    "exp": np.exp,
    "square": lambda scores: scores * np.abs(scores),
    "softplus": lambda scores: np.logaddexp(0, scores),
    "sigmoid": lambda scores: np.exp(-np.logaddexp(0, -scores)),
    "softmax": _softmax,
}


def from_classes(schema: Schema, classes: np.ndarray) -> dict[str, Any]:
    labels = schema.labels or []
    return {"predictions": [labels[number] for number in classes.tolist()]}


def from_scores(schema: Schema, scores: np.ndarray, zero_is_positive: bool) -> dict[str, Any]:
    values = _LINKS[schema.link](scores)
    if schema.labels is None:
        return {"predictions": values[:, 0].astype(np.int64 if schema.whole else float).tolist()}
    if scores.shape[1] == 1 and len(schema.labels) == 2:
        values = np.column_stack([1 - values, values])
        classes = (scores[:, 0] >= 0 if zero_is_positive else scores[:, 0] > 0).astype(int)
    else:
        classes = (scores >= scores.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)
    return from_classes(schema, classes) | {"classes": schema.labels, "probabilities": values}


def check(model: Model, queries: Queries, result: dict[str, Any]) -> Check:
    reference = model.reference() or _own_reference(model)
    got, expected = result["predictions"], np.ravel(reference.predict(queries))
    if model.schema.labels is None:
        scale = float(np.abs(expected).max())
        errors = np.abs(np.array(got) - expected)
        wrong = int(np.count_nonzero(~(errors <= TOLERANCE * scale)))
        largest = float(errors.max())
        relation = f"are within {largest:.1e} of" if largest else "equal"
        details = {"rows": len(got), "wrong": wrong, "max_error": largest}
        if wrong:
            relation = f"are within {TOLERANCE * scale:.1e} of"
        summary = f"{len(got) - wrong:,} of {len(got):,} predictions {relation} {reference.name}"
        return Check(not wrong, summary, details)

    differing = [row for row, label in enumerate(expected.tolist()) if got[row] != label]
    summary = f"{len(got) - len(differing):,} of {len(got):,} predictions equal {reference.name}"
    ties, error = 0, 0.0
    if reference.probabilities and (differing or "probabilities" in result):
        chances = reference.probabilities(queries)
        ours = [model.schema.labels.index(got[row]) for row in differing]
        behind = chances[differing].max(axis=1) - chances[differing, ours]
        if ties := int(np.count_nonzero(behind <= reference.precision)) * (
            len(model.forest.trees) > 1
        ):
            summary += f"; in {ties:,} more, its two best classes tie to within its own rounding"
        if "probabilities" in result:
            error = float(np.abs(result["probabilities"] - chances).max())
            summary += f"; probabilities are within {error:.1e}"
    details = {"rows": len(got), "wrong": len(differing) - ties, "ties": ties}
    return Check(len(differing) == ties and error <= TOLERANCE, summary, details)


def _own_reference(model: Model) -> Reference:
    forest, schema = model.forest, model.schema

    def answers(queries: Queries) -> dict[str, Any]:
        return from_scores(schema, forest.scores(queries.rows), forest.zero_is_positive)

    def predict(queries: Queries) -> np.ndarray:
        if schema.labels is None:
            return np.array(answers(queries)["predictions"])
        return np.array(schema.labels, object)[forest.classes(forest.scores(queries.rows))]

    return Reference(
        name="a plaintext walk of the model",
        predict=predict,
        probabilities=(lambda queries: answers(queries)["probabilities"]) if schema.link else None,
    )
