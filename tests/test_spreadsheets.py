import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarescene.spreadsheets import as_text, from_text


@pytest.mark.parametrize("cell", ["=1+1", "-1+1", "+A1", "-x", "@SUM(A1)"])
def test_formulas_are_escaped(cell):
    assert as_text(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["forest", "-3", "-1,5", "-.5", "-1e-05", "-", "'s-Hertogenbosch"])
def test_other_text_is_left_alone(cell):
    assert as_text(cell) == from_text(cell) == cell


@given(st.text("'=+-@a1"))
def test_round_trip(cell):
    assert from_text(as_text(cell)) == cell
