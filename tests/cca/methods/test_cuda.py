"""Deep CCA on a GPU. These run only where PyTorch finds one."""

import numpy as np
import pytest
from scipy import sparse

import omicsbridge as ob
from tests.helpers import assert_close, assert_same_fit, linked, mudata_of

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device")

OPTIONS = {"n_comps": 2, "hidden": (16,), "epochs": 30, "cv": 2}


def network():
    layers = [torch.nn.Linear(8, 9), torch.nn.BatchNorm1d(9), torch.nn.Dropout(0.1), torch.nn.Linear(9, 4)]
    return torch.nn.Sequential(*layers)


@pytest.mark.parametrize("device", ["cuda", "cuda:0", torch.device("cuda")])
def test_the_gpu_does_the_work_and_agrees_with_the_cpu(device):
    views = linked(400)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    on_gpu = ob.tl.deep_cca(views, device=device, **OPTIONS)
    assert torch.cuda.max_memory_allocated() > before
    assert_same_fit(on_gpu, ob.tl.deep_cca(views, **OPTIONS), 1e-3)


def test_a_link_that_is_not_linear_is_found():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2000, 5))
    y = np.column_stack([x[:, 0] ** 2, rng.standard_normal(2000)]) + 0.2 * rng.standard_normal((2000, 2))
    assert ob.tl.deep_cca([x, y], n_comps=1, device="cuda", cv=2).heldout_correlations[0] > 0.9


def test_a_seed_repeats_dropout_and_leaves_the_generators_alone():
    views = linked(200, (8, 8))
    encoders = [network(), network().cuda()]
    states = [torch.get_rng_state(), torch.cuda.get_rng_state()]
    first, second = (ob.tl.deep_cca(views, device="cuda", encoders=encoders, **OPTIONS) for _ in range(2))
    assert_same_fit(first, second, 1e-6)
    assert all(map(torch.equal, states, [torch.get_rng_state(), torch.cuda.get_rng_state()], strict=True))
    assert [next(encoder.parameters()).device.type for encoder in encoders] == ["cpu", "cuda"]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_callers_gpu_settings_change_nothing(device):
    views = linked(200)
    expected = ob.tl.deep_cca(views, device=device, **OPTIONS)
    with torch.device("cuda"), torch.autocast("cuda"), torch.no_grad():
        assert_same_fit(ob.tl.deep_cca(views, device=device, **OPTIONS), expected, 1e-6)


def test_sparse_views_give_the_same_fit():
    views = [np.maximum(view, 0) for view in linked(200)]
    expected = ob.tl.deep_cca(views, device="cuda", **OPTIONS)
    assert_same_fit(ob.tl.deep_cca(list(map(sparse.csr_array, views)), device="cuda", **OPTIONS), expected, 1e-3)


def test_a_stored_fit_scores_without_a_gpu_and_says_so_when_it_must_refit(monkeypatch):
    mdata = mudata_of(linked(200, (8, 8)))
    encoders = {"x": network().cuda()}
    fit = ob.tl.deep_cca(mdata, device="cuda", encoders=encoders, **OPTIONS)
    assert ob.tl.cca_test(mdata, fit, n_splits=4)["pvalue"].iloc[0] < 0.01

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    stored = ob.get.result(mdata, encoders=encoders)
    assert_close(stored.transform(mdata)["x"], fit.scores["x"], 1e-5)
    with pytest.raises(ValueError, match="finds no CUDA device"):
        ob.tl.cca_test(mdata, stored, n_splits=4)


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(ValueError, match="cuda:99"):
        ob.tl.deep_cca(linked(), device="cuda:99", **OPTIONS)


def test_wide_sparse_rows_reach_the_gpu_as_they_are_stored():
    x, y = linked(300, (600, 5), strength=2)
    views = [sparse.csr_array(np.where(x > np.quantile(x, 0.95, axis=0), x, 0)), y]
    options = {**OPTIONS, "epochs": 8, "learning_rate": 1e-3}
    assert_same_fit(ob.tl.deep_cca(views, device="cuda", **options), ob.tl.deep_cca(views, **options), 1e-3)
