"""The search over penalties."""

from unittest.mock import Mock

import numpy as np
import pytest

import omicsbridge as ob
from omicsbridge._cca.selection import permuted_fits
from tests.helpers import (
    assert_close,
    assert_same_fit,
    linked,
    mudata_of,
)
from tests.requirements import needs_data
from tests.studies.real_data import read_table


@pytest.mark.parametrize("cv", [4, "loo"])
@pytest.mark.parametrize("shape", [(30, (50, 20)), (120, (8, 6)), (100, (90, 70))])
def test_scores_are_each_settings_own_heldout_correlation(cv, shape):
    views = linked(*shape)
    fit = ob.tl.tune_cca(views, grid={"shrinkage": {"0": [0.1, 0.9], "1": [0.5]}}, cv=cv, heldout_cv=None, n_comps=1)
    expected = [ob.tl.cca(views, shrinkage=[t, 0.5], n_comps=1, cv=cv).heldout_correlations[0] for t in (0.1, 0.9)]
    assert_close(fit.tuning["score"], expected)
    assert_same_fit(fit, ob.tl.cca(views, shrinkage=[(0.1, 0.9)[np.argmax(expected)], 0.5], n_comps=1))


def test_the_search_does_not_inflate_the_reported_correlation():
    fits = [
        ob.tl.tune_cca(
            linked(40, (60, 50), seed=seed, strength=0),
            method="sparse_cca",
            n_comps=1,
            grid={"n_features": [1, 2, 5, 20]},
        )
        for seed in range(25)
    ]
    assert np.mean([fit.tuning["score"].max() for fit in fits]) > 0.1
    assert abs(np.mean([fit.heldout_correlations[0] for fit in fits])) < 0.08


@pytest.mark.parametrize("criterion", ["cv", "bic", "aic", "permutation"])
def test_every_criterion_finds_the_planted_sparsity(criterion):
    mdata = ob.datasets.simulate_views(150, (200, 180), correlations=(0.93,), n_active=5)
    fit = ob.tl.tune_cca(
        mdata, method="sparse_cca", criterion=criterion, grid={"n_features": [1, 6, 60]}, n_comps=1, heldout_cv=None
    )
    assert fit.params["n_features"] == [6, 6]
    assert len(ob.get.result(mdata, "sparse_cca").tuning) == 3


@pytest.mark.parametrize("method", ["cca", "group_cca", "sparse_cca", "group_sparse_cca", "kernel_cca"])
@pytest.mark.parametrize("criterion", ["cv", "permutation"])
def test_default_grids(method, criterion):
    mdata = mudata_of(linked(50, (12, 9) if method == "cca" else (12, 9, 5)))
    fit = ob.tl.tune_cca(mdata, method=method, criterion=criterion, n_perms=4, cv=3, heldout_cv=2, n_comps=1)
    assert fit.heldout_correlations[0] > 0.4
    assert ob.tl.cca_test(mdata, n_perms=99)["pvalue"].iloc[0] <= 0.05


def test_permutations_side_by_side_equal_those_one_by_one(monkeypatch):
    views, options = (
        linked(30, (60, 40)),
        {"method": "sparse_cca", "criterion": "permutation", "heldout_cv": None, "n_comps": 1},
    )
    monkeypatch.setattr(permuted_fits, "_SWEEPS", 300)
    monkeypatch.setattr("omicsbridge._cca.solvers.sparse_components.ROUGH_TOL", 1e-9)
    side_by_side = Mock(wraps=permuted_fits._side_by_side)
    monkeypatch.setattr(permuted_fits, "_side_by_side", side_by_side)
    together = ob.tl.tune_cca(views, grid={"sparsity": [0.6]}, **options).tuning["score"]
    side_by_side.assert_called_once()
    monkeypatch.setattr(permuted_fits, "_side_by_side", permuted_fits._one_by_one)
    assert_close(ob.tl.tune_cca(views, grid={"sparsity": [0.6]}, **options).tuning["score"], together, 1e-3)


