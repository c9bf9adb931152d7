"""The speed workloads. The first contender of each is ours, at the peers' settings."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import omicsbridge as ob
from omicsbridge.r._session import call_r, package_version

from .measure import Timed
from .real_data import available, read_table


def column_agreement(ours: Any, theirs: Any) -> str:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return f"DIFFERENT shapes {ours.shape} and {theirs.shape}"
    worst = min(abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(ours.T, theirs.T, strict=True))
    return f"{'' if worst > 0.99 else 'DIFFERENT: '}1 - r = {max(1 - worst, 0):.0e}"


def span_agreement(ours: Any, theirs: Any) -> str:
    basis = np.linalg.qr(np.asarray(ours))[0]
    return column_agreement(basis @ (basis.T @ theirs), theirs)


@dataclass
class Workload:
    make: Callable[[], Any]
    contenders: dict[str, Callable[[Any], Any]]
    compare: Callable[[Any, Any], str] = column_agreement


def linked_views(n: int, widths: tuple[int, ...], k: int, share: float = 1.0, strength: float = 1.0) -> list[Any]:
    """Views that share k factors of falling strength, each loading on `share` of the features."""
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n, k)) * np.linspace(1, 0.5, k) * strength
    views = []
    for width in widths:
        view = rng.standard_normal((n, width))
        view += factors @ (rng.standard_normal((k, width)) * (rng.random((k, width)) < share))
        view /= view.std(axis=0, ddof=1)
        views.append(view)
    return views


def cells(n: int = 100_000, seed: int = 0) -> list[Any]:
    """Sparse counts at 7% density, and a dense view that follows them."""
    rng = np.random.default_rng(seed)
    counts = sparse.random_array((n, 2000), density=0.07, format="csr", dtype=np.float32, rng=rng)
    counts.data = np.ceil(counts.data * 5)
    mixing = np.random.default_rng(0).standard_normal((2000, 20)) @ np.random.default_rng(1).standard_normal((20, 200))
    return [counts, rng.standard_normal((n, 200), dtype=np.float32) + counts @ (mixing / 300).astype(np.float32)]


def hidden_batches() -> tuple[Any, Any]:
    adata = ob.datasets.simulate_batches(200, 100_000, n_factors=5)
    return adata.X, np.column_stack([np.ones(200), adata.obs["group"] == "treated"])


def bladderbatch() -> tuple[Any, Any]:
    _require("bladderbatch")
    code = """function() {
      utils::data("bladderdata", package = "bladderbatch", envir = environment())
      list(x = t(Biobase::exprs(bladderEset)), mod = stats::model.matrix(~cancer, Biobase::pData(bladderEset)))
    }"""
    values = call_r(code).values
    return np.ascontiguousarray(values["x"]), values["mod"]


def _require(package: str) -> None:
    if package_version(package) is None:
        raise ImportError(f"R's {package} is not installed")


def in_r(package: str, expression: str, **arguments: Any) -> Timed:
    _require(package)
    code = f"""function({", ".join(arguments)}) {{
      set.seed(1)
      seconds <- system.time(answer <- {expression})[["elapsed"]]
      list(answer = answer, seconds = seconds)
    }}"""
    values = call_r(code, **arguments).values
    return Timed(values["answer"], float(values["seconds"][0]))


def zoo(module: str, name: str, views: list[Any], **settings: Any) -> Any:
    """cca-zoo's weights for the first view."""
    model = getattr(__import__(f"cca_zoo.{module}", fromlist=[name]), name)(**settings)
    return model.fit([view.toarray() if sparse.issparse(view) else view for view in views]).weights_[0]


def weights(tool: Callable[..., Any], views: list[Any], **settings: Any) -> Any:
    return tool(views, cv=None, **settings).weights["0"].to_numpy()


def default_call(tool: Callable[..., Any], **settings: Any) -> Callable[[Any], None]:
    def call(views: Any) -> None:
        tool(views, **settings)

    return call


def one_product(views: list[Any]) -> Timed:
    joined = np.hstack(views)
    started = time.perf_counter()
    joined.T @ joined
    return Timed(None, time.perf_counter() - started)


def count_and_irw(data: tuple[Any, Any]) -> Any:
    count = ob.tl.num_sv(*data, n_perms=20, alpha=3 / 21)
    return ob.tl.sva(*data, n_sv=count, method="irw").sv.to_numpy()


