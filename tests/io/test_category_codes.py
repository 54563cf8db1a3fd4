import pytest

from rarescene.errors import InputError
from rarescene.io.values.category_codes import codes_in_names, match_categories
from rarescene.notices import is_warning


def text(*names):
    return tuple(enumerate(names, 1))


def bare(*codes):
    return tuple((code, None) for code in codes)


@pytest.mark.parametrize(
    ("names", "codes"),
    [
        (["G6", "g12"], [6, 12]),
        (["class_012", "class_3"], [12, 3]),
        (["7", "-2", "3.0"], [7, -2, 3]),
        (["false", "true"], [0, 1]),
        (["G6", "L12"], None),
        (["G6", "granite"], None),
        (["G6a", "G7a"], None),
        (["<5", "<10"], None),
    ],
)
def test_names_tell_codes_only_if_they_are_numbered_alike(names, codes):
    assert codes_in_names(names) == (codes and dict(zip(names, codes, strict=True)))


def test_names_come_before_numbers():
    layer = ((6, "g2"), (2, "G6 "), (3, "G9"))
    assert match_categories(layer, text("G2", "G6"), "x", is_layer=True) == ({6: 1, 2: 2}, None)


@pytest.mark.parametrize("is_layer", [True, False])
def test_codes_stand_for_the_numbered_names_of_a_model(is_layer):
    pairs, notice = match_categories(bare(2, 6), text("G12", "G6"), "x", is_layer=is_layer)
    assert pairs == {12: 1, 6: 2} and "G12 is 12" in notice


def test_numbered_names_stand_for_the_codes_of_a_model():
    pairs, notice = match_categories(text("G12", "G6", "G9"), bare(6, 12), "x")
    assert pairs == {1: 12, 2: 6} and "G12 is 12" in notice


def test_the_codes_of_a_layer_hold_whatever_their_names():
    named = ((3, "chalk"), (5, "class_1"))
    same = {3: 3, 5: 5}, None
    assert match_categories(named, bare(3, 5), "x", is_layer=True) == same
    assert match_categories((), named, "x", is_layer=True, trained_on_layer=True) == same


def test_a_name_among_whole_numbers_is_warned_of():
    pairs, notice = match_categories((), text("10", "2", "2b"), "x", is_layer=True)
    assert pairs == {10: 1, 2: 2} and is_warning(notice) and "2b" in notice


def test_a_column_may_hold_only_unseen_names():
    assert match_categories(text("basalt"), text("chalk", "sand"), "x") == ({}, None)


@pytest.mark.parametrize(
    ("own", "trained", "is_layer", "words"),
    [
        ((), text("chalk", "sand"), True, "raster attribute table"),
        (bare(1, 2), text("chalk", "sand"), False, "Write the names"),
        (text("chalk", "sand"), bare(1, 2), False, "Write the codes"),
        (text("chalk", "sand"), text("G1", "G2"), True, "none of the model's"),
    ],
)
def test_names_are_never_matched_to_codes_by_their_order(own, trained, is_layer, words):
    with pytest.raises(InputError, match=words):
        match_categories(own, trained, "x", is_layer=is_layer)
