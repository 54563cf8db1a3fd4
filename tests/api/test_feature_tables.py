import shutil

import geopandas
import pytest

import rarescene
from tests.survey_tables import make_survey

QUICK = {"validation.folds": 3}


@pytest.fixture
def tables(tmp_path):
    paths = [tmp_path / name for name in ("train.csv", "test.parquet", "more.xlsx")]
    make_survey(seed=0).to_csv(paths[0], index=False)
    make_survey(seed=1).to_parquet(paths[1])
    make_survey(seed=2).to_excel(paths[2], index=False)
    return paths


def test_models_of_a_table_are_fused_and_evaluated(tables):
    train, test, more = tables
    models = [rarescene.train(train, recipe=name, settings=QUICK) for name in ("smote", "lda")]
    fused = rarescene.fuse(models, more, settings=QUICK)
    assert rarescene.evaluate(fused, test).overall_accuracy > 0.7
    with pytest.raises(rarescene.RaresceneError, match="train"):
        rarescene.evaluate(fused, train)


def test_the_default_comparison_has_the_baselines_of_tables(tables, monkeypatch):
    monkeypatch.setattr("rarescene.comparison.plan.QUICK_SET", ("no-remedy",))
    rows = rarescene.compare(tables[0], test=tables[1], settings=QUICK).rankings[0].rows
    forests = {"random-forest", "random-forest + smote", "gradient-boosting"}
    assert {row.recipe for row in rows} == {"no-remedy", *forests}
    assert not any(row.error for row in rows)


@pytest.mark.parametrize("command", [rarescene.augment, rarescene.label])
def test_commands_for_pictures_refuse_a_table(command, tables, tmp_path):
    with pytest.raises(rarescene.RaresceneError, match="is a table of features"):
        command(tables[0], output=tmp_path / "out.csv")


@pytest.mark.parametrize("name", ["survey.csv", "survey.shp"])
def test_a_zip_of_one_table_stands_for_it(name, tmp_path):
    (folder := tmp_path / "export").mkdir()
    survey = make_survey()
    layer = geopandas.GeoDataFrame(survey, geometry=geopandas.points_from_xy(survey.x, survey.y))
    write = survey.to_csv if name.endswith("csv") else layer.set_crs(32632).to_file
    write(folder / name)
    assert "60 rows of 3 classes" in str(
        rarescene.inspect(shutil.make_archive(folder, "zip", folder))
    )
