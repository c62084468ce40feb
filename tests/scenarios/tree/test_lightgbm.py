import numpy as np
import pytest

import scenarios
from actors import BadInput
from scenarios.tree import from_lightgbm

lightgbm = pytest.importorskip("lightgbm")
SMALL = {"n_estimators": 4, "n_jobs": 1, "verbose": -1}
FOREST = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}


@pytest.fixture
def saved(tmp_path):
    def save(model):
        model.booster_.save_model(tmp_path / "model.txt")
        return tmp_path / "model.txt"

    return save


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "regression_l1"},
        {"objective": "regression", "reg_sqrt": True},
        {"objective": "poisson", **FOREST},
        {"objective": "gamma"},
        {"objective": "tweedie"},
        {"objective": "cross_entropy"},
        {"objective": "cross_entropy_lambda"},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"min_child_samples": 1000},
    ],
    ids=str,
)
def test_regression(options, sample, agrees, saved):
    target = sample.positive / sample.positive.max()
    model = lightgbm.LGBMRegressor(**SMALL, **options).fit(sample.holed, target)
    agrees(model, sample.extreme, saved(model))


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("binary", {"sigmoid": 0.3}),
        ("binary", {"zero_as_missing": True}),
        ("classes", {}),
        ("classes", FOREST),
        ("classes", {"objective": "multiclassova", "sigmoid": 2}),
    ],
    ids=str,
)
def test_classifiers(target, options, sample, agrees, saved):
    model, classes = lightgbm.LGBMClassifier(**SMALL, **options), getattr(sample, target)
    agrees(model.fit(sample.holed, classes), sample.extreme, saved(model))
    model.fit(sample.full, np.array(["c", "b", "a"])[classes])
    agrees(model, sample.extreme, probabilities=True)


def test_it_compares_float64(sample, agrees, around):
    model = lightgbm.LGBMRegressor(**SMALL).fit(sample.full, sample.real)
    agrees(model, around(model.booster_.trees_to_dataframe().threshold.dropna()))


def test_categories_by_name(frame, agrees, saved, tmp_path):
    table, target, unseen = frame
    model = lightgbm.LGBMRegressor(**SMALL).fit(table, target)
    for rows in (table, unseen):
        rows[rows.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
        agrees(model, rows, saved(model), tmp_path / "rows.csv")
    agrees(model, table, data=table.assign(town=table.town.cat.codes))


def test_categories_by_code(agrees, saved):
    rng = np.random.default_rng(0)
    codes = np.column_stack([rng.choice([0, 1, 5, 40, np.nan], 300), rng.choice([3, 90210], 300)])
    model = lightgbm.LGBMRegressor(zero_as_missing=True, **SMALL)
    model.fit(codes, np.isin(codes, [0, 5, 90210]) @ [1, 2], categorical_feature=[0, 1])
    rows = rng.choice([0, 1, 3, 5, 40, 64, 90210, -1, np.nan], (100, 2))
    agrees(model, rows, saved(model))
    with pytest.raises(BadInput, match=r"'2\.5' is not a category's whole number"):
        scenarios.run("tree", model=model, data=[[2.5, 3]])


def test_text_is_read_without_the_library_and_with_windows_line_ends(
    sample, agrees, saved, monkeypatch
):
    model = lightgbm.LGBMClassifier(**SMALL).fit(sample.holed, sample.classes)
    path = saved(model)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "LightGBM" in agrees(model, sample.missing, path).check.summary
    monkeypatch.setattr(from_lightgbm, "find_spec", lambda name: None)
    assert "plaintext walk" in agrees(model, sample.missing, path).check.summary


def test_what_is_not_supported_is_refused_by_name(sample, frame):
    table, target, _ = frame
    ordered = table.assign(band=table.band.cat.as_ordered())
    refused = {
        "linear leaves": lightgbm.LGBMRegressor(linear_tree=True, **SMALL).fit(
            sample.full, sample.real
        ),
        "ordered categories": lightgbm.LGBMRegressor(**SMALL).fit(ordered, target),
        "has not been fitted": lightgbm.LGBMRegressor(),
    }
    for words, model in refused.items():
        with pytest.raises(BadInput, match=words):
            scenarios.run("tree", model=model, data=sample.full)
