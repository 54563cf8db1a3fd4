from functools import partial

import pytest

from tests.survey_tables import load_table, make_survey


@pytest.fixture
def survey():
    return make_survey()


@pytest.fixture
def load(tmp_path):
    return partial(load_table, tmp_path / "survey.csv")
