"""The engine at the settings of R's `sva` and `CCA` packages."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import tl
from .._containers.assay import Labelled
from .._containers.design import Design
from .._containers.expressions import read_matrix, screen_matrix
from .._containers.features import Features
from .._containers.screening import screen
from .._linalg.types import Array
from .._messages import check_count
from .._sva import frozen_batch
from .._sva.expression import design_basis
from ..tl._arguments import bound
from ..tl._num_sv import count_factors, r_level
from ..tl._prepare_sva import prepare


def num_sv(data: Labelled, design: Design, method: str, n_top_features: int | None, n_perms: int, rng: int) -> int:
    n_perms = check_count("n_perms", n_perms)
    options: dict[str, Any] = {"method": method, "n_top_features": n_top_features, "n_perms": n_perms, "rng": rng}
    return tl.num_sv(data, design, alpha=r_level(n_perms), **options).n_sv


def sva(
    data: Labelled, design: Design, null_design: Design, count_method: str, options: dict[str, Any]
) -> dict[str, Any]:
    counts = "pseudocount" in options
    tool: Any = tl.svaseq if counts else tl.sva
    options = {**options, **({"normalize": False} if counts else {})}
    kept: Any = slice(None)
    if options["n_sv"] is None or options["n_top_features"] is not None:
        prepared = prepare(bound(tool, data, design, null_design, **options))
        kept = slice(None) if options["n_top_features"] is None else prepared.chosen
        if options["n_sv"] is None:
            options["n_sv"] = count_factors(prepared, count_method, 20, r_level(20), int(options["rng"]))
    fit = tool(data, design, null_design, **options)
    probabilities = {name: getattr(fit, name) for name in ("pprob_gam", "pprob_b")}
    return {
        "sv": fit.sv.to_numpy(),
        **{name: None if values is None else values.to_numpy()[kept] for name, values in probabilities.items()},
        "confounding": fit.confounding.to_dict(),
    }


def f_pvalue(data: Labelled, design: Design, null_design: Design) -> Array:
    return tl.f_test(data, design, null_design)["pvalue"].to_numpy()


def fsva(
    data: Labelled, design: Design, sv: Array, pprob_gam: Array, pprob_b: Array, new: Labelled | None, exact: bool
) -> dict[str, Any]:
    study, weights = read_matrix(data, None, None), pprob_gam * (1 - pprob_b)
    screened = screen_matrix(study, counts=False)
    training, _ = screened.expression("auto")
    if not len(design.matrix) == len(sv) == training.shape[0] or len(weights) != training.shape[1]:
        raise ValueError(
            "`data`, `design` and `sv` must cover the same samples and features, without a `n_top_features`."
        )
    model = design_basis(design.matrix)
    loadings = training.project(model, sv).coefficients(np.hstack([model, sv]))[:, model.shape[1] :]
    adjusted = {"db": (screened.view.dense() - sv @ loadings.T).T, "new": None, "newsv": None}
    if new is not None:
        assay = Features.of(study.assays[0]).read(new)
        screen(assay)
        values = assay.view.dense()
        estimate = frozen_batch.exact if exact else frozen_batch.fast
        new_sv = estimate(training, weights, sv, np.where(np.isnan(values), training.mean, values))
        adjusted |= {"new": (values - new_sv @ loadings.T).T, "newsv": new_sv}
    return adjusted


def rcc(x: Labelled, y: Labelled, penalties: list[float]) -> dict[str, Any]:
    """R gives as many components as the narrower view has features; those beyond the rank are zero here."""
    # In units that bring a huge penalty down to 1, the shrinkage does not round to 1.
    units = [np.sqrt(penalty) if penalty > 1e4 else 1.0 for penalty in penalties]
    x, y = (view._replace(matrix=view.matrix / unit) for view, unit in zip((x, y), units, strict=True))
    shrinkage = [penalty / (unit**2 + penalty) for penalty, unit in zip(penalties, units, strict=True)]
    try:
        fit = tl.cca({"X": x, "Y": y}, shrinkage=shrinkage, n_comps="all", scale=False, missing="pairwise", cv=None)
    except ValueError as error:
        raise ValueError(
            str(error).replace('Set `shrinkage` to "auto" or above 0', "Use rcc() with larger penalties")
        ) from error
    parts = {"cor": fit.singular_values[None]}
    for view, model, unit in zip("XY", fit._fit.models, units, strict=True):
        parts[f"{view.lower()}coef"] = fit.coefficients[view].to_numpy() / unit
        parts[f"{view.lower()}scores"] = fit.scores[view].to_numpy() / np.abs(model.stretch)
        parts |= {f"corr.{view}.{other.lower()}scores": fit.cross_loadings(view, other).to_numpy() for other in "XY"}
    extra = min(x.matrix.shape[1], y.matrix.shape[1]) - fit.n_comps
    return {name: np.pad(values, ((0, 0), (0, extra))) for name, values in parts.items()}
