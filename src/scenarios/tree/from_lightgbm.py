"""LightGBM's models, from the text that it saves."""

import json
import re
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from actors import BadInput
from protocols.tree.model import Tree
from scenarios.tree.model import Model, Reference, Schema, padded_codes, set_bits
from scenarios.tree.queries import Queries

_OBJECTIVES = {
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
    "exp": "poisson gamma tweedie",
    "sigmoid": "binary multiclassova cross_entropy",
    "softmax": "multiclass",
    "softplus": "cross_entropy_lambda",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}

_ZERO = float(np.float32(1e-35))
"""LightGBM reads any number up to this size as zero."""
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a split's `decision_type`
_NOTHING_IS_MISSING, _ZERO_IS_MISSING, _NAN_IS_MISSING = range(3)  # its next two bits
_MOST_PADDED = 1024
"""Greater codes are sparse ids, for which the client is told the ones seen in training."""


def read_lightgbm_object(model: Any) -> Model:
    """A `Booster`, or one of the estimators round it, which knows its own labels."""
    if hasattr(model, "model_to_string"):
        return read_lightgbm(model.model_to_string())
    if not model.__sklearn_is_fitted__():
        raise BadInput(f"this {type(model).__name__} has not been fitted")
    labels = model.classes_.tolist() if hasattr(model, "classes_") else []
    return read_lightgbm(model.booster_.model_to_string(), labels)


def read_lightgbm(text: str, labels: list[Any] | None = None) -> Model:
    """Without `labels`, the objective says whether it is a classifier. With none, it is not."""
    body, end, tail = text.partition("\nend of trees")
    if not (body.startswith("tree\n") and end):
        raise BadInput("it is not a whole LightGBM model, as `Booster.save_model` writes one")
    head, *blocks = (
        dict(line.partition("=")[::2] for line in block.split("\n"))
        for block in re.split(r"\nTree=\d+", body)
    )
    objective, *settings = head.get("objective", "custom").split()
    groups, features = int(head["num_tree_per_iteration"]), int(head["max_feature_idx"]) + 1
    if objective not in _LINKS:
        raise BadInput(f"the objective {objective!r} is not supported")
    if any(block.get("is_linear", "0") != "0" for block in blocks):
        raise BadInput("linear leaves (linear_tree=True) are not supported")
    link = "square" if "sqrt" in settings and _LINKS[objective] == "identity" else _LINKS[objective]
    if labels is None and objective in ("binary", "multiclass", "multiclassova"):
        labels = list(range(max(groups, 2)))
    if (labels and link not in ("sigmoid", "softmax")) or (groups > 1 and not labels):
        raise BadInput(
            f"a classifier or multi-output model with a {objective} objective is not supported"
        )
    weight = float(dict(each.partition(":")[::2] for each in settings).get("sigmoid", 1))
    if "average_output" in head:  # a random forest
        weight *= groups / len(blocks)

    infos = head["feature_infos"].split(" ")
    seen = {
        feature: sorted(set(map(int, info.split(":"))) - {-1})
        for feature, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    named = _named_categories(tail, seen)
    codes = {
        feature: known if max(known) >= _MOST_PADDED else padded_codes(max(known))
        for feature, known in seen.items()
    } | {feature: list(range(len(known))) for feature, known in named.items()}
    kinds = np.concatenate([[], *(_numbers(block, "decision_type") for block in blocks)]).astype(
        int
    )
    zero_is_missing = "\n[zero_as_missing: 1]" in tail or bool(
        np.any(kinds[kinds & _CATEGORICAL == 0] >> 2 == _ZERO_IS_MISSING)
    )
    names = head["feature_names"].split(" ")
    schema = Schema(
        features=features,
        float_bits=64,
        names=None if names == [f"Column_{i}" for i in range(len(names))] else names,
        categories=sorted((codes | named).items()),
        missing=(-_ZERO, _ZERO) if zero_is_missing else None,
        labels=labels or None,
        link=link,
    )
    trees = [_tree(block, weight, codes, zero_is_missing) for block in blocks]
    reference = partial(_reference, text, schema, list(named))
    return Model.of(trees, np.zeros(groups), schema, reference if find_spec("lightgbm") else None)


def _named_categories(tail: str, seen: dict[int, list[int]]) -> dict[int, list[Any]]:
    """The file lists the categories of a data frame's columns, but not which columns they were."""
    lists = json.loads(tail.partition("\npandas_categorical:")[2].strip() or "null")
    if not lists:
        return {}
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.MULTILINE)
    features = sorted(map(int, declared[1].split(",")) if declared else seen)
    named = dict(zip(features, lists, strict=False))
    if len(features) != len(lists) or any(max(seen.get(f, [0])) >= len(named[f]) for f in named):
        raise BadInput(
            f"it lists the categories of {len(lists)} pandas columns but has {len(features)} "
            "categorical features, so they cannot be matched; fit it with ordered categories as "
            "numbers, and all categorical features as unordered categories"
        )
    return named


