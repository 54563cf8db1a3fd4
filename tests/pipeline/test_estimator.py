"""`RareSceneClassifier` as scikit-learn's users work with it."""

import datetime
import logging
import pickle

import geopandas as gpd
import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rasterio
import sklearn
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rarescene
from rarescene import RareSceneClassifier
from rarescene.pipeline import estimator

Y = np.repeat([0, 1, 2], [60, 24, 12])
X = np.random.default_rng(0).normal(4 * np.eye(3)[Y]).astype(np.float32)


def quick(**params):
    return RareSceneClassifier({"classify": "logistic", "validation": {"folds": 3}}, **params)


def survey(size=120):
    """Plots with a column of each type and gaps in all. Peat lies on wet ground, sand on dunes."""
    rng = np.random.default_rng(0)
    wet, rock = rng.normal(size=size).round(3), rng.choice(["dune", "loess", "till"], size)
    plots = pd.DataFrame(
        {
            "wetness": wet,
            "rock": rock,
            "use": pd.Categorical(rng.choice([10, 20, 30], size)),
            "drained": pd.array(rng.random(size) < 0.5, "boolean"),
            "stones": pd.array(rng.integers(0, 50, size), "Int64"),
        }
    )
    soil = np.where(wet > 1, "peat", np.where(rock == "dune", "Sand", "loam"))
    return plots.mask(rng.random(plots.shape) < 0.05), pd.Series(soil, name="soil")


PLOTS, SOIL = survey()


@pytest.fixture
def inner_folds(monkeypatch):
    """For each fit, the inner fold of each row of X."""
    found, make_folds = [], estimator.make_folds

    def noting(samples, count, seed):
        folds = make_folds(samples, count, seed)
        found.append(folds.assignment[np.argsort([chip.index for chip in samples.chips])])
        return folds

    monkeypatch.setattr(estimator, "make_folds", noting)
    return found


@pytest.mark.filterwarnings("error")
def test_a_frame_is_learnt_with_its_categories_and_gaps():
    fitted = quick().fit(PLOTS, SOIL)
    assert fitted.classes_.tolist() == ["Sand", "loam", "peat"]
    assert fitted.feature_names_in_.tolist() == list(PLOTS) and fitted.n_features_in_ == 5
    coded = [band.name for band in fitted.model_.imagery.bands if band.categories]
    assert coded == ["rock", "use", "drained"]
    assert fitted.score(PLOTS, SOIL) > 0.85
    dune = PLOTS[(PLOTS.rock == "dune") & (PLOTS.wetness < 0)]
    assert (fitted.predict_proba(dune).argmax(axis=1) == 0).all()


def test_a_row_is_predicted_alike_alone_and_in_other_types():
    fitted = quick().fit(PLOTS, SOIL)
    whole = fitted.predict_proba(PLOTS)
    alone = [fitted.predict_proba(PLOTS.iloc[[at]])[0] for at in range(30)]
    np.testing.assert_allclose(alone, whole[:30], atol=1e-6)
    arrow = pa.Table.from_pandas(PLOTS).to_pandas(types_mapper=pd.ArrowDtype)
    for other in (PLOTS.astype(object), arrow):
        np.testing.assert_array_equal(fitted.predict_proba(other), whole)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_array_equal(fitted.predict_proba(PLOTS.to_numpy()), whole)


def test_an_unseen_category_counts_as_missing():
    fitted, some = quick().fit(PLOTS, SOIL), PLOTS[:5]
    unseen, missing = (fitted.predict_proba(some.assign(rock=rock)) for rock in ("basalt", None))
    np.testing.assert_array_equal(unseen, missing)


@pytest.mark.parametrize("placed", [False, True])
def test_the_model_is_the_one_that_train_fits_to_the_table(tmp_path, placed):
    plots, fields = PLOTS.drop(columns="use"), np.arange(len(PLOTS)) // 2
    if placed:
        spots = np.random.default_rng(0).uniform(0, 9000, (12, 2)).repeat(10, axis=0)
        spots += np.random.default_rng(1).uniform(0, 30, spots.shape)
        plots = gpd.GeoDataFrame(plots, geometry=gpd.points_from_xy(*spots.T), crs=32632)
    table, path = plots.assign(soil=SOIL, group=fields), tmp_path / "plots.csv"
    if placed:
        table.to_file(path := path.with_suffix(".gpkg"))
    else:
        table.to_csv(path, index=False)
    recipe = {"classify": "logistic", "resample": "smote", "validation": {"folds": 3}}
    trained = rarescene.train(path, class_field="soil", recipe=recipe, seed=4)
    fitted = RareSceneClassifier(recipe, random_state=4).fit(plots, SOIL, groups=fields)
    rarescene.predict(trained, path, output=tmp_path / "out.parquet")
    expected = pd.read_parquet(tmp_path / "out.parquet")
    columns = [f"p_{name}" for name in fitted.classes_]
    np.testing.assert_allclose(fitted.predict_proba(plots), expected[columns], atol=1e-6)


