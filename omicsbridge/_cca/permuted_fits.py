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
from .cohort import Cohort
from .heldout import mean_correlation, pair_sums
from .method import Method
from .sparse import Sparse
from .training import Training, train_on

_SWEEPS = 3  # as in PMA; each penalty also starts from the last one's answer


@dataclass
class _Shuffle:
    """Samples x copies of one view. Copy 0 is the real data."""

    orders: Array
    signs: Array

    @classmethod
    def draw(cls, cohort: Cohort, n_perms: int, rng: np.random.Generator | None) -> _Shuffle:
        """Related samples cannot be permuted, so each unit's sign is flipped. Without `rng`, nothing moves."""
        orders = np.tile(np.arange(cohort.n)[:, None], n_perms + 1)
        signs, units = np.ones(orders.shape), cohort.unit_codes
        if rng is not None and cohort.units is None:
            orders[:, 1:] = rng.permuted(orders[:, 1:], axis=0)
        elif rng is not None:
            signs[:, 1:] = rng.choice([-1.0, 1.0], (units.max() + 1, n_perms))[units]
        return cls(orders, signs)

    def copy(self, values: Array, number: int) -> Array:
        return values[self.orders[:, number]] * self.signs[:, [number]]


def permutation_scores(candidates: Sequence[Method], training: Training, n_perms: int, seed: int) -> Array:
    """Z scores of Fisher's transform of the first correlation."""
    cohort, rng = training.cohort, np.random.default_rng(seed)
    shuffles = [_Shuffle.draw(cohort, n_perms, rng if index else None) for index in range(len(cohort.views))]
    side_by_side = (
        isinstance(candidates[0], Sparse) and training.problem.covariance is None and training.problem.is_direct
    )
    correlations = (_side_by_side if side_by_side else _one_by_one)(candidates, training, shuffles)
    z = np.arctanh(np.clip(correlations, -1 + 1e-12, 1 - 1e-12))
    # The added constant, PMA's, keeps a penalty whose null hardly varies from winning on that alone.
    return (z[:, 0] - z[:, 1:].mean(axis=1)) / (z[:, 1:].std(axis=1, ddof=1) + 0.05)


def _one_by_one(candidates: Sequence[Method], training: Training, shuffles: list[_Shuffle]) -> Array:
    cohort = training.cohort
    formed = None
    if cohort.covariates.shape[1] or cohort.units is not None:  # only residuals can be moved or negated
        formed = [view.dense() for view in training.views]
    columns = []
    for column in progress(range(shuffles[0].orders.shape[1]), "Permuting"):
        if formed is None:
            views = [view.along(0, s.orders[:, column]) for view, s in zip(cohort.views, shuffles, strict=True)]
        else:
            views = [View.of(s.copy(values, column)) for values, s in zip(formed, shuffles, strict=True)]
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
    shuffle: _Shuffle

    def dot(self, right: Array) -> Array:
        return np.take_along_axis(self.factor.dot(right), self.shuffle.orders, axis=0) * self.shuffle.signs

    def tdot(self, right: Array) -> Array:
        restored = np.empty_like(right)
        np.put_along_axis(restored, self.shuffle.orders, right * self.shuffle.signs, axis=0)
        return self.factor.tdot(restored)


def _side_by_side(candidates: Sequence[Method], training: Training, shuffles: list[_Shuffle]) -> Array:
    """All permutations of one penalty advance in one matrix product."""
    problem, methods = training.problem, cast("Sequence[Sparse]", candidates)
    spectra = [problem.spectrum(index, 1.0) for index in range(len(shuffles))]
    goal = Objective(methods[0].connections, tol=1e-3)
    starts = [
        combine_whitened(
            [shuffle.copy(s.scores, column) for s, shuffle in zip(spectra, shuffles, strict=True)], 1, goal
        ).weights
        for column in range(shuffles[0].orders.shape[1])
    ]
    weights = [s.coefficients(np.hstack(parts)) for s, parts in zip(spectra, zip(*starts, strict=True), strict=True)]
    factors = [_Permuted(factor, shuffle) for factor, shuffle in zip(problem.reused_factors, shuffles, strict=True)]
    correlations = []
    for method in progress(methods, "Permuting"):
        run = ascend(factors, method.penalties(problem), weights, method.connections, None, _SWEEPS, 0.0)
        weights = run.weights
        correlations.append(mean_correlation(pair_sums(run.scores)))
    return np.array(correlations)
