"""From a method's solution to a model: variates of unit variance and fixed sign, and each feature's loadings."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from omicsbridge._cca.data.correlations import mean_correlation, pair_sums
from omicsbridge._cca.data.covariances import spans
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._cca.methods.base import Solution
from omicsbridge._cca.model import CCAModel, ViewModel
from omicsbridge._cca.outcome_model import OutcomeModel
from omicsbridge._linalg.decompose import leading_signs, reciprocal
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.moments import pairwise_moments
from omicsbridge._linalg.types import Array


class _Moments(NamedTuple):
    """Of all views' variates, side by side."""

    stretch: Array  # one over each one's standard deviation
    correlation: Array
    structures: list[Array]  # for each view, its features' correlations with them


def describe(training: TrainingSet, solution: Solution) -> tuple[CCAModel, list[Array]]:
    """The model, and each view's scores for the training samples."""
    k = len(solution.values)
    variates = _raw_variates(training, solution)
    stacked = np.hstack(variates)
    if training.aligned.gaps == "filled":
        moments = _complete_moments(training, solution, stacked)
    else:
        moments = _moments_past_gaps(training, stacked)

    # A component's sign is arbitrary, so the first view's largest loading is made positive.
    first_loadings = moments.structures[0][:, :k]
    component_signs = np.ones(k) if solution.fixed_signs else leading_signs(first_loadings)
    signs = np.tile(component_signs, len(variates))
    stretch = moments.stretch * signs

    models = []
    for view, own in enumerate(spans([k] * len(variates))):
        models.append(
            ViewModel(
                adjustment=training.adjustments[view],
                encoder=solution.encoders[view],
                stretch=stretch[own],
                structure=moments.structures[view] * signs,
                position=view,
            )
        )
        variates[view] *= stretch[own]
    correlation = moments.correlation * signs * signs[:, None]
    outcome = None
    if solution.outcome is not None:
        link = replace(solution.outcome, weights=solution.outcome.weights * component_signs)
        correlations = mean_correlation(pair_sums(variates, link.variates(training.aligned))) if k else np.zeros(0)
        outcome = OutcomeModel(link, correlations)
    return CCAModel(models, correlation, solution.values, training.aligned.n, outcome=outcome), variates


def _raw_variates(training: TrainingSet, solution: Solution) -> list[Array]:
    n = training.aligned.n
    if solution.factor_products is not None and training.covariances.factors_are_samples:
        # A factor is the adjusted samples over root n - 1, so this saves a pass over the data.
        return [product * np.sqrt(n - 1) for product in solution.factor_products]
    if not len(solution.values):
        return [np.zeros((n, 0)) for _ in solution.encoders]
    held = training.covariances.samples_by_column
    if held is not None and solution.method.needs_only_covariances:
        pairs = zip(held, solution.coefficients, strict=True)
        return [factor.dot(coefficients) * np.sqrt(n - 1) for factor, coefficients in pairs]
    return solution.variates(training.matrices)


def _complete_moments(training: TrainingSet, solution: Solution, variates: Array) -> _Moments:
    covariance = variates.T @ variates / (len(variates) - 1)
    stretch = reciprocal(np.sqrt(np.diag(covariance)))
    correlation = np.clip(covariance * stretch * stretch[:, None], -1, 1)
    structures = []
    for products, sd in zip(_feature_covariances(training, solution, variates), training.covariances.sd, strict=True):
        structures.append(products * reciprocal(sd)[:, None] * stretch)
    return _Moments(stretch, correlation, structures)


def _moments_past_gaps(training: TrainingSet, variates: Array) -> _Moments:
    """Each correlation is over the samples that have both of its variables."""
    stretch = reciprocal(np.nanstd(variates, axis=0, ddof=1))
    as_matrix = [LazyMatrix.of(variates)]
    _, correlation = pairwise_moments(as_matrix, as_matrix)
    structures = []
    for matrix in training.matrices:
        _, structure = pairwise_moments([training.aligned.observed(matrix)], as_matrix)
        structures.append(structure)
    return _Moments(stretch, correlation, structures)


def _feature_covariances(training: TrainingSet, solution: Solution, variates: Array) -> list[Array]:
    """For each view, each adjusted feature's covariance with every variate."""
    covariances = training.covariances
    if covariances.joint is not None:
        products = covariances.joint @ block_diag(*solution.coefficients)
        return [products[part] for part in covariances.spans]
    if not variates.size:
        return [np.zeros((width, 0)) for width in training.aligned.widths]
    df = len(variates) - 1
    if covariances.samples_by_column is not None:
        return [factor.tdot(variates / np.sqrt(df)) for factor in covariances.samples_by_column]
    return [matrix.tdot(variates / df) for matrix in training.matrices]
