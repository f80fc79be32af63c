import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from fbgym.errors import SettingError
from fbgym.tables.groups import group_users


def shares(n_rows):
    return np.random.RandomState(0).dirichlet(np.full(5, 0.3), n_rows)


def test_separate_clouds_become_the_groups():
    rng = np.random.RandomState(0)
    centres, cloud = 50 * rng.standard_normal((7, 3)), rng.randint(7, size=900)
    features = centres[cloud] + 0.1 * rng.standard_normal((900, 3))
    groups = group_users(features, 7)
    assert len(set(zip(cloud, groups.of(features), strict=True))) == 7
    np.testing.assert_allclose(groups.centres[groups.of(features)], centres[cloud], atol=0.05)


def test_the_groups_are_as_tight_as_scikit_learns():
    features = shares(3000)
    groups = group_users(features, 40)
    spread = np.sum((features - groups.centres[groups.of(features)]) ** 2)
    assert spread < 1.1 * KMeans(40, random_state=0).fit(features).inertia_


def test_rows_beyond_the_fitted_sample_join_their_nearest_centre():
    features = shares(60_001)
    groups = group_users(features, 9)
    distances = cdist(features, groups.centres)
    own = distances[np.arange(len(features)), groups.of(features)]
    np.testing.assert_allclose(own, distances.min(axis=1), atol=2e-4)


def test_neither_threads_nor_the_order_of_sums_change_the_groups():
    features = shares(5000)
    with threadpool_limits(1):
        expected = group_users(features, 30).of(features)
    with threadpool_limits(2):
        backwards = np.asfortranarray(features[:, ::-1])
        np.testing.assert_array_equal(group_users(backwards, 30).of(backwards), expected)


def test_influence_is_in_proportion_to_the_centres_dot_products():
    groups = group_users(np.array([[1.0, 0], [1, 1], [0, 2]]), 5)
    order = groups.of(np.array([[1.0, 0], [1, 1], [0, 2]]))
    by_hand = [[1 / 2, 1 / 5, 0], [1 / 2, 2 / 5, 2 / 6], [0, 2 / 5, 4 / 6]]
    np.testing.assert_allclose(groups.influence()[np.ix_(order, order)], by_hand)


@given(arrays(float, st.tuples(st.integers(1, 40), st.just(3)), elements=st.integers(-9, 9)))
def test_influence_is_a_low_rank_weighting_for_any_features(features):
    influence = group_users(features, 11).influence()
    assert len(influence) == min(11, len(np.unique(features, axis=0)))
    assert influence.min() >= 0
    np.testing.assert_allclose(influence.sum(axis=0), 1)
    assert np.linalg.matrix_rank(influence, tol=1e-9) <= 4


@pytest.mark.parametrize("n_groups", [0, 2.5, 5000])
def test_a_bad_number_of_groups_is_refused(n_groups):
    with pytest.raises(SettingError, match="n_groups"):
        group_users(shares(10), n_groups)
