"""XGBoost's models, from the JSON document that it saves."""

import json
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np

from actors import BadInput
from protocols.tree.model import Tree
from scenarios.tree.model import Model, Reference, Schema, padded_codes
from scenarios.tree.queries import Queries

_OBJECTIVES = {
    "identity": (
        "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
        "reg:quantileerror rank:pairwise rank:ndcg rank:map binary:logitraw"
    ),
    "sigmoid": "binary:logistic reg:logistic",
    "exp": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "softmax": "multi:softprob multi:softmax",
    None: "binary:hinge",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}


def read_xgboost_object(model: Any, missing: float | None) -> Model:
    """A `Booster`, or one of the estimators round it, which knows its own missing value."""
    if not hasattr(model, "get_booster"):
        return read_xgboost(json.loads(model.save_raw("json")), missing)
    from sklearn.base import is_classifier

    if not model.__sklearn_is_fitted__():
        raise BadInput(f"this {type(model).__name__} has not been fitted")
    if missing is None and model.missing is not None and not np.isnan(model.missing):
        missing = float(model.missing)
    document = json.loads(model.get_booster().save_raw("json"))
    return read_xgboost(document, missing, is_classifier(model))


def read_ubjson(content: bytes, missing: float | None) -> Model:
    if not find_spec("xgboost"):
        raise BadInput("a .ubj file needs XGBoost: install roundwise[xgboost], or save as .json")
    import xgboost

    if not content:  # XGBoost would abort the process
        raise BadInput("the file is empty")
    return read_xgboost_object(xgboost.Booster(model_file=bytearray(content)), missing)


def read_xgboost(document: Any, missing: float | None, classifies: bool | None = None) -> Model:
    learner = document["learner"]
    objective, parameters = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _LINKS:
        raise BadInput(f"the objective {objective!r} is not supported")
    if int(parameters.get("num_target", 1)) > 1:
        raise BadInput("a multi-output or multi-label model is not supported")
    link, groups = _LINKS[objective], max(int(parameters["num_class"]), 1)
    stored, in_use = _trees_in_use(learner, groups)

    # `base_score` is a number or a bracketed list, as text, and lies on the far side of the link.
    bias = np.broadcast_to(np.float32(json.loads(parameters["base_score"])), groups).astype(float)
    if link in ("sigmoid", "exp"):
        with np.errstate(divide="ignore", invalid="ignore"):
            bias = np.log(bias / (1 - bias) if link == "sigmoid" else bias)
        bias = bias.astype(np.float32).astype(float)
    if classifies is None:
        kind = json.loads(learner["attributes"].get("scikit_learn", "{}")).get("_estimator_type")
        classifies = kind == "classifier" if kind else objective == "binary:logistic"
    if classifies and link in ("identity", "exp"):  # XGBClassifier cuts any output at 0.5
        bias, link = bias - (0.5 if link == "identity" else np.log(0.5)), None
    classifies = classifies or link in ("softmax", None)

    missing = None if missing is None else float(np.float32(missing))
    named = _named_categories(stored)
    codes = _codes(learner, stored, named, missing)
    trees = [_tree(tree, weight, codes, missing) for tree, weight in in_use]
    schema = Schema(
        features=int(parameters["num_feature"]),
        float_bits=32,
        names=learner.get("feature_names") or None,
        categories=sorted((codes | named).items()),
        missing=None if missing is None else (missing, missing),
        absent_is_missing=True,
        labels=list(range(max(groups, 2))) if classifies else None,
        link=link,
    )
    # It adds the trees up in float32, and a link turns that error into a relative one.
    spread = 1 if link == "identity" else 1 + np.abs(bias).max()
    precision = float(np.finfo(np.float32).eps * spread * np.sqrt(len(trees) / groups + 1))
    reference = partial(_reference, document, schema, list(named), precision)
    return Model.of(trees, bias, schema, reference if find_spec("xgboost") else None)