def _numbers(block: dict[str, str], key: str, kind: type = np.intp) -> np.ndarray:
    return np.array(block.get(key, "").split(), kind)


def _tree(
    block: dict[str, str], weight: float, codes: dict[int, list[int]], zero_is_missing: bool
) -> Tree:
    """It numbers splits and leaves apart, and writes leaf i as ~i. Here the leaves come last."""
    feature, kind = _numbers(block, "split_feature"), _numbers(block, "decision_type")
    threshold, values = _numbers(block, "threshold", float), _numbers(block, "leaf_value", float)
    sides, ends, sets = {}, _numbers(block, "cat_boundaries"), _numbers(block, "cat_threshold")
    for node in np.flatnonzero(kind & _CATEGORICAL).tolist():
        at = int(threshold[node])
        listed = np.isin(codes[feature[node]], set_bits(sets[ends[at] : ends[at + 1]]))
        sides[node] = np.append(listed, [False, False])
    zero_left = threshold >= 0
    missing_left = np.where(kind >> 2 == _NOTHING_IS_MISSING, zero_left, kind & _DEFAULT_LEFT > 0)
    apart = (
        (kind >> 2 == _NAN_IS_MISSING) & (missing_left != zero_left) & (kind & _CATEGORICAL == 0)
    )
    if zero_is_missing and apart.any():
        raise BadInput(
            "a model fitted partly with zero_as_missing and partly without is not supported"
        )
    tiny = np.where(zero_left, _ZERO, np.nextafter(-_ZERO, -1))
    threshold = np.where(np.abs(threshold) <= _ZERO, tiny, threshold)

    def children(key: str) -> np.ndarray:
        child = _numbers(block, key)
        return np.append(np.where(child < 0, len(feature) + ~child, child), [-1] * len(values))

    return Tree(
        feature=np.append(feature, np.zeros(len(values), np.intp)),
        threshold=np.append(threshold, np.zeros(len(values))),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=np.append(missing_left, np.zeros(len(values), bool)),
        value=np.append(np.zeros(len(feature)), values * weight)[:, None],
        categories_left=sides,
    )


def _reference(text: str, schema: Schema, named: list[int]) -> Reference:
    import lightgbm

    # The sizes only let it parse in parallel, and it aborts the process if an editor spoilt them.
    booster = lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))

    def output(queries: Queries) -> np.ndarray:
        values = np.asarray(booster.predict(queries.with_codes(named)))
        return (
            np.column_stack([1 - values, values]) if schema.labels and values.ndim == 1 else values
        )

    def predict(queries: Queries) -> np.ndarray:
        values = output(queries)
        return np.array(schema.labels, object)[values.argmax(axis=1)] if schema.labels else values

    return Reference(name="LightGBM's Booster.predict", predict=predict, probabilities=output)