def r_sva(data: tuple[Any, Any], more: str = "") -> Timed:
    return in_r("sva", f"sva::sva(dat, mod, mod[, 1]{more})$sv", dat=data[0].T, mod=data[1])


WORKLOADS = {
    "cca-tall": Workload(
        lambda: linked_views(50_000, (500, 200), 20, strength=0.1),
        {
            "omicsbridge": lambda v: weights(ob.tl.cca, v, n_comps=20),
            "omicsbridge, with folds": default_call(ob.tl.cca, n_comps=20),
            "one Z.T @ Z": one_product,
            "cca-zoo": lambda v: zoo("linear", "CCA", v, n_components=20),
            "stats::cancor": lambda v: in_r("stats", "stats::cancor(x, y)$xcoef[, 1:20]", x=v[0], y=v[1]),
        },
    ),
    "cca-wide": Workload(
        lambda: linked_views(200, (20_000, 5_000), 5, share=0.1),
        {
            "omicsbridge": lambda v: weights(ob.tl.cca, v, n_comps=5, shrinkage=0.5),
            "omicsbridge, with folds": default_call(ob.tl.cca, n_comps=5),
            "cca-zoo": lambda v: zoo("linear", "RidgeCCA", v, n_components=5, shrinkage=0.5),
        },
    ),
    "cca-cells": Workload(
        cells,
        {
            "omicsbridge": lambda v: weights(ob.tl.cca, v, n_comps=20),
            "omicsbridge, with folds": default_call(ob.tl.cca, n_comps=20),
            "cca-zoo, densified": lambda v: zoo("linear", "CCA", v, n_components=20),
        },
    ),
    "sva-small": Workload(bladderbatch, {"omicsbridge": count_and_irw, "sva": r_sva}),
    "sva-large": Workload(hidden_batches, {"omicsbridge": count_and_irw, "sva": r_sva}),
    "sva-fit": Workload(
        hidden_batches,
        {
            "omicsbridge": lambda d: ob.tl.sva(*d, n_sv=5).sv.to_numpy(),
            "SmartSVA": lambda d: in_r("SmartSVA", "SmartSVA:::smartsva(dat, mod, n.sv = 5)$sv", dat=d[0].T, mod=d[1]),
            "sva": lambda d: r_sva(d, ", n.sv = 5"),
        },
        span_agreement,
    ),
}


def snps_and_voxels() -> list[Any]:
    return linked_views(208, (36_900, 2_741), 3, share=0.03)


def three_views() -> list[Any]:
    return linked_views(300, (10_000, 5_000, 500), 3, share=0.05)


def pma(views: list[Any], k: int) -> Timed:
    call = f'PMA::CCA(x, z, "standard", "standard", 0.3, 0.3, K = {k}, trace = FALSE)$u'
    return in_r("PMA", call, x=views[0], z=views[1])


