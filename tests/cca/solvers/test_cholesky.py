"""A wide view beside a narrow one is whitened in sample space, with the answer that its spectrum gives."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse

import omicsbridge as ob
from omicsbridge._cca.solvers import cholesky, closed_form
from tests.helpers import assert_close, assert_same_fit, linked


@pytest.fixture
def both_ways(monkeypatch):
    """Gives the fit by the shortcut, the fit by spectra, and whether the shortcut fell back on them."""

    def fit(views, **options):
        by_spectra = ob.tl.cca(views, **options)
        monkeypatch.setattr(cholesky, "_SLOW_TO_DECOMPOSE", 0)
        monkeypatch.setattr(closed_form, "_solve_by_spectra", spy := Mock(wraps=closed_form._solve_by_spectra))
        return ob.tl.cca(views, **options), by_spectra, spy.called

    return fit


@pytest.mark.parametrize("shrinkage", ["auto", [1e-4, 0], [1, 1], [0.5, 0.01]])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_with_covariates_constant_features_and_copies_of_samples(shrinkage, storage, both_ways):
    x, y = linked(70, (200, 6), k=3)
    x[:, 0] = y[:, 0] = 1
    x[1] = x[0]
    options = {"shrinkage": shrinkage, "covariates": np.arange(70.0)}
    quick, expected, fell_back = both_ways([storage(x), y], **options)
    assert not fell_back
    assert_same_fit(quick, expected, 1e-7)
    assert_close(quick.heldout_correlations, expected.heldout_correlations, 1e-7)


def test_the_narrow_views_units_cost_no_digits(both_ways):
    x, y = linked(70, (200, 5))
    quick, expected, fell_back = both_ways([y * np.logspace(-5, 5, 5), x], shrinkage=[0, 0.5], scale=False)
    assert not fell_back
    for view in quick.views:
        assert_close(quick.scores[view], expected.scores[view], 1e-8)


@pytest.mark.parametrize("narrow_shrinkage", [0, 0.1])
@pytest.mark.parametrize("noise", [0, 1e-7])
def test_a_collinear_narrow_view_is_left_to_the_spectra(narrow_shrinkage, noise, both_ways):
    x, y = linked(70, (200, 5))
    y[:, 4] = y[:, 0] + y[:, 1] + noise * y[:, 4]
    quick, expected, fell_back = both_ways([x, y], shrinkage=[0.5, narrow_shrinkage], cv=None)
    assert fell_back
    assert_same_fit(quick, expected)
