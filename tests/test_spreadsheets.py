import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarescene.spreadsheets import as_text, csv_rows, from_text


@pytest.mark.parametrize("cell", ["=1+1", "-1+1", "+A1", "-x", "@SUM(A1)"])
def test_formulas_are_escaped(cell):
    assert as_text(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["forest", "-3", "-1,5", "-.5", "-1e-05", "-", "'s-Hertogenbosch"])
def test_other_text_is_left_alone(cell):
    assert as_text(cell) == from_text(cell) == cell


@given(st.text("'=+-@a1"))
def test_round_trip(cell):
    assert from_text(as_text(cell)) == cell


@given(st.lists(st.lists(st.text("'=-,\" \n\0a1.", max_size=3), min_size=1), min_size=1))
def test_rows_read_back_with_their_formulas_escaped(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    with csv_rows(path, rows[0]) as write:
        for row in rows[1:]:
            write(row)
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [list(map(as_text, row)) for row in rows]
