"""The shortcuts of the sparse solvers: each is taken, and each ends where the plain way does."""

from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import linalg, sparse

import omicsbridge as ob
from omicsbridge._cca.data import training
from omicsbridge._cca.data.covariances import Covariances
from omicsbridge._cca.data.links import all_linked
from omicsbridge._cca.penalties import deflated, exclusive
from omicsbridge._cca.penalties.base import Penalty
from omicsbridge._cca.penalties.l1 import KeepLargest
from omicsbridge._cca.solvers import bounded
from omicsbridge._cca.solvers.unpenalised import strongest_links
from omicsbridge._linalg import by_column, lazy_matrix
from omicsbridge._linalg.by_column import DenseByColumn
from tests.helpers import assert_close, assert_same_fit, linked

PENALTIES = {"group_penalty": 0.3, "feature_penalty": 0.1, "n_comps": 2, "cv": None, "tol": 1e-10}


def centred(views):
    return [view - view.mean(axis=0) for view in views]


def assert_same_directions(found, expected):
    cosines = np.sum(found * expected, axis=0) / np.linalg.norm(expected, axis=0)
    assert_close(np.abs(cosines), np.ones(len(cosines)), 1e-8)


@pytest.mark.parametrize(("n", "widths"), [(100, (120, 90)), (30, (400, 200)), (200, (150, 6))])
def test_starts_for_two_views_are_the_singular_vectors(n, widths):
    x, y = centred(linked(n, widths, k=3))
    found = strongest_links(Covariances.from_rows([x, y]), all_linked(2), 3)
    left, _, right = np.linalg.svd(x.T @ y, full_matrices=False)
    assert_same_directions(found[0], left[:, :3])
    assert_same_directions(found[1], right[:3].T)


def test_starts_for_more_views_are_eigenvectors_of_the_linked_covariances():
    views = centred(linked(30, (200, 40, 20), k=3))
    links = np.array([[0, 1, 0.5], [1, 0, 0], [0.5, 0, 0]])
    blocks = np.block([[links[i, j] * a.T @ b for j, b in enumerate(views)] for i, a in enumerate(views)])
    expected = np.linalg.eigh(blocks).eigenvectors[:, :-4:-1]
    found = strongest_links(Covariances.from_rows(views), links, 3)
    for part, rows in zip(found, np.split(expected, [200, 240]), strict=True):
        assert_same_directions(part, rows)


def test_starts_beyond_a_views_rank_are_left_to_the_closed_form():
    x, y = centred(linked(40, (30, 2)))
    assert strongest_links(Covariances.from_rows([x, np.hstack([y, y])]), all_linked(2), 3) is None


@pytest.mark.parametrize(
    "fit",
    [
        lambda views: ob.tl.sparse_cca(views, sparsity=0.6, n_comps=3, cv=None, tol=1e-10),
        lambda views: ob.tl.sparse_cca(views, sparsity=0.6, n_comps=3, cv=None, tol=1e-10, deflation="cross"),
        lambda views: ob.tl.group_cca(views, n_comps=3, cv=None, tol=1e-11),
    ],
)
def test_overshooting_reaches_the_same_answer_in_fewer_sweeps(fit, monkeypatch):
    views = linked(60, (50, 40, 30), k=3)
    quick = fit(views)
    monkeypatch.setattr(Penalty, "may_overshoot", False)
    plain = fit(views)
    assert_same_fit(quick, plain, 1e-6)
    assert sum(quick.params["n_iter"]) < 0.7 * sum(plain.params["n_iter"])


def sparse_views():
    x, y = linked(90, (60, 40), k=2)
    return [x * (x > 0.8), y]


OVERLAPPING = {f"set{start}": [str(at) for at in range(start, start + 10)] for start in range(0, 45, 7)}


