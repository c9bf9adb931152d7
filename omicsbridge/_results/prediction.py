"""Predict one view of new samples from the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

from .._cca.fitting import Fit
from .._cca.latent_model import LatentEncoder, impute
from .._containers.assay import Assay
from .._containers.screening import screen
from .._containers.study import Study
from .._linalg.decompose import reciprocal
from .._linalg.memory import require_memory
from .._linalg.padded_source import padded
from .._linalg.types import Array
from .._linalg.view import View
from .._messages import some


def predict_view(
    fit: Fit, views: list[str], target: int, study: Study, covariates: Array, score: Callable[[Assay, Array], Array]
) -> Array:
    """Samples x the target's used features, in their own units."""
    model = fit.models[target]
    require_memory(
        24.0 * len(study.samples) * len(model.structure), "The prediction", "Predict fewer samples at a time."
    )
    if isinstance(model.encoder, LatentEncoder):
        centred = _imputed(fit, views, target, study, covariates) * reciprocal(model.adjustment.gain)
    else:
        if set(study.names) == {views[target]}:
            others = [view for view in views if view != views[target]]
            raise ValueError(f"To predict {views[target]!r}, the new data need one of the views {some(others)}.")
        variates = np.full((len(study.samples), len(fit.score_correlation)), np.nan)
        for assay, positions in zip(study.assays, study.positions, strict=True):
            if assay.name != views[target]:
                variates[positions, fit.spans[views.index(assay.name)]] = score(assay, covariates[positions])
        centred = _regressed(variates, fit.score_correlation, model.structure) * model.adjustment.sd
    return centred + model.adjustment.center + covariates @ model.adjustment.slopes


def _imputed(fit: Fit, views: list[str], target: int, study: Study, covariates: Array) -> Array:
    adjusted = []
    for name, model in zip(views, fit.models, strict=True):
        view = View.of(np.broadcast_to(np.nan, (len(study.samples), len(model.structure))))
        if name in study.names:
            screen(assay := study.assays[study.names.index(name)])
            view = padded(assay.view, study.rows_of(study.names.index(name)))
        adjusted.append(model.adjustment.apply(view, covariates))
    return impute(cast("list[LatentEncoder]", [model.encoder for model in fit.models]), adjusted, target)


def _regressed(variates: Array, correlation: Array, structure: Array) -> Array:
    """Standardised features from whichever variates each sample has."""
    predicted = np.full((len(variates), len(structure)), np.nan)
    has = ~np.isnan(variates)
    left = has.any(axis=1)
    while left.any():
        known = has[left.argmax()]
        rows = (has == known).all(axis=1)
        slopes = np.linalg.lstsq(correlation[np.ix_(known, known)], structure[:, known].T, rcond=1e-10)[0]
        predicted[rows], left = variates[rows][:, known] @ slopes, left & ~rows
    return predicted
