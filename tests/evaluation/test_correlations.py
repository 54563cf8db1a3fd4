import numpy as np
import pytest
from scipy.stats import spearmanr
from scipy.stats.contingency import association, crosstab

from rarescene.evaluation.correlations import CorrelatedSets, correlations


def sets_of(columns, categorical=()):
    mask = [at in categorical for at in range(len(columns))]
    return CorrelatedSets.of(np.array(columns, np.float32).T, mask)


def test_measures_agree_with_scipy():
    rng = np.random.default_rng(0)
    first = rng.normal(size=2000)
    second, rock = np.exp(-first + rng.normal(size=2000)).round(), np.digitize(first, (-1, 0, 1))
    cover = np.where(rng.random(2000) < 0.5, rock % 3, rng.integers(3, size=2000))
    found = correlations(np.array([first, second, rock, cover]).T, np.array([0, 0, 1, 1], bool))
    assert found[0, 1] == pytest.approx(-spearmanr(first, second).statistic)
    assert found[2, 3] == pytest.approx(association(crosstab(rock, cover).count), abs=0.01)
    ranks = first.argsort().argsort()
    means = np.array([ranks[rock == code].mean() for code in range(4)])
    assert found[0, 2] == pytest.approx(means[rock].std() / ranks.std(), abs=0.001)
    assert np.allclose(found, found.T)


def test_twins_of_every_kind_are_joined_and_ids_are_not():
    rng = np.random.default_rng(0)
    height, rock = rng.normal(size=300), rng.integers(5, size=300)
    with_gaps = np.where(rng.random(300) < 0.1, np.nan, -(height**3))
    hardness, renamed = np.array([3, 9, 1, 7, 5])[rock], (rock * 2) % 5
    ids, many = np.arange(300), rng.integers(120, size=300)
    constant, empty = np.ones(300), np.full(300, np.nan)
    columns = [height, rock, ids, with_gaps, renamed, many, hardness, constant, empty, constant]
    found = sets_of(columns, categorical=(1, 2, 4, 5, 9))
    assert found.sets == [[0, 3], [1, 4, 6], [2], [5], [7], [8], [9]]


def test_a_chain_of_neighbours_is_not_one_set():
    rng, columns = np.random.default_rng(0), [np.random.default_rng(1).normal(size=1000)]
    for _ in range(29):
        columns.append(0.9 * columns[-1] + 0.436 * rng.normal(size=1000))
    found = sets_of(columns)
    assert 2 <= max(map(len, found.sets)) <= 4
    assert all(found.weakest_in(some) >= 0.7 for some in found.sets)


def test_a_common_factor_does_not_swallow_every_variable():
    rng = np.random.default_rng(0)
    brightness, tints = 2 * rng.normal(size=1000), rng.normal(size=(3, 1000))
    found = sets_of([brightness + tints[at // 4] + 0.1 * rng.normal(size=1000) for at in range(12)])
    assert found.sets == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    assert found.threshold > 0.7


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_tiny_table_has_every_variable_in_one_set(rows):
    found = sets_of([np.arange(rows)] * 4, categorical=(2, 3))
    assert sorted(at for some in found.sets for at in some) == [0, 1, 2, 3]
    assert sets_of([np.arange(rows)]).sets == [[0]]