def test_the_saved_model_maps_covariates_by_name(tmp_path):
    plots = pd.DataFrame({"wetness": X[:, 0], "geology": Y * 10, "slope": X[:, 1]})
    fitted = quick(categorical=["geology"]).fit(plots, Y + 5)
    (folder := tmp_path / "covariates").mkdir()
    grid = {"crs": "EPSG:32632", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 5e6)}
    for name, column in plots.items():
        layer = column.to_numpy().reshape(1, 8, 12).astype("int16" if name == "geology" else "f4")
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", 12, 8, 1, dtype=layer.dtype, **grid
        ) as file:
            file.write(layer)
    rarescene.save(fitted.model_, tmp_path / "model")
    rarescene.predict(tmp_path / "model", folder, output=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        np.testing.assert_array_equal(file.read(1).ravel(), fitted.predict(plots))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["water", "Forest", "10"]),
        np.array(["10", "9", "-1"], object),
        np.array([255, 0, 7], np.uint8),
        np.array([10**12, -3, 2]),
        np.array([3.0, 1.0, 2.0], np.float32),
        np.array([5, 4, 3], object),
        np.array([True, False, False]),
        np.array([datetime.date(2020, month, 1) for month in (3, 1, 2)]),
        pd.Series(["b", "c", "a"], dtype="category"),
        pd.Series([3, 1, 2], dtype="Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_any_type_come_back_as_they_were(labels):
    y = labels[Y]
    fitted, expected = quick().fit(X, y), np.asarray(y)
    np.testing.assert_array_equal(fitted.classes_, np.unique(expected))
    assert fitted.predict(X).dtype == expected.dtype
    assert (fitted.predict(X) == expected).mean() > 0.85
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == expected).mean() > 0.85


def test_labels_that_look_alike_stay_apart_with_a_warning():
    y = np.array(["Forest", "forest ", "water"])[Y]
    with pytest.warns(UserWarning, match="look alike"):
        fitted = quick().fit(X, y)
    assert fitted.score(X, y) > 0.85 and len(fitted.model_.classes) == 3


def test_several_labels_keep_their_columns_even_one_that_never_occurs():
    y = pd.DataFrame({"wet": X[:, 0] > 0, "burnt": False, "steep": X[:, 1] > 1})
    with pytest.warns(UserWarning, match="burnt"):
        fitted = quick().fit(X, y)
    assert fitted.model_.classes.names == ("wet", "steep")
    assert fitted.predict(X).dtype == bool and not fitted.predict_proba(X)[:, 1].any()
    assert f1_score(y, fitted.predict(X), average="micro") > 0.9


def test_predict_favours_rare_classes_and_is_the_most_probable_class_without_favour():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [270, 30])
    values = rng.normal(size=(300, 2)) + y[:, None]
    favouring, plain = (quick(settings={"decide.favour_rare": f}).fit(values, y) for f in (1, 0))
    np.testing.assert_array_equal(plain.predict(values), plain.predict_proba(values).argmax(axis=1))
    np.testing.assert_array_equal(favouring.predict_proba(values), plain.predict_proba(values))
    assert recall_score(y, favouring.predict(values)) > recall_score(y, plain.predict(values)) + 0.3


@pytest.mark.parametrize(
    "categorical", [[1], ["x1"], "x1", 1, [-2], np.array([False, True, False])]
)
def test_categorical_takes_names_positions_and_masks(categorical):
    fitted = quick(categorical=categorical).fit(X.round(), Y)
    assert [bool(band.categories) for band in fitted.model_.imagery.bands] == [False, True, False]


def test_a_masked_value_is_missing():
    hidden = np.random.default_rng(0).random(X.shape) < 0.1
    masked, blank = np.ma.array(np.where(hidden, 77, X), mask=hidden), np.where(hidden, np.nan, X)
    np.testing.assert_array_equal(
        quick().fit(masked, Y).predict_proba(masked), quick().fit(blank, Y).predict_proba(blank)
    )