def _trees_in_use(learner: Any, groups: int) -> tuple[Any, list[tuple[Any, float]]]:
    """The booster's own part, and its trees up to the best round with their weights, by turns."""
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise BadInput(f"the booster {booster['name']!r} is not supported: it has no trees")
    stored = booster.get("gbtree", booster)["model"]
    count = len(stored["trees"])
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in stored["trees"]):
        raise BadInput("vector leaves (multi_strategy='multi_output_tree') are not supported")
    if (best := learner["attributes"].get("best_iteration")) is not None:
        in_a_round = groups * int(stored["gbtree_model_param"].get("num_parallel_tree", 1))
        count = min(count, (int(best) + 1) * in_a_round)
    weights = np.array(booster.get("weight_drop", np.ones(count)), np.float32)
    order = np.argsort(stored["tree_info"][:count], kind="stable").reshape(groups, -1).T
    return stored, [(stored["trees"][i], float(weights[i])) for i in order.flat]


def _named_categories(stored: Any) -> dict[int, list[Any]]:
    """Since version 3.1, a model keeps the categories of the data frame that it was fitted to."""
    named = {}
    for feature, entry in enumerate(stored.get("cats", {}).get("enc", ())):
        values = entry["values"]
        if values and "offsets" in entry:
            if min(values) < 0:
                raise BadInput(
                    f"XGBoost has cut short the categories of feature {feature}, as it does to "
                    "names that are not ASCII; fit the model to their codes"
                )
            values = [bytes(values[a:b]).decode() for a, b in pairwise(entry["offsets"])]
        if values:
            named[feature] = values
    return named


def _codes(
    learner: Any, stored: Any, named: dict[int, list[Any]], missing: float | None
) -> dict[int, list[Any]]:
    """What the trees call each slot of each categorical feature."""
    kinds = enumerate(learner.get("feature_types", ()))
    greatest = defaultdict(int, {feature: 0 for feature, kind in kinds if kind == "c"})
    for tree in stored["trees"]:
        for node, chosen in _category_sets(tree).items():
            feature = tree["split_indices"][node]
            greatest[feature] = max([greatest[feature], *chosen])
    codes: dict[int, list[Any]] = {f: padded_codes(code) for f, code in greatest.items()}
    for known in codes.values():
        known += [] if missing is None or missing in known else [missing]
    return codes | {feature: list(range(len(known))) for feature, known in named.items()}


def _category_sets(tree: Any) -> dict[int, list[int]]:
    fields = (tree.get(f"categories_{name}", ()) for name in ("nodes", "segments", "sizes"))
    return {node: tree["categories"][a : a + size] for node, a, size in zip(*fields, strict=True)}


def _tree(tree: Any, weight: float, codes: dict[int, list[Any]], missing: float | None) -> Tree:
    """x < t in float32 is x ≤ the float before t. The listed categories go right."""
    feature, left = (
        np.array(tree["split_indices"], np.intp),
        np.array(tree["left_children"], np.intp),
    )
    conditions = np.array(tree["split_conditions"], np.float32)
    missing_left, sides = np.array(tree["default_left"], bool), {}
    threshold = np.nextafter(conditions, np.float32(-np.inf)).astype(float)
    for node, chosen in _category_sets(tree).items():
        known, default = np.array(codes[feature[node]]), missing_left[node]
        goes_left = np.where(known == missing, default, ~np.isin(known, chosen))
        sides[node], threshold[node] = np.append(goes_left, [True, default]), 0
    return Tree(
        feature=feature,
        threshold=threshold,
        left=left,
        right=np.array(tree["right_children"], np.intp),
        missing_left=missing_left,
        value=conditions.astype(float)[:, None] * weight,
        categories_left=sides,
    )


def _reference(document: Any, schema: Schema, named: list[int], precision: float) -> Reference:
    import xgboost

    kind = xgboost.XGBRegressor if schema.labels is None else xgboost.XGBClassifier
    estimator = kind(missing=schema.missing[0] if schema.missing else np.nan)
    attributes = dict(document["learner"]["attributes"])
    attributes.pop("scikit_learn", None)  # so that a ranker loads as a regressor
    document = document | {"learner": document["learner"] | {"attributes": attributes}}
    estimator.load_model(bytearray(json.dumps(document, ensure_ascii=False).encode()))

    def call(method: Any, queries: Queries) -> np.ndarray:
        return method(queries.with_codes(named), validate_features=False)

    def predict(queries: Queries) -> np.ndarray:
        predictions = call(estimator.predict, queries)  # a softmax of two gives a row of flags
        return predictions.argmax(axis=1) if predictions.ndim == 2 else predictions

    return Reference(
        name=f"{kind.__name__}.predict",
        predict=predict,
        probabilities=lambda queries: call(estimator.predict_proba, queries),
        precision=precision,
    )
