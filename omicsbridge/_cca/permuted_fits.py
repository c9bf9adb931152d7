"""Score penalties by how far their correlation stands above that of permuted samples (Witten and Tibshirani 2009)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from .._linalg.types import Array
from .._linalg.view import Operator, View
from .._messages import progress
from .ascent import ascend
from .closed_form import Objective, combine_whitened
from .heldout import mean_correlation, pair_sums
from .method import Method
from .sparse import Sparse
from .training import Training, train_on

_SWEEPS = 3  # as in PMA; each penalty also starts from the last one's answer


def permutation_scores(candidates: Sequence[Method], training: Training, n_perms: int, seed: int) -> Array:
    """Z scores of Fisher's transform of the first correlation."""
    cohort, rng = training.cohort, np.random.default_rng(seed)
    # Column 0 of each view's orders is the real data, and the first view is never moved.
    orders = [np.tile(np.arange(cohort.n)[:, None], n_perms + 1) for _ in cohort.views]
    for order in orders[1:]:
        order[:, 1:] = rng.permuted(order[:, 1:], axis=0)
    side_by_side = (
        isinstance(candidates[0], Sparse) and training.problem.covariance is None and training.problem.is_direct
    )
    correlations = (_side_by_side if side_by_side else _one_by_one)(candidates, training, orders)
    z = np.arctanh(np.clip(correlations, -1 + 1e-12, 1 - 1e-12))
    # The added constant, PMA's, keeps a penalty whose null hardly varies from winning on that alone.
    return (z[:, 0] - z[:, 1:].mean(axis=1)) / (z[:, 1:].std(axis=1, ddof=1) + 0.05)


def _one_by_one(candidates: Sequence[Method], training: Training, orders: list[Array]) -> Array:
    cohort = training.cohort
    adjusted = [View.of(view.dense()) for view in training.views] if cohort.covariates.shape[1] else cohort.views
    columns = []
    for column in progress(range(orders[0].shape[1]), "Permuting"):
        views = [view.along(0, order[:, column]) for view, order in zip(adjusted, orders, strict=True)]
        shuffled = train_on(
            replace(cohort, views=views, covariates=cohort.covariates[:, :0], known_scans=None), candidates[0].linear
        )
        columns.append(
            [
                mean_correlation(pair_sums([e.encode(v) for e, v in zip(s.encoders, shuffled.views, strict=True)]))[0]
                if len(s.values)
                else 0.0
                for s in type(candidates[0]).path(candidates, shuffled, 1)
            ]
        )
    return np.array(columns).T


@dataclass
class _Permuted:
    """A view whose samples are in another order for each column of a product."""

    factor: Operator
    orders: Array

    def dot(self, right: Array) -> Array:
        return np.take_along_axis(self.factor.dot(right), self.orders, axis=0)

    def tdot(self, right: Array) -> Array:
        restored = np.empty_like(right)
        np.put_along_axis(restored, self.orders, right, axis=0)
        return self.factor.tdot(restored)


def _side_by_side(candidates: Sequence[Method], training: Training, orders: list[Array]) -> Array:
    """All permutations of one penalty advance in one matrix product."""
    problem, methods = training.problem, cast("Sequence[Sparse]", candidates)
    spectra = [problem.spectrum(index, 1.0) for index in range(len(orders))]
    goal = Objective(methods[0].connections, tol=1e-3)
    starts = [
        combine_whitened(
            [s.scores[order[:, column]] for s, order in zip(spectra, orders, strict=True)], 1, goal
        ).weights
        for column in range(orders[0].shape[1])
    ]
    weights = [s.coefficients(np.hstack(parts)) for s, parts in zip(spectra, zip(*starts, strict=True), strict=True)]
    factors = [_Permuted(factor, order) for factor, order in zip(problem.reused_factors, orders, strict=True)]
    correlations = []
    for method in progress(methods, "Permuting"):
        run = ascend(factors, method.penalties(problem), weights, method.connections, None, _SWEEPS, 0.0)
        weights = run.weights
        correlations.append(mean_correlation(pair_sums(run.scores)))
    return np.array(correlations)
