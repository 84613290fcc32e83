"""Small symmetric systems, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_robust.kernels.cholesky import factorize, replace_row, solve_in_place, whitening
from sm_robust.kernels.products import BLAS_COLUMNS

each_size = pytest.mark.parametrize("p", [1, 2, 5, 40, BLAS_COLUMNS])


def gram_of(p):
    x = np.random.default_rng(p).standard_normal((3 * p, p))
    return x.T @ x


def solved(gram, target):
    factor, solution = gram.copy(), target.copy()
    smallest_pivot = factorize(factor, len(gram))
    solve_in_place(factor, solution)
    return solution, smallest_pivot


@each_size
def test_the_solution_and_the_smallest_pivot_equal_lapacks(p):
    gram, target = gram_of(p), np.arange(1.0, p + 1)
    solution, smallest_pivot = solved(gram, target)
    assert_allclose(solution, np.linalg.solve(gram, target), rtol=1e-10)
    assert smallest_pivot == pytest.approx(
        min(np.diag(np.linalg.cholesky(gram)) ** 2 / np.diag(gram))
    )


@each_size
def test_whitening_inverts_the_cholesky_factor(p):
    gram = gram_of(p)
    assert_allclose(whitening(gram), np.linalg.inv(np.linalg.cholesky(gram)), atol=1e-12)


def test_the_solution_ignores_the_units_of_the_columns():
    gram, target, units = gram_of(3), np.ones(3), np.array([1e-100, 1, 1e100])
    solution, _ = solved(gram * np.outer(units, units), target * units)
    assert_allclose(solution * units, np.linalg.solve(gram, target), rtol=1e-10)


@pytest.mark.parametrize("parts", [(0, 0), (1, 0), (2, -3)])
def test_a_dependent_column_is_left_out(parts):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((30, 4)), rng.standard_normal(30)
    x[:, 2] = x[:, :2] @ parts
    solution, smallest_pivot = solved(x.T @ x, x.T @ y)
    assert smallest_pivot == 0
    assert_allclose(solution, np.insert(np.linalg.lstsq(x[:, [0, 1, 3]], y)[0], 2, 0))


def test_an_indefinite_matrix_has_a_pivot_of_zero():
    assert factorize(np.array([[1.0, 2.0], [2.0, 1.0]]), 2) == 0


@pytest.mark.parametrize("slot", range(4))
def test_replacing_a_row_updates_the_inverse(slot):
    rng = np.random.default_rng(0)
    matrix, row = rng.standard_normal((4, 4)), rng.standard_normal(4)
    inverse = np.linalg.inv(matrix).T.copy()
    replace_row(inverse, inverse @ row, slot)
    matrix[slot] = row
    assert_allclose(inverse, np.linalg.inv(matrix).T, atol=1e-10)
