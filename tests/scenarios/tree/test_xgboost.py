import json

import numpy as np
import pytest
import scipy.sparse

import scenarios
from actors import BadInput
from scenarios.tree import from_xgboost

xgboost = pytest.importorskip("xgboost")
SMALL = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}


@pytest.fixture
def saved(tmp_path):
    def save(model, name="model.json"):
        model.save_model(tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "objective",
    [
        "reg:squarederror",
        "reg:squaredlogerror",
        "reg:absoluteerror",
        "reg:logistic",
        "binary:logistic",
        "count:poisson",
        "reg:gamma",
        "reg:tweedie",
        "survival:cox",
    ],
)
def test_base_score_and_link_of_each_objective(objective, sample, agrees, saved):
    target = sample.positive / sample.positive.max()
    model = xgboost.XGBRegressor(objective=objective, **SMALL).fit(sample.holed, target)
    agrees(model, sample.extreme, saved(model))


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("binary", {}),
        ("binary", {"tree_method": "exact", "gamma": 4}),
        ("classes", {}),
        ("classes", {"objective": "multi:softmax"}),
        ("classes", {"num_parallel_tree": 2, "subsample": 0.6}),
        ("classes", {"booster": "dart", "rate_drop": 0.5}),
    ],
    ids=str,
)
def test_classifiers(target, options, sample, agrees, saved):
    model = xgboost.XGBClassifier(**SMALL, **options).fit(sample.holed, getattr(sample, target))
    agrees(model, sample.missing, saved(model, "model.ubj"))
    agrees(model, sample.missing, probabilities=True)


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:hinge"])
def test_classifiers_without_probabilities(objective, sample, agrees, saved):
    model = xgboost.XGBClassifier(objective=objective, **SMALL).fit(sample.holed, sample.binary)
    agrees(model, sample.extreme, saved(model))
    with pytest.raises(BadInput, match="--probabilities"):
        agrees(model, sample.extreme, probabilities=True)


def test_early_stopping_uses_the_trees_up_to_the_best(sample, agrees, saved):
    x, y = sample.holed, sample.real
    model = xgboost.XGBRegressor(early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    model.fit(x[::2], y[::2], eval_set=[(x[1::2], y[1::2])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    agrees(model, sample.missing, saved(model))


def test_zero_as_the_missing_value(sample, agrees, saved):
    model = xgboost.XGBRegressor(missing=0, **SMALL).fit(sample.full, sample.real)
    told = agrees(model, sample.missing, saved(model), missing=0)
    assert agrees(model, sample.missing).result == told.result
    assert scenarios.run("tree", model=saved(model), data=sample.missing).result != told.result


def test_what_a_sparse_matrix_leaves_out_is_missing(sample, agrees):
    rows = scipy.sparse.csr_matrix(sample.full)
    agrees(xgboost.XGBRegressor(**SMALL).fit(rows, sample.real), rows)


def test_it_compares_float32_strictly(sample, agrees, around):
    model = xgboost.XGBRegressor(**SMALL).fit(sample.full, sample.real)
    splits = model.get_booster().trees_to_dataframe().Split.dropna()
    agrees(model, around(splits.to_numpy(np.float32)))


def test_categories_by_name(frame, agrees, saved, tmp_path):
    table, target, _ = frame
    model = xgboost.XGBRegressor(enable_categorical=True, **SMALL).fit(table, target)
    table[table.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
    agrees(model, table, saved(model), tmp_path / "rows.csv")


@pytest.mark.parametrize("missing", [None, 0, -999])
def test_categories_by_code(missing, agrees, saved):
    rng = np.random.default_rng(0)
    codes = rng.choice([0, 1, 2, 5, 40, np.nan], (200, 1))
    model = xgboost.XGBRegressor(enable_categorical=True, feature_types=["c"], **SMALL)
    model.set_params(missing=np.nan if missing is None else missing)
    model.fit(codes, np.isin(codes, [0, 5]) + 2.0 * np.isnan(codes))
    rows = np.array([[0, 1, 2, 3, 5, 40, 64, 1e9, -1, -999, np.nan]]).T
    agrees(model, rows, saved(model), missing=missing)


def test_json_is_read_without_the_library_and_ubj_asks_for_it(sample, agrees, saved, monkeypatch):
    model = xgboost.XGBClassifier(**SMALL).fit(sample.holed, sample.classes)
    monkeypatch.setattr(from_xgboost, "find_spec", lambda name: None)
    assert "plaintext walk" in agrees(model, sample.missing, saved(model)).check.summary
    with pytest.raises(BadInput, match=r"roundwise\[xgboost\]"):
        agrees(model, sample.missing, saved(model, "model.ubj"))


def test_the_check_is_the_librarys_and_fails_on_a_wrong_reading(sample, saved, monkeypatch):
    model = xgboost.XGBRegressor(objective="count:poisson", **SMALL).fit(
        sample.full, sample.positive
    )
    monkeypatch.setitem(from_xgboost._LINKS, "count:poisson", "identity")
    assert not scenarios.run("tree", model=saved(model), data=sample.finite).passed


def test_what_is_not_supported_is_refused_by_name(sample, frame):
    x, y, (table, target, _) = sample.full, sample.classes, frame
    accented = table.assign(town=table.town.cat.rename_categories({"Ayr": "Åre"}))
    strange = json.loads(xgboost.XGBRegressor(**SMALL).fit(x, y).get_booster().save_raw("json"))
    strange["learner"]["objective"]["name"] = "reg:future"
    refused = {
        "gblinear": xgboost.XGBRegressor(booster="gblinear", n_estimators=1).fit(x, y),
        "multi-output": xgboost.XGBRegressor(**SMALL).fit(x, x),
        "vector leaves": xgboost.XGBClassifier(multi_strategy="multi_output_tree", **SMALL).fit(
            x, y
        ),
        "not ASCII": xgboost.XGBRegressor(enable_categorical=True, **SMALL).fit(accented, target),
        "reg:future": strange,
        "has not been fitted": xgboost.XGBRegressor(),
    }
    for words, model in refused.items():
        with pytest.raises(BadInput, match=words):
            scenarios.run("tree", model=model, data=x)