@pytest.mark.parametrize("deflation", ["block", "cross"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_the_exclusive_penalty_on_any_storage_and_in_blocks(deflation, storage, in_blocks, monkeypatch):
    x, y = sparse_views()
    covariates = np.column_stack([np.cos(np.arange(90)), np.arange(90) % 2])
    options = {"groups": [OVERLAPPING, np.arange(40) // 8], "covariates": covariates, "deflation": deflation}
    expected = ob.tl.group_sparse_cca([x, y], **options, **PENALTIES)

    monkeypatch.setattr(lazy_matrix, "_SMALL_ENTRIES", 0)
    if in_blocks:
        monkeypatch.setattr(by_column, "CACHED_ENTRIES", 500)
        monkeypatch.setattr(exclusive, "CACHED_ENTRIES", 500)
    loaded = Mock(wraps=by_column.by_column)
    monkeypatch.setattr(deflated, "by_column", loaded)
    fit = ob.tl.group_sparse_cca([storage(x), y], **options, **PENALTIES)
    assert_same_fit(fit, expected, 1e-6)
    assert np.array_equal(fit.coefficients["0"] == 0, expected.coefficients["0"] == 0)
    assert any(isinstance(call.args[0], lazy_matrix.LazyMatrix) for call in loaded.call_args_list) == in_blocks


@pytest.mark.parametrize("seed", range(4))
def test_resting_features_change_nothing(seed, monkeypatch):
    views = linked(60, (150, 100), k=2, seed=seed, strength=0.5)
    groups = [np.arange(150) // 6, None]
    expected = ob.tl.group_sparse_cca(views, groups=groups, **PENALTIES)

    monkeypatch.setattr(exclusive, "_ENTRIES_PER_SWEEP", 0)  # as for a large view
    saw_all = []
    advance = exclusive._Descent.advance

    def watched(self, *arguments):
        state = advance(self, *arguments)
        saw_all.append(self.saw_all or not state.resting.any())
        return state

    monkeypatch.setattr(exclusive._Descent, "advance", watched)
    fit = ob.tl.group_sparse_cca(views, groups=groups, **PENALTIES)
    assert_same_fit(fit, expected, 1e-6)
    assert not all(saw_all)
    assert all(saw_all[-2:])


def test_the_random_order_of_coordinates_owes_nothing_to_that_of_the_features():
    x, y = linked(60, (50, 40), k=2)
    labels = np.arange(50) // 7
    order = np.random.default_rng(0).permutation(50)
    fit = ob.tl.group_sparse_cca([x, y], groups=[labels, None], n_comps=2)
    reordered = ob.tl.group_sparse_cca([x[:, order], y], groups=[labels[order], None], n_comps=2)
    assert_close(reordered.tuning["score"], fit.tuning["score"], 1e-7)
    assert_close(reordered.heldout_correlations, fit.heldout_correlations, 1e-7)


@pytest.mark.parametrize("method", [ob.tl.sparse_cca, ob.tl.group_sparse_cca])
@pytest.mark.parametrize("n_others", [1, 2])
def test_a_view_that_is_constant_within_a_fold(method, n_others):
    views = linked(50, (100,) * n_others)
    rare = (np.arange(50) == 0).astype(float)
    fit = method([*views, rare], n_comps=1)
    assert fit.correlations[0] > 0
    assert np.isfinite(fit.heldout_correlations).all()


@pytest.mark.parametrize("n_views", [2, 3])
def test_views_with_no_covariance_at_all(n_views):
    # Each view varies on samples of its own.
    blocks = [np.vstack([part, -part]) for part in np.random.default_rng(0).integers(-3, 4, (n_views, 40, 80))]
    views = np.split(linalg.block_diag(*blocks).astype(float), n_views, axis=1)
    with pytest.warns(ob.OmicsbridgeWarning, match="no feature in component 1"):
        ob.tl.sparse_cca(views, sparsity=0.5, cv=None, n_comps=1)


@pytest.mark.parametrize("may_overshoot", [False, True])
def test_a_count_of_features_does_not_cycle(may_overshoot, monkeypatch):
    monkeypatch.setattr(KeepLargest, "may_overshoot", may_overshoot)  # a cycle that overshooting starts, it must end
    rng = np.random.default_rng(6)
    views = [rng.normal(size=(40, width)) for width in (100, 70)]
    assert ob.tl.sparse_cca(views, n_features=30, cv=None).params["converged"]


@pytest.mark.parametrize("widths", [(50, 40), (50, 40, 30)])
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("deflation", ["block", "cross"])
def test_the_compiled_loop_takes_the_same_steps_as_the_general_one(widths, nonnegative, deflation, monkeypatch):
    views = linked(60, widths, k=3)
    options = {"n_comps": 3, "nonnegative": nonnegative, "deflation": deflation}
    monkeypatch.setattr(bounded, "run_bounded_sweeps", loop := Mock(wraps=bounded.run_bounded_sweeps))
    compiled = ob.tl.sparse_cca(views, **options)
    assert loop.called
    loop.reset_mock()
    monkeypatch.setattr(DenseByColumn, "suits_one_kernel", lambda *_: False)
    general = ob.tl.sparse_cca(views, **options)
    assert not loop.called
    assert_same_fit(compiled, general, 1e-6)
    assert_close(compiled.params["n_iter"], general.params["n_iter"], 1)  # rounding chooses between tied starts


def test_the_compiled_loop_also_serves_views_with_no_penalty(monkeypatch):
    views = linked(60, (50, 40, 30), k=3)
    monkeypatch.setattr(bounded, "run_bounded_sweeps", loop := Mock(wraps=bounded.run_bounded_sweeps))
    compiled = ob.tl.group_cca(views, n_comps=3, cv=None)
    assert loop.call_count == 3
    monkeypatch.setattr(DenseByColumn, "suits_one_kernel", lambda *_: False)
    assert_same_fit(compiled, ob.tl.group_cca(views, n_comps=3, cv=None))
    assert loop.call_count == 3


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("scale", [True, False])
def test_features_that_were_set_aside_come_back_when_a_slow_ascent_needs_them(seed, scale, monkeypatch):
    # In noise the ascent creeps, far beyond the few moves that it allowed for.
    rng = np.random.default_rng(seed)
    views = [rng.normal(size=(20, width)) * rng.uniform(1, 5, width) for width in (400, 300)]
    options = {"n_comps": 4, "deflation": "cross", "scale": scale, "cv": None}
    monkeypatch.setattr(bounded, "run_bounded_sweeps", loop := Mock(wraps=bounded.run_bounded_sweeps))
    screened = ob.tl.sparse_cca(views, **options)
    n_in_play = [call.args[0][0].screen[0] for call in loop.call_args_list]
    assert max(n_in_play) < 100

    monkeypatch.setattr(DenseByColumn, "suits_one_kernel", lambda *_: False)
    complete = ob.tl.sparse_cca(views, **options)
    assert_same_fit(screened, complete, 1e-9)
    assert np.array_equal(screened.params["n_iter"], complete.params["n_iter"])


@pytest.mark.parametrize("name", ["sparse_cca", "supervised_cca"])
def test_tall_views_that_are_mostly_zeros_are_not_reduced_to_their_covariance(name, monkeypatch):
    x, y = linked(400, (200, 6), strength=2)
    x = np.where(x > np.quantile(x, 0.9, axis=0), x, 0)
    options = {"n_comps": 2, "covariates": np.linspace(0, 1, 400)}
    if name == "supervised_cca":
        options["outcome"] = y[:, 0] > 0
    monkeypatch.setattr(training, "FoldMoments", moments := Mock(wraps=training.FoldMoments))
    by_rows = getattr(ob.tl, name)([sparse.csr_array(x), y], **options)
    assert not moments.called
    assert_same_fit(by_rows, getattr(ob.tl, name)([x, y], **options), 1e-6)
    assert moments.called


TUNED_SPARSE = partial(ob.tl.tune_cca, method="sparse_cca")
BY_PERMUTATION = partial(TUNED_SPARSE, criterion="permutation", n_perms=3, grid={"sparsity": [0.5, 0.9]})


@pytest.mark.parametrize("tool", [ob.tl.group_sparse_cca, TUNED_SPARSE, BY_PERMUTATION])
def test_a_search_on_tall_sparse_rows_is_that_of_a_dense_copy(tool, monkeypatch):
    x, y = linked(300, (150, 6), strength=2)
    x = np.where(x > np.quantile(x, 0.9, axis=0), x, 0)
    monkeypatch.setattr(exclusive, "_ENTRIES_PER_SWEEP", 2**13)
    monkeypatch.setattr(training, "FoldMoments", moments := Mock(wraps=training.FoldMoments))
    by_rows = tool([sparse.csr_array(x), y], n_comps=1)
    assert not moments.called
    by_covariances = tool([x, y], n_comps=1)
    assert moments.called
    assert_close(by_rows.tuning["score"], by_covariances.tuning["score"], 1e-6)
    assert_close(by_rows.heldout_correlations, by_covariances.heldout_correlations, 1e-6)
