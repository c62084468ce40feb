"""scikit-learn's trees, forests and gradient boosting."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.utils import get_tags

from actors import BadInput
from protocols.tree.model import Tree
from scenarios.tree.model import Model, Reference, Schema, set_bits
from scenarios.tree.queries import Queries, in_words

# By name, so that one tree does not wait for the ensembles to be imported.
_SINGLE, _FORESTS, _BOOSTED, _HISTOGRAM = (
    {family + task for family in families for task in ("Classifier", "Regressor")}
    for families in (
        ["DecisionTree"],
        ["RandomForest", "ExtraTrees"],
        ["GradientBoosting"],
        ["HistGradientBoosting"],
    )
)

# Each link of scikit-learn's losses, as ours and a factor on the scores.
_LINKS = {
    "IdentityLink": ("identity", 1),
    "LogLink": ("exp", 1),
    "LogitLink": ("sigmoid", 1),
    "HalfLogitLink": ("sigmoid", 2),
    "MultinomialLogit": ("softmax", 1),
}


def read_sklearn(estimator: Any) -> Model:
    kind = type(estimator).__name__
    bases = {base.__name__ for base in type(estimator).__mro__ if "sklearn." in base.__module__}
    if not bases & (_SINGLE | _FORESTS | _BOOSTED | _HISTOGRAM):
        raise BadInput(
            f"{kind} is not supported; give a decision tree, a random forest, extra trees, "
            "gradient boosting, or a model of XGBoost or LightGBM"
        )
    if not hasattr(estimator, "n_features_in_"):
        raise BadInput(f"this {kind} has not been fitted")
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise BadInput(f"a multi-output {kind} is not supported")
    names, labels = (getattr(estimator, name, None) for name in ("feature_names_in_", "classes_"))
    schema = Schema(
        features=int(estimator.n_features_in_),
        float_bits=32,
        names=None if names is None else names.tolist(),
        takes_missing=bool(get_tags(estimator).input_tags.allow_nan),
        takes_infinity=False,
        labels=None if labels is None else labels.tolist(),
    )
    if bases & _HISTOGRAM:
        trees, bias, schema = _histogram(estimator, schema)
    elif bases & _BOOSTED:
        trees, bias, schema = _boosted(estimator, schema)
    else:
        members = [estimator] if bases & _SINGLE else estimator.estimators_
        trees = [_tree(member.tree_, 1 / len(members)) for member in members]
        bias = np.zeros(trees[0].value.shape[1])
    reference = Reference(
        name=f"{kind}.predict",
        predict=partial(_call, estimator.predict),
        probabilities=lambda queries: _call(estimator.predict_proba, queries),
    )
    return Model.of(trees, bias, schema, lambda: reference)


def _tree(nodes: Any, weight: float) -> Tree:
    return Tree(
        feature=nodes.feature,
        threshold=nodes.threshold,
        left=nodes.children_left,
        right=nodes.children_right,
        missing_left=nodes.missing_go_to_left.astype(bool),
        value=nodes.value[:, 0] * weight,
    )


def _boosted(estimator: Any, schema: Schema) -> tuple[list[Tree], np.ndarray, Schema]:
    from sklearn import dummy

    init = estimator.init_
    is_dummy = isinstance(init, dummy.DummyClassifier | dummy.DummyRegressor)
    if init != "zero" and not (is_dummy and init.strategy != "stratified"):
        raise BadInput(f"boosting from init={init!r:.60} is not supported: it is not a constant")
    link, factor = _LINKS[type(estimator._loss.link).__name__]
    weight = factor * estimator.learning_rate
    trees = [_tree(member.tree_, weight) for member in estimator.estimators_.ravel()]
    with warnings.catch_warnings(action="ignore"):
        bias = estimator._raw_predict_init(np.zeros((1, schema.features), np.float32))[0]
    return trees, factor * bias, replace(schema, link=link, zero_is_positive=len(bias) == 1)


def _histogram(estimator: Any, schema: Schema) -> tuple[list[Tree], np.ndarray, Schema]:
    """Its trees number the categorical features first, and their categories in sorted order."""
    original, categories = np.arange(schema.features), {}
    if estimator.is_categorical_ is not None:
        original = np.argsort(~estimator.is_categorical_, kind="stable")
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        for feature, known in zip(original.tolist(), encoder.categories_, strict=False):
            categories[feature] = [each for each in known.tolist() if each == each]
    link, factor = _LINKS[type(estimator._loss.link).__name__]
    trees = []
    for predictor in (each for iteration in estimator._predictors for each in iteration):
        nodes = predictor.nodes
        feature, is_leaf = original[nodes["feature_idx"]], nodes["is_leaf"].astype(bool)
        missing_left, sides = nodes["missing_go_to_left"].astype(bool), {}
        for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf).tolist():
            chosen = set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            listed = np.isin(np.arange(len(categories[feature[node]])), chosen)
            sides[node] = np.append(listed, [missing_left[node]] * 2)
        trees.append(
            Tree(
                feature=feature,
                threshold=nodes["num_threshold"],
                left=np.where(is_leaf, -1, nodes["left"].astype(np.intp)),
                right=nodes["right"].astype(np.intp),
                missing_left=missing_left,
                value=factor * nodes["value"][:, None],
                categories_left=sides,
            )
        )
    schema = replace(
        schema, float_bits=64, takes_infinity=True, link=link, categories=list(categories.items())
    )
    return trees, factor * np.ravel(estimator._baseline_prediction), schema


def _call(method: Callable[[Any], np.ndarray], queries: Queries) -> np.ndarray:
    rows = queries.values
    for feature, known in queries.schema.categories:
        if in_words(known):
            spelled = np.array([*known, "\0unknown", np.nan], object)
            rows = rows.astype(object, copy=False)
            rows[:, feature] = spelled[queries.rows[:, feature].astype(np.intp)]
    # Threads would add a forest up in any order, and so round it differently at each call.
    with parallel_config(backend="sequential"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return method(rows)