def test_a_geometry_keeps_near_rows_in_one_inner_fold_and_is_no_feature(inner_folds):
    rng, sites = np.random.default_rng(0), np.arange(len(X)) % 12
    spots = rng.uniform(0, 90_000, (12, 2))[sites] + rng.uniform(0, 10, (len(X), 2))
    plain = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = quick().fit(gpd.GeoDataFrame(plain, geometry=gpd.points_from_xy(*spots.T)), Y)
    assert len(set(zip(sites, inner_folds[0], strict=True))) == 12
    assert fitted.feature_names_in_.tolist() == ["a", "b", "c"]
    assert fitted.score(plain, Y) > 0.85


def test_columns_named_as_places_or_ids_are_features():
    fitted = quick().fit(pd.DataFrame(X, columns=["x", "y", "id"]), Y)
    assert [band.name for band in fitted.model_.imagery.bands] == ["x", "y", "id"]


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_inner_folds(inner_folds, routing):
    groups, folds = np.arange(len(X)) % 16, GroupKFold(2)
    outer = {} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        cross_validate(quick(), X, Y, cv=folds, params={"groups": groups}, **outer)
    for (training, _), inner in zip(folds.split(X, Y, groups), inner_folds, strict=True):
        assert len(set(zip(groups[training], inner, strict=True))) == 8


def test_a_grid_search_routes_groups(inner_folds):
    groups = pd.Series(np.arange(len(X)) % 16).map("field {}".format)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(quick(), {"resample": ["none"]}, cv=GroupKFold(2))
        search.fit(X, Y, groups=groups)
    assert len(set(zip(groups, inner_folds[-1], strict=True))) == 16


@pytest.mark.filterwarnings("error")
def test_a_grid_search_tries_recipes_and_settings_quietly_and_writes_nothing(
    tmp_path, monkeypatch, caplog, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path))
    monkeypatch.setenv("FORCE_COLOR", "1")
    caplog.set_level(logging.INFO, "rarescene")
    step = "raresceneclassifier__"
    grid = [
        {f"{step}recipe": ["smote"], f"{step}resample__neighbours": np.arange(2, 4)},
        {f"{step}decide.favour_rare": np.linspace(0, 1, 2)},
        {f"{step}select": ["grey-wolf"], f"{step}select.iterations": [2]},
    ]
    pipeline = make_pipeline(StandardScaler(), quick(settings=["validation.rounds=1"]))
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    assert (search.cv_results_["mean_test_score"] > 0.8).all()
    assert search.best_estimator_[-1].model_.recipe["validation"]["rounds"] == 1
    assert not list(tmp_path.iterdir())
    assert not caplog.text and capsys.readouterr() == ("", "")


def test_single_settings_join_the_others_and_survive_cloning():
    given = {"resample.neighbours": 3}
    changed = quick(settings=given).set_params(resample="adasyn", decide__favour_rare=0.25)
    recipe = clone(changed).fit(X, Y).model_.recipe
    assert (recipe["resample"]["method"], recipe["resample"]["neighbours"]) == ("adasyn", 3)
    assert recipe["decide"]["favour_rare"] == 0.25 and given == {"resample.neighbours": 3}
    with pytest.raises(ValueError, match="Invalid parameter 'max_depth'"):
        quick().set_params(max_depth=3)


@pytest.mark.parametrize("y", [Y, Y.astype(float), Y == 2], ids=lambda y: str(y.dtype))
def test_settings_name_classes_by_their_labels(y):
    shares = dict(zip(np.unique(y)[-1:], np.float32([0.5]), strict=True))
    assert quick(settings={"decide.shares": shares}).fit(X, y).model_.mix[-1] == pytest.approx(0.5)


def test_other_processes_give_the_same_scores():
    scores = [
        cross_val_score(quick(), PLOTS, SOIL, cv=2, scoring="neg_log_loss", n_jobs=jobs)
        for jobs in (1, 2)
    ]
    np.testing.assert_array_equal(*scores)


def test_it_works_inside_other_estimators():
    sampling = make_sampling_pipeline(RandomOverSampler(random_state=0), quick())
    for outer in (sampling, CalibratedClassifierCV(quick(), cv=2)):
        assert outer.fit(X, Y).score(X, Y) > 0.85
    found = permutation_importance(quick().fit(PLOTS, SOIL), PLOTS, SOIL, random_state=0)
    assert set(PLOTS.columns[found.importances_mean > 0.1]) == {"wetness", "rock"}


def test_it_is_pickled_under_its_public_name(tmp_path):
    fitted = quick().fit(PLOTS, SOIL)
    assert pickle.dumps(RareSceneClassifier, 0).startswith(b"crarescene\nRareSceneClassifier\n")
    joblib.dump(fitted, tmp_path / "fitted.joblib")
    for copy in (pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "fitted.joblib")):
        np.testing.assert_array_equal(copy.predict_proba(PLOTS), fitted.predict_proba(PLOTS))


