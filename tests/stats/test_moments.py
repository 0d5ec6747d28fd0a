import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from measurement.stats.moments import PLENTY, grouped_moments


def moments_of(values, group, groups=1):
    return grouped_moments(lambda rows: list(values[:, rows]), len(values), group, groups)


@given(st.integers(0, 2**32), st.integers(2, 200))
def test_merged_parts_equal_the_whole(seed, rows):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=(3, rows))
    first, second, third = moments_of(values, rng.integers(0, 3, rows), 3)
    whole = third + (first + second)
    assert whole.n == rows
    np.testing.assert_allclose(whole.mean, values.mean(axis=1))
    np.testing.assert_allclose(whole.covariance, np.cov(values), atol=1e-12)


def test_many_chunks_give_each_group_its_own_moments():
    rng = np.random.default_rng(0)
    values, group = rng.normal(size=(4, 700_001)), rng.integers(0, 3, 700_001)
    values[0, 7:] = 0
    for index, found in enumerate(moments_of(values, group, 3)):
        np.testing.assert_allclose(found.covariance, np.cov(values[:, group == index]), atol=1e-12)
        assert list(found.nonzero[:2]) == [(group[:7] == index).sum(), PLENTY]


def test_a_large_offset_costs_no_precision():
    (found,) = moments_of(1e9 + np.array([[1.0, 2, 3]]), np.zeros(3, dtype=int))
    assert found.covariance[0, 0] == pytest.approx(1, abs=1e-12)
