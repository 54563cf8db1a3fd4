import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from rarescene.classify.forests import stored_trees
from rarescene.model import tree_blocks
from rarescene.model.heads import Trees
from rarescene.model.runtime import session

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(6000, 6)).astype("float32")


@pytest.fixture(scope="module")
def forest():
    """Random labels make for large trees, which fill several blocks."""
    forest = ExtraTreesClassifier(40, min_samples_leaf=2, random_state=0)
    forest.fit(RNG.normal(size=(3000, 6)), RNG.integers(4, size=3000))
    assert sum(each.tree_.node_count for each in forest.estimators_) > 50_000
    return forest


def stored(forest, scale=1):
    trees = [each.tree_ for each in forest.estimators_]
    votes = [scale * tree.value[:, 0] / len(trees) for tree in trees]
    return stored_trees(trees, votes, "logits", np.full(4, 0.25))


def test_blocks_add_up_to_the_forest(forest):
    np.testing.assert_allclose(stored(forest).scores(ROWS), forest.predict_proba(ROWS), atol=1e-6)


def test_a_rows_sums_do_not_depend_on_the_rows_before_or_beside_it(forest):
    head = stored(forest)
    first = head.scores(ROWS[:500])
    np.testing.assert_array_equal(head.scores(ROWS)[:500], first)
    np.testing.assert_array_equal(head.scores(ROWS[:1]), first[:1])


def test_threads_may_share_a_forest(forest):
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(stored(forest).scores, np.split(ROWS, 12)))
    np.testing.assert_array_equal(np.concatenate(parts), stored(forest).scores(ROWS))


def test_a_forest_in_use_can_be_sent_to_another_process(forest):
    head = stored(forest)
    expected = head.scores(ROWS)[:50]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(head)).scores(ROWS[:50]), expected)


def test_trees_without_votes_add_nothing(forest):
    assert np.array_equal(stored(forest, scale=0).scores(ROWS), np.zeros((len(ROWS), 4)))


def test_a_branch_into_another_tree_is_refused(forest):
    fields = dict(stored(forest))
    fields["left"][0] = len(fields["tree"]) - 1
    with pytest.raises(ValueError, match="leads nowhere"):
        Trees(**fields)


def test_large_trees_start_no_sessions_for_as_many_rows_as_a_fold_holds(forest, monkeypatch):
    """Cross-validation keeps every fold's forest, and sessions would multiply their memory."""
    started = []
    monkeypatch.setattr(tree_blocks, "_FEW_ROWS", 100)
    monkeypatch.setattr(tree_blocks, "session", lambda graph: started.append(1) or session(graph))
    head = stored(forest)
    head.scores(ROWS[:1500])
    assert not started
    head.scores(ROWS)
    assert started
