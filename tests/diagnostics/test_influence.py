"""The influence of each row."""

import numpy as np
from numpy.testing import assert_allclose

import sm_robust as smr
from benchmarks.recipes import leverage_data


def test_influence_reduces_to_that_of_least_squares(squares):
    ours, ols = (model.fit() for model in squares)
    mine, theirs = ours.get_influence(), ols.get_influence()
    assert_allclose(mine.hat_matrix_diag, theirs.hat_matrix_diag)
    assert_allclose(mine.dfbeta, theirs.dfbeta, atol=1e-10)
    assert_allclose(mine.cooks_distance[0] * ours.scale**2, theirs.cooks_distance[0] * ols.scale)


def test_dfbeta_is_near_the_effect_of_deleting():
    y, x = leverage_data(300, 3)
    method = smr.methods.M(scale=1.0)
    fit = smr.RLM(y, x, method=method).fit()
    deleted = [
        fit.params - smr.RLM(np.delete(y, k), np.delete(x, k, 0), method=method).fit().params
        for k in range(10)
    ]
    assert_allclose(fit.get_influence().dfbeta[:10], deleted, atol=0.002)