def group_sparse(views: list[Any]) -> Any:
    groups = [np.arange(view.shape[1]) * count // view.shape[1] for view, count in zip(views, (2000, 116), strict=True)]
    return weights(ob.tl.group_sparse_cca, views, groups=groups, group_penalty=0.35, feature_penalty=0.15, n_comps=1)


WORKLOADS |= {
    "sparse": Workload(
        snps_and_voxels,
        {
            "omicsbridge": lambda v: weights(ob.tl.sparse_cca, v, n_comps=3, max_iter=15),
            "omicsbridge, with folds": default_call(ob.tl.sparse_cca, n_comps=3),
            "cca-zoo": lambda v: zoo("sparse", "PMDCCA", v, n_components=3, l1_bound=0.3, max_iter=15, random_state=0),
            "PMA": lambda v: pma(v, 3),
        },
    ),
    "sparse-multi": Workload(
        three_views,
        {
            "omicsbridge": lambda v: weights(ob.tl.sparse_cca, v, n_comps=3, max_iter=25),
            "omicsbridge, with folds": default_call(ob.tl.sparse_cca, n_comps=3),
            "cca-zoo": lambda v: zoo("sparse", "PMDCCA", v, n_components=3, l1_bound=0.3, max_iter=25, random_state=0),
            "PMA": lambda v: in_r("PMA", "PMA::MultiCCA(v, 0.3 * sqrt(sapply(v, ncol)), ncomponents = 3)$ws[[1]]", v=v),
        },
    ),
    "group": Workload(
        three_views,
        {
            "omicsbridge": lambda v: weights(ob.tl.group_cca, v, n_comps=3, shrinkage=0.5),
            "omicsbridge, maxvar": lambda v: weights(ob.tl.group_cca, v, n_comps=3, shrinkage=0.5, objective="maxvar"),
            "omicsbridge, with folds": default_call(ob.tl.group_cca, n_comps=3),
            "cca-zoo MCCA": lambda v: zoo("linear", "MCCA", v, n_components=3, shrinkage=0.5),
        },
    ),
    "group-sparse": Workload(
        snps_and_voxels,
        {"omicsbridge": group_sparse, "PMA, plain L1": lambda v: pma(v, 1)},
        lambda ours, theirs: "another objective",
    ),
}


def nutrimouse() -> list[Any]:
    if not available("nutrimouse"):
        raise ImportError("needs the nutrimouse data")
    return [read_table("nutrimouse", view).to_numpy() for view in ("gene", "lipid")]


def tune_sparse(views: list[Any]) -> Any:
    grid = {"sparsity": np.linspace(0.1, 0.7, 10)}
    fit = ob.tl.tune_cca(views, method="sparse_cca", grid=grid, criterion="permutation", heldout_cv=None, n_comps=1)
    return fit.params["sparsity"][0]


def tune_ridge(views: list[Any]) -> Any:
    penalties = np.linspace(0.001, 1, 5)
    grid = {"shrinkage": dict.fromkeys("01", penalties / (1 + penalties))}
    shrinkage = ob.tl.tune_cca(views, grid=grid, cv="loo", scale=False, heldout_cv=None, n_comps=1).params["shrinkage"]
    return [t / (1 - t) for t in shrinkage]


def choices(ours: Any, theirs: Any) -> str:
    return f"chose {np.round(np.ravel(theirs), 3).tolist()}; ours {np.round(np.ravel(ours), 3).tolist()}"


def permutation_test(views: list[Any], k: int) -> Any:
    return ob.tl.cca_test(views, ob.tl.cca(views, n_comps=k, cv=None), n_perms=1000)["pvalue"].to_numpy()[:1]


def zoo_permutation_test(views: list[Any]) -> Any:
    from cca_zoo.linear import CCA
    from cca_zoo.model_selection import permutation_test_significance

    return permutation_test_significance(CCA(1), views, n_permutations=1000, random_state=0).p_values


def nonlinear(n: int, width: int) -> list[Any]:
    views = [adata.X for adata in ob.datasets.simulate_nonlinear(n, (width, width)).mod.values()]
    return [(view - view.mean(axis=0)) / view.std(axis=0, ddof=1) for view in views]


def zoo_kernel(views: list[Any]) -> Any:
    from cca_zoo.nonparametric import KCCA

    return KCCA(3, kernel="rbf", gamma=1 / 60, shrinkage=0.001).fit(views).transform(views)[0]


def kernel_scores(views: list[Any], **settings: Any) -> Any:
    return ob.tl.kernel_cca(views, n_comps=3, cv=None, **settings).scores["0"].to_numpy()


N_DEEP_TRAINING = 5000


def deep(views: list[Any]) -> float:
    fit = ob.tl.deep_cca([view[:N_DEEP_TRAINING] for view in views], n_comps=1, cv=None)
    u, v = fit.transform([view[N_DEEP_TRAINING:] for view in views]).values()
    return u["CC1"].corr(v["CC1"])


def zoo_deep(views: list[Any]) -> Timed:
    from .zoo_deep import time_to_match

    return time_to_match(views, N_DEEP_TRAINING, deep(views) - 0.005)


WORKLOADS |= {
    "tune-sparse": Workload(
        snps_and_voxels,
        {
            "omicsbridge": tune_sparse,
            "CCA.permute": lambda v: in_r(
                "PMA", 'PMA::CCA.permute(x, z, "standard", "standard", trace = FALSE)$bestpenaltyx', x=v[0], z=v[1]
            ),
        },
        choices,
    ),
    "tune-ridge": Workload(
        nutrimouse,
        {
            "omicsbridge": tune_ridge,
            "estim.regul": lambda v: in_r("CCA", "unlist(CCA::estim.regul(x, y, plt = FALSE)[1:2])", x=v[0], y=v[1]),
        },
        choices,
    ),
    "permutation": Workload(
        lambda: linked_views(1000, (50, 30), 5, strength=0.1),
        {
            "omicsbridge": lambda v: permutation_test(v, 1),
            "omicsbridge, five stepwise": lambda v: permutation_test(v, 5),
            "cca-zoo": zoo_permutation_test,
        },
        lambda ours, theirs: f"p = {theirs[0]:.3f}; ours {ours[0]:.3f}",
    ),
    "kernel": Workload(
        lambda: nonlinear(3000, 30),
        {"omicsbridge": lambda v: kernel_scores(v, gamma=1 / 60, shrinkage=0.001), "cca-zoo": zoo_kernel},
    ),
    "kernel-large": Workload(lambda: nonlinear(200_000, 30), {"omicsbridge": kernel_scores}),
    "deep": Workload(
        lambda: nonlinear(2 * N_DEEP_TRAINING, 20),
        {"omicsbridge": deep, "cca-zoo": zoo_deep},
        lambda ours, theirs: f"held-out {float(theirs):.3f}; ours {ours:.3f}",
    ),
}


def counts() -> tuple[Any, Any]:
    adata = ob.datasets.simulate_batches(200, 100_000, n_factors=5, counts=True)
    return adata.X + (np.arange(200) % 2)[:, None], np.column_stack([np.ones(200), adata.obs["group"] == "treated"])


def fitted_batches() -> tuple[Any, Any, Any]:
    data = hidden_batches()
    return *data, ob.tl.sva(*data, n_sv=5, method="irw")


CONTROLS = np.arange(100_000) % 10 == 0
WITH_SV = "cbind(mod, sv), cbind(1, sv)"

WORKLOADS |= {
    "svaseq": Workload(
        counts,
        {
            "omicsbridge": lambda d: ob.tl.svaseq(*d, n_sv=5, method="irw", normalize=False).sv,
            "sva": lambda d: in_r("sva", "sva::svaseq(dat, mod, mod[, 1], n.sv = 5)$sv", dat=d[0].T, mod=d[1]),
        },
    ),
    "two-step": Workload(
        hidden_batches,
        {
            "omicsbridge": lambda d: ob.tl.sva(*d, n_sv=5, method="two_step").sv,
            "sva": lambda d: r_sva(d, ', n.sv = 5, method = "two-step"'),
        },
    ),
    "supervised": Workload(
        hidden_batches,
        {
            "omicsbridge": lambda d: ob.tl.sva(*d, n_sv=5, controls=CONTROLS).sv,
            "sva": lambda d: r_sva(d, ", n.sv = 5, controls = as.numeric(seq_len(nrow(dat)) %% 10 == 1)"),
        },
    ),
    "f-test": Workload(
        fitted_batches,
        {
            "omicsbridge": lambda d: ob.tl.f_test(d[0], d[1], sv=d[2])[["pvalue"]],
            "sva": lambda d: in_r("sva", f"cbind(sva::f.pvalue(dat, {WITH_SV}))", dat=d[0].T, mod=d[1], sv=d[2].sv),
        },
    ),
    "remove-sv": Workload(
        fitted_batches,
        {
            "omicsbridge": lambda d: ob.pp.remove_sv(d[0], d[2])[:, :9].copy(),
            "limma": lambda d: in_r(
                "limma",
                "t(limma::removeBatchEffect(dat, covariates = sv, design = mod)[1:9, ])",
                dat=d[0].T,
                mod=d[1],
                sv=d[2].sv,
            ),
        },
    ),
    "frozen": Workload(
        fitted_batches,
        {
            "omicsbridge": lambda d: d[2].correct(d[0][:50]).iloc[:, :9],
            "sva": lambda d: in_r(
                "sva",
                "t(sva::fsva(dat, mod, list(sv = sv, n.sv = 5, pprob.gam = g, pprob.b = b), dat[, 1:50])$new[1:9, ])",
                dat=d[0].T,
                mod=d[1],
                sv=d[2].sv,
                g=d[2].pprob_gam,
                b=d[2].pprob_b,
            ),
        },
        lambda ours, theirs: "R's fast form rescales by the batch",
    ),
}
