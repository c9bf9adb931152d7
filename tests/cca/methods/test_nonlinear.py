"""Kernel and deep CCA."""

import sys
from unittest.mock import Mock, create_autospec

import numpy as np
import pytest
from scipy import linalg, sparse

import omicsbridge as ob
from omicsbridge._cca.methods.kernel import features as kernel
from tests.containers.test_storage import round_trip
from tests.helpers import (
    assert_close,
    assert_close_up_to_sign,
    assert_same_fit,
    linked,
    mudata_of,
    standardised,
)
from tests.requirements import needs_data
from tests.studies.real_data import mouse_genome, snareseq


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("shape", [(60, (8, 6)), (30, (70, 45))])
def test_linear_kernels_are_shrunk_cca(shape):
    views = linked(*shape)
    assert_same_fit(ob.tl.kernel_cca(views, kernel="linear", n_comps=3), ob.tl.cca(views, n_comps=3))
    expected, options = (
        ob.tl.cca(views, shrinkage=0.3, n_comps=3, scale=False),
        {"shrinkage": 0.3, "n_comps": 3, "scale": False},
    )
    assert_same_fit(ob.tl.kernel_cca(views, kernel="polynomial", degree=1, gamma=1, **options), expected)
    precomputed = ob.tl.kernel_cca([views[0] @ views[0].T, views[1]], kernel=["precomputed", "linear"], **options)
    assert_close(precomputed.heldout_correlations, expected.heldout_correlations)
    assert_close_up_to_sign(
        precomputed.transform({"0": views[0][:4] @ views[0].T})["0"], expected.scores["0"].iloc[:4], 1e-7
    )


@pytest.mark.parametrize("name", ["rbf", "polynomial"])
@pytest.mark.parametrize("iterative", [False, True])
def test_exact_fit_solves_the_dual_eigenproblem(name, iterative, monkeypatch):
    from sklearn.metrics.pairwise import pairwise_kernels
    from sklearn.preprocessing import KernelCenterer

    monkeypatch.setattr(kernel, "_DECOMPOSED_UP_TO", 0 if iterative else 700)
    views, t = [standardised(view) for view in linked(90)], 0.02
    grams = [KernelCenterer().fit_transform(pairwise_kernels(view, metric=name, gamma=0.1)) / 89 for view in views]
    smoothers = [np.linalg.solve((1 - t) * gram + t * np.eye(90), gram) for gram in grams]
    values, vectors = linalg.eig(smoothers[0] @ smoothers[1])
    top = np.argsort(-values.real)[:3]
    fit = ob.tl.kernel_cca(views, kernel=name, gamma=0.1, shrinkage=t, n_comps=3, cv=None)
    assert ("n_iter" in fit.params) == iterative
    assert_close(fit.singular_values, np.sqrt(values.real[top]))
    assert_close_up_to_sign(fit.scores["0"], standardised(vectors.real[:, top]), 1e-3 if iterative else 1e-7)


def test_nystrom_approaches_the_exact_fit():
    mdata = ob.datasets.simulate_nonlinear(500)
    exact, *rest = (
        ob.tl.kernel_cca(mdata, n_landmarks=m, n_comps=1, cv=None).scores["x"]["CC1"] for m in (None, 30, 120, 400)
    )
    gaps = [1 - abs(exact.corr(scores)) for scores in rest]
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 1e-4


def wide_and_noisy(n=1000, width=2000, seed=0):
    """Two views of one weak factor, and that factor."""
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal((n, 1))
    return [0.06 * factor * rng.standard_normal(width) + rng.standard_normal((n, width)) for _ in range(2)], factor[
        :, 0
    ]


@pytest.mark.parametrize("name", ["rbf", "polynomial", "linear", "precomputed"])
def test_landmarks_are_no_link_between_wide_views(name, tmp_path):
    views, factor = wide_and_noisy()
    if name == "precomputed":
        views = [view @ view.T for view in views]
    mdata = mudata_of(views)
    fit = ob.tl.kernel_cca(mdata, kernel=name, n_landmarks=100, n_comps=1)
    assert fit.correlations[0] - fit.heldout_correlations[0] < 0.25
    assert abs(np.corrcoef(fit.embedding["CC1"], factor)[0, 1]) > 0.85
    assert fit.scores["x"]["CC1"].abs().max() < 4.5
    again = ob.get.result(round_trip(mdata, "h5", tmp_path))
    assert_close(again.transform(mdata)["x"], fit.scores["x"])


def test_the_default_kernel_finds_what_rna_and_chromatin_share():
    needs_data("snareseq_cortex")
    assert ob.tl.kernel_cca(snareseq(), n_comps=2, cv=2).heldout_correlations.min() > 0.45


def test_landmarks_that_repeat_keep_their_kernel():
    rng = np.random.default_rng(0)
    kinds = rng.integers(6, size=400)
    views = [np.eye(6)[kinds], rng.standard_normal((6, 2))[kinds] + 0.3 * rng.standard_normal((400, 2))]
    exact, rough = (ob.tl.kernel_cca(views, n_landmarks=m, n_comps=2, cv=None) for m in (None, 150))
    assert_close(rough.correlations, exact.correlations, 1e-3)


def mostly_zeros(n=300, width=600):
    x, y = linked(n, (width, 5), strength=2)
    return np.where(x > np.quantile(x, 0.95, axis=0), x, 0), y


