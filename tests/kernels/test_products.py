"""Matrix products over rows, against NumPy, at the edges of tiles and blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_robust.kernels.products import (
    BLAS_COLUMNS,
    TILE,
    WIDE,
    moments,
    residuals,
    squared_distances,
    weighted_gram,
)
from sm_robust.kernels.threads import BLOCK_ROWS

# Columns are taken two, three and four at a time, so the widths leave every remainder.
SHAPES = [
    *((TILE + 1, p) for p in (1, 2, 3, 4, 6, 7, WIDE - 1, WIDE, BLAS_COLUMNS)),
    *(
        (n, 5)
        for n in (1, 7, TILE - 1, TILE, 2 * TILE, BLOCK_ROWS, BLOCK_ROWS + 1, 2 * BLOCK_ROWS + 3)
    ),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=SHAPES, ids=str)
def columns(request, rng):
    n, p = request.param
    return rng.standard_normal((p, n))


def test_the_weighted_gram_equals_numpys(columns, rng):
    weights = rng.uniform(-0.5, 1, columns.shape[1])
    assert_allclose(
        weighted_gram(columns, weights), columns * weights @ columns.T, rtol=1e-11, atol=1e-10
    )


@pytest.mark.parametrize("kept", [0, 1, TILE - 1, TILE, TILE + 1, 2 * TILE])
@pytest.mark.parametrize("n", [4 * TILE, BLOCK_ROWS + 1])
def test_a_wide_gram_of_few_weighted_rows_equals_numpys(n, kept, rng):
    columns, weights = rng.standard_normal((WIDE + 1, n)), np.zeros(n)
    weights[rng.choice(n, kept, replace=False)] = rng.uniform(0.5, 1, kept)
    assert_allclose(
        weighted_gram(columns, weights), columns * weights @ columns.T, rtol=1e-11, atol=1e-10
    )


def test_moments_equal_numpys(columns, rng):
    values = rng.standard_normal(columns.shape[1])
    assert_allclose(moments(columns, values), columns @ values, rtol=1e-11, atol=1e-10)


def test_residuals_equal_numpys(columns, rng):
    beta, y = (rng.standard_normal(size) for size in columns.shape)
    assert_allclose(residuals(columns, y, beta), y - beta @ columns, atol=1e-12)


def test_huge_coefficients_that_cancel_leave_the_response(rng):
    y = rng.standard_normal(20)
    assert_allclose(residuals(np.ones((2, 20)), y, np.array([1e30, -1e30])), y)


def test_squared_distances_equal_numpys(columns, rng):
    root = np.tril(rng.standard_normal((len(columns), len(columns))))
    assert_allclose(
        squared_distances(columns, root), ((root @ columns) ** 2).sum(axis=0), rtol=1e-11
    )
