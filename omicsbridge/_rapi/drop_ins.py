"""The engine at the settings of R's `sva` and `CCA` packages."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import tl
from .._containers.assay import Labelled
from .._containers.design import Design, build_design
from .._containers.expressions import read_matrix, screen_matrix
from .._containers.features import Features
from .._containers.scale import expect_logs
from .._containers.screening import screen
from .._linalg.types import Array
from .._messages import check_count, warn
from .._sva import frozen_batch
from .._sva.expression import design_basis
from .._sva.ftest import upper_tail
from .._sva.observed import fit_features
from ..tl._arguments import bound
from ..tl._num_sv import count_factors, r_level
from ..tl._prepare_sva import prepare


def num_sv(data: Labelled, design: Design, method: str, n_top_features: int | None, n_perms: int, rng: int) -> int:
    n_perms = check_count("n_perms", n_perms)
    options: dict[str, Any] = {"method": method, "n_top_features": n_top_features, "n_perms": n_perms, "rng": rng}
    return tl.num_sv(data, design, alpha=r_level(n_perms), check_scale="warn", **options).n_sv


def sva(
    data: Labelled, design: Design, null_design: Design, count_method: str, options: dict[str, Any]
) -> dict[str, Any]:
    counts = "pseudocount" in options
    tool: Any = tl.svaseq if counts else tl.sva
    options = {**options, "check_scale": "warn", **({"normalize": False} if counts else {})}
    kept: Any = slice(None)
    if options["n_sv"] is None or options["n_top_features"] is not None:
        prepared = prepare(bound(tool, data, design, null_design, **{**options, "check_scale": False}))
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
    """It answers wherever R's does: for exact fits, for models that are not nested, and past any gaps."""
    study = read_matrix(data, None, None)
    screened = screen_matrix(study, counts=False)
    expect_logs(screened.view, screened.raw, "warn")
    expression, varies = screened.expression("mean")
    full = build_design(study, "design", design, screened.rows)
    null = build_design(study, "null_design", null_design, screened.rows)
    if null.outside(design_basis(full.matrix)).any():
        warn("`null_design` is not nested in `design`, so these p-values have no meaning.")
        fits, smaller = fit_features(expression, full.matrix), fit_features(expression, null.matrix)
        fits = replace(fits, explained=np.maximum(smaller.residual - fits.residual, 0), df1=smaller.df2 - fits.df2)
    else:
        fits = fit_features(expression, full.matrix, design_basis(null.matrix))
    return upper_tail(np.where(varies, fits.statistic, np.nan), fits.df1, fits.df2)


def fsva(
    data: Labelled, design: Design, sv: Array, pprob_gam: Array, pprob_b: Array, new: Labelled | None, exact: bool
) -> dict[str, Any]:
    study, weights = read_matrix(data, None, None), pprob_gam * (1 - pprob_b)
    screened = screen_matrix(study, counts=False)
    expect_logs(screened.view, screened.raw, "warn")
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