@pytest.mark.parametrize("n_landmarks", [None, 60])
@pytest.mark.parametrize("covariates", [None, np.linspace(0, 1, 300)])
def test_a_kernel_of_sparse_rows_is_made_from_their_stored_values(n_landmarks, covariates, monkeypatch):
    from omicsbridge._cca.methods.kernel import encoder

    x, y = mostly_zeros()
    options = {"n_landmarks": n_landmarks, "covariates": covariates, "n_comps": 2, "cv": 2}
    dense = ob.tl.kernel_cca([x, y], **options)
    monkeypatch.setattr(encoder, "fourth_moments", row_squares := Mock(wraps=encoder.fourth_moments))
    assert_same_fit(ob.tl.kernel_cca([sparse.csr_array(x), y], **options), dense, 1e-6)
    assert row_squares.called


@pytest.mark.parametrize("covariates", [None, np.linspace(0, 1, 300)])
def test_a_network_learns_the_same_from_sparse_rows(torch, covariates, monkeypatch):
    from omicsbridge._cca.methods.deep import sparse_input

    x, y = mostly_zeros()
    options = {"covariates": covariates, "n_comps": 2, "epochs": 8, "learning_rate": 1e-3, "cv": 2}
    dense = ob.tl.deep_cca([x, y], **options)
    monkeypatch.setattr(sparse_input, "_product", product := Mock(wraps=sparse_input._product))
    assert_same_fit(ob.tl.deep_cca([sparse.csc_array(x), y], **options), dense, 1e-3)
    assert product.called


def test_kernels_that_cannot_work_are_refused():
    x, y = linked(40)
    for views, options, said in (
        ([x, y], {"shrinkage": 0}, "whatever the data"),
        ([x, y], {"kernel": "precomputed"}, "square"),
        ([(x @ x.T)[::-1], y], {"kernel": ["precomputed", "rbf"]}, "symmetric"),
    ):
        with pytest.raises(ValueError, match=said):
            ob.tl.kernel_cca(views, **options)


@pytest.mark.parametrize("name", ["kernel_cca", "deep_cca"])
def test_defaults_find_a_nonlinear_link_and_nothing_in_noise(name):
    if name == "deep_cca":
        pytest.importorskip("torch")
    mdata, tool = ob.datasets.simulate_nonlinear(), getattr(ob.tl, name)
    assert ob.tl.cca(mdata).heldout_correlations[0] < 0.3
    fit = tool(mdata)
    assert fit.heldout_correlations[0] >= 0.85
    assert fit.weights == {}
    assert_close(fit.loadings["x"]["CC1"], mdata["x"].to_df().corrwith(fit.scores["x"]["CC1"]))
    assert np.abs(tool(linked(600, strength=0), n_comps=3).heldout_correlations).max() < 0.15


@pytest.mark.parametrize("name", ["kernel_cca", "deep_cca"])
def test_three_views(name):
    if name == "deep_cca":
        pytest.importorskip("torch")
    views = linked(300, (6, 5, 7), k=1, strength=2)
    assert getattr(ob.tl, name)(views, n_comps=1, cv=2).heldout_correlations[0] > 0.7


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (7, {}),
        (33, {"batch_size": 2}),
        (258, {"validation": 0.001}),
        (40, {"validation": 0}),
        (40, {"learning_rate": 1e4}),
    ],
)
def test_deep_never_ends_in_nan(torch, n, options):
    fit = ob.tl.deep_cca(linked(n), n_comps=2, epochs=10, cv=None, **options)
    assert np.isfinite(fit.embedding).all(axis=None)


def test_deep_streams_chunks_of_sparse_input_and_leaves_torch_as_found(torch, monkeypatch):
    from omicsbridge._cca.methods.deep import batches

    load_rows = create_autospec(batches.Inputs.load, side_effect=batches.Inputs.load)
    monkeypatch.setattr(batches.Inputs, "load", load_rows)
    monkeypatch.setattr(batches, "_CHUNK_ENTRIES", 2000)
    x, y = linked(600, strength=2)
    state = torch.get_rng_state()
    threads = torch.get_num_threads()
    fit = ob.tl.deep_cca([sparse.csr_array(np.maximum(x, 0)), y], n_comps=1, epochs=20, batch_size=64, cv=2)
    assert fit.heldout_correlations[0] > 0.7
    chunk_rows = [len(call.args[1]) for call in load_rows.call_args_list]
    assert len(chunk_rows) > 20
    assert max(chunk_rows) * (x.shape[1] + y.shape[1]) <= 2000
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_built_in_networks_need_no_torch_afterwards(torch, tmp_path, monkeypatch):
    mdata = mudata_of(linked())
    fit = ob.tl.deep_cca(mdata, epochs=10, cv=None)
    read = round_trip(mdata, "hdf5", tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert_close(ob.get.result(read).transform(read)["x"], fit.scores["x"])
    with pytest.raises(ImportError, match="pip install torch") as raised:
        ob.tl.deep_cca(mdata)
    assert raised.value.message.kind == "torch_missing"


def test_users_own_encoders(torch, tmp_path):
    def network():
        return torch.nn.Sequential(
            torch.nn.Linear(8, 9), torch.nn.BatchNorm1d(9), torch.nn.Tanh(), torch.nn.Linear(9, 4)
        )

    mdata, mine = mudata_of(linked()), network()
    before = mine[0].weight.clone()
    fit = ob.tl.deep_cca(mdata, encoders={"x": mine}, n_comps=2, epochs=30, cv=None)
    assert torch.equal(before, mine[0].weight)
    read = round_trip(mdata, "hdf5", tmp_path)
    with pytest.raises(ValueError, match="encoders="):
        ob.get.result(read).transform(read)
    assert_close(ob.get.result(read, encoders={"x": network()}).transform(read)["x"], fit.scores["x"], 1e-5)


def test_a_network_learns_from_a_whole_genome(torch):
    needs_data("mice_snp")
    mice = mouse_genome()
    fit = ob.tl.deep_cca([mice.snps, mice.traits], epochs=8, missing="mean", cv=2)
    assert fit.heldout_correlations.mean() > 0.17
