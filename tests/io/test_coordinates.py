"""Coordinates as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarescene.io.coordinates import parse_coordinate, parse_place


@pytest.mark.parametrize(
    "text",
    [
        "48°45'10.80\"N",
        "N 48° 45' 10.8\"",
        "48°45\u203210,8\u2033 n",
        "48º45\u201910.8\u2019\u2019N",
        "48\u00a045\u00a010.8 North",
        "48:45:10.8",
        "48-45-10.8N",
        "48d45m10.8s",
        "48D45M10.8SN",
        "48 deg 45 min 10.8 sec N",
        "N48°45.180'",
        "48 45,18",
        "48.753N",
        "N48,753°",
        "+48.753",
        "4.8753e1",
    ],
)
def test_spellings_of_one_latitude(text):
    assert parse_coordinate(text)[0] == pytest.approx(48.753, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-0°30'", (-0.5, "")),
        ("\u22120 30 00", (-0.5, "")),
        ("0°30'W", (-0.5, "x")),
        ("-0.5 W", (-0.5, "x")),
        ("S0:30", (-0.5, "y")),
        ("0d30m00S", (-0.5, "y")),
        ("0d30m00sS", (-0.5, "y")),
        ("0°30'00\"s", (-0.5, "y")),
        ("0.5E", (0.5, "x")),
        ("0°29'60.00\"E", (0.5, "x")),
    ],
)
def test_signs_and_hemispheres(text, expected):
    assert parse_coordinate(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", ["48°75'", "48.5°30'", "-48°N", "N48S", "48°30'O", "500 505", '48°30"', "1,234.5", "N"]
)
def test_doubtful_text_is_refused(text):
    with pytest.raises(ValueError, match=r"\.$"):
        parse_coordinate(text)


@given(st.integers(0, 179), st.integers(0, 59), st.integers(0, 5999), st.sampled_from("EW"))
def test_a_written_longitude_is_read_back(degrees, minutes, hundredths, side):
    value = (degrees + minutes / 60 + hundredths / 360_000) * (1 if side == "E" else -1)
    text = f"{degrees}°{minutes:02}'{hundredths / 100:05.2f}\"{side}"
    assert parse_coordinate(text) == pytest.approx((value, "x"))


@pytest.mark.parametrize(
    "text", ["48°45'N 9°30'W", "W 9 30, N 48 45", "48,75N; 9,5W", "N48.75 W9.5", "48 45 N 9 30 W"]
)
def test_a_place_is_ordered_by_its_hemispheres(text):
    assert parse_place(text) == (-9.5, 48.75)


@pytest.mark.parametrize("text", ["48.75, 9.5", "48N 9N", "48N"])
def test_a_place_without_both_hemispheres_is_not_guessed(text):
    assert parse_place(text) is None