def test_random_state_is_the_seed_or_gives_one():
    seeds = [
        quick(random_state=state).fit(X, Y).model_.seed
        for state in (7, np.random.RandomState(1), np.random.RandomState(1), None, None)
    ]
    assert seeds[0] == 7 and seeds[1] == seeds[2] and seeds[3] != seeds[4]


@pytest.mark.filterwarnings("ignore:.*not calibrated", "ignore:X has no value at all")
@pytest.mark.parametrize(
    ("values", "y"),
    [
        ([[0, 1], [9, 8]], [0, 1]),
        ([[0, 1], [1, 0], [9, 8], [8, 9]], [0, 0, 1, 1]),
        ([[0], [1], [2], [9], [10], [11], [30]], [0, 0, 0, 1, 1, 1, 2]),
        ([[5, None, at] for at in (0, 1, 2, 9, 10, 11)], [0, 0, 0, 1, 1, 1]),
        ([["a"]] * 4 + [["b"]] * 4, [0] * 4 + [1] * 4),
    ],
    ids=["one row a class", "two", "one feature", "constant and empty columns", "one category"],
)
def test_the_default_learns_from_tiny_data(values, y):
    fitted = RareSceneClassifier(settings={"validation.folds": 3}).fit(values, y)
    np.testing.assert_array_equal(fitted.predict(values), y)


def test_constant_features_give_the_class_shares():
    probabilities = quick().fit(np.ones_like(X), Y).predict_proba([[1, 1, 1]])
    np.testing.assert_allclose(probabilities[0], np.bincount(Y) / len(Y), atol=0.02)


@pytest.mark.parametrize(
    ("params", "given", "message"),
    [
        ({"recipe": "smoet"}, {}, "Did you mean 'smote'"),
        ({"recipe": None}, {}, "Give a name"),
        ({"recipe": "fusion"}, {}, r'is for pictures.*settings=\["resample=smote"\]'),
        ({"recipe": "self-training"}, {}, "unlabelled rows"),
        ({"settings": {"decide.favour_rare": 2}}, {}, "decide.favour_rare"),
        ({"settings": {"decide.min_recall": {7: 0.9}}}, {}, "no class '7'"),
        ({"settings": 3}, {}, "settings is 3"),
        ({"categorical": [3]}, {}, "positions from 0 to 2"),
        ({"categorical": ["rock"]}, {}, "no column 'rock'"),
        ({"categorical": [True]}, {}, "mask of 1"),
        ({"random_state": -1}, {}, "Seed must be"),
        ({}, {"X": np.ones((len(Y), 5000))}, "5,000 features"),
        ({}, {"X": X * np.nan}, "values for one class of y at most"),
        ({}, {"X": pd.DataFrame({"day": pd.to_datetime(Y)})}, "'day' holds dates"),
        ({}, {"X": pd.DataFrame({"day": pd.to_datetime(Y).date})}, "'day' holds dates"),
        ({}, {"X": [["n"], *X[1:, :1].tolist()]}, r'not a number.*categorical=\["x0"\]'),
        ({}, {"y": Y * 0}, "only one class"),
        ({}, {"y": Y + 0.5}, "continuous"),
        ({}, {"y": np.array(["a", None, "b"])[Y]}, "no label .* in 24 of its rows"),
        ({}, {"y": pd.Series(["a", None, "b"], dtype="string")[Y]}, "no label"),
        ({}, {"y": np.array(["a", 1, "b"], object)[Y]}, "mix text and numbers"),
        ({}, {"y": np.c_[Y, Y]}, "other than 0 and 1"),
        ({}, {"groups": [1, 2]}, "inconsistent numbers of samples"),
        ({}, {"groups": Y * 0}, "two independent samples"),
    ],
)
def test_a_mistake_is_a_value_error_and_leaves_no_model(params, given, message):
    classifier = quick(settings={"validation.rounds": 1}).fit(X, Y).set_params(**params)
    with pytest.raises(ValueError, match=message):
        classifier.fit(**{"X": X, "y": Y} | given)
    with pytest.raises(NotFittedError):
        classifier.predict(X)


def test_a_word_among_numbers_is_named_in_prediction():
    fitted = quick().fit(PLOTS, SOIL)
    with pytest.raises(ValueError, match="row 1, column 'wetness'"):
        fitted.predict(PLOTS[:3].assign(wetness=[0.5, "wet", 0.1]))