def test_one_standard_error_rule_takes_a_simpler_fit():
    views, options = linked(60, (80, 60), k=1), {"method": "sparse_cca", "heldout_cv": None, "n_comps": 1}
    best, simple = (ob.tl.tune_cca(views, one_se=rule, **options).tuning for rule in (False, True))
    chosen = best[best["chosen"]].iloc[0], simple[simple["chosen"]].iloc[0]
    assert chosen[1]["score"] >= chosen[0]["score"] - chosen[0]["standard_error"]
    assert chosen[1].iloc[:2].prod() < chosen[0].iloc[:2].prod()


def test_scikit_learn_splitters():
    from sklearn.model_selection import GroupKFold, LeaveOneOut, ShuffleSplit, StratifiedKFold

    views, labels, options = linked(30, (20, 15)), np.arange(30) % 5, {"heldout_cv": None, "n_comps": 1}
    assert_close(
        ob.tl.tune_cca(views, cv=LeaveOneOut(), **options).tuning["score"],
        ob.tl.tune_cca(views, cv="loo", **options).tuning["score"],
    )
    by_group = [ob.tl.tune_cca(views, cv=cv, cv_groups=labels, **options).tuning["score"] for cv in (GroupKFold(5), 5)]
    assert_close(*by_group)
    assert ob.tl.cca(views, cv=StratifiedKFold(3), cv_groups=labels).heldout_correlations[0] > 0.5
    assert ob.tl.cca(views, cv=ShuffleSplit(3, test_size=0.3, random_state=0)).heldout_correlations[0] > 0.5


def test_bad_grids():
    for options, said in (
        ({"grid": {"shrinkge": [1]}}, "Did you mean"),
        ({"grid": {"shrinkage": 0.5}}, "list values"),
        ({"shrinkage": 0.5}, "nothing to tune"),
    ):
        with pytest.raises(ValueError, match=said):
            ob.tl.tune_cca(linked(), **options)


def test_tuned_nutrimouse():
    needs_data("nutrimouse")
    views = [read_table("nutrimouse", view) for view in ("gene", "lipid")]
    assert np.mean([ob.tl.tune_cca(views, rng=seed).heldout_correlations[0] for seed in range(10)]) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_default_sparse_search_tries_little_of_the_grid_and_scores_as_well(seed):
    views = ob.datasets.simulate_views(150, (200, 120), correlations=(0.9,), n_active=8, rng=seed)
    options = {"method": "sparse_cca", "heldout_cv": None, "n_comps": 1, "inplace": False}
    walked = ob.tl.tune_cca(views, **options).tuning
    every = ob.tl.tune_cca(views, one_se=True, **options).tuning
    assert len(walked) <= 13 < len(every) == 49
    assert walked.loc[walked["chosen"], "score"].item() > every["score"].max() - 0.02


@pytest.mark.parametrize("widths", [(8, 60), (8, 200)], ids=["by features", "by samples"])
def test_a_wide_view_beside_a_narrow_one_is_tuned_without_its_spectrum(widths, monkeypatch):
    from omicsbridge._cca.data.covariances import Covariances
    from omicsbridge._cca.solvers import cholesky

    views = linked(150, widths)
    expected = ob.tl.tune_cca(views, heldout_cv=None, n_comps=2, n_scored=2)
    monkeypatch.setattr(cholesky, "_SLOW_TO_DECOMPOSE", 0)
    monkeypatch.delattr(Covariances, "spectra")
    fit = ob.tl.tune_cca(views, heldout_cv=None, n_comps=2, n_scored=2)
    assert_close(fit.tuning["score"], expected.tuning["score"], 1e-7)


def test_views_too_large_to_decompose_get_a_shorter_search_that_does_as_well(monkeypatch):
    views = linked(250, (300, 280), strength=0.2)
    whole = ob.tl.tune_cca(views, n_comps=1)
    monkeypatch.setattr("omicsbridge._cca.methods.ridge.DIRECT_LIMIT", 20)
    walked = ob.tl.tune_cca(views, n_comps=1)
    assert len(walked.tuning) < len(whole.tuning) / 2
    assert walked.heldout_correlations[0] == pytest.approx(whole.heldout_correlations[0], abs=0.02)
