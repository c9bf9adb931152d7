"""Score penalties by how far their correlation stands above that of permuted samples (Witten and Tibshirani 2009).

z = (atanh(r) - mean of atanh(r*)) / (sd of atanh(r*) + 0.05),  over the permutations' correlations r*
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.correlations import mean_correlation, pair_sums
from omicsbridge._cca.data.tall import is_tall
from omicsbridge._cca.data.training import TrainingSet, train_on
from omicsbridge._cca.methods.base import Method, Solution
from omicsbridge._cca.methods.sparse import Sparse
from omicsbridge._cca.solvers.ascent import Stopping, ascend
from omicsbridge._cca.solvers.closed_form import Objective, combine_whitened
from omicsbridge._linalg.by_column import Factor
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.memory import require_memory
from omicsbridge._linalg.types import Array
from omicsbridge._progress import progress

_SWEEPS = 3  # as in PMA; each penalty also starts from the last one's answer
_ADDED_SPREAD = 0.05  # PMA's: it keeps a penalty whose null hardly varies from winning on that alone
_NEARLY_ONE = 1 - 1e-12  # keeps Fisher's transform finite
_START_TOL = 1e-3  # a start need not be exact


@dataclass
class _Shuffle:
    """How one view's samples are moved: samples x copies. Copy 0 is the real data."""

    orders: Array
    signs: Array

    @classmethod
    def unmoved(cls, n: int, n_perms: int) -> _Shuffle:
        orders = np.tile(np.arange(n)[:, None], n_perms + 1)
        return cls(orders, np.ones(orders.shape))

    @classmethod
    def draw(cls, aligned: AlignedViews, n_perms: int, rng: np.random.Generator) -> _Shuffle:
        shuffle = cls.unmoved(aligned.n, n_perms)
        if aligned.units is None:
            shuffle.orders[:, 1:] = rng.permuted(shuffle.orders[:, 1:], axis=0)
        else:  # related samples cannot be permuted, so each unit's sign is flipped
            units = aligned.unit_codes
            shuffle.signs[:, 1:] = rng.choice([-1.0, 1.0], (units.max() + 1, n_perms))[units]
        return shuffle

    @property
    def n_copies(self) -> int:
        return self.orders.shape[1]

    def copy(self, values: Array, number: int) -> Array:
        return values[self.orders[:, number]] * self.signs[:, [number]]


def permutation_scores(candidates: Sequence[Method], training: TrainingSet, n_perms: int, seed: int) -> Array:
    aligned = training.aligned
    # Each view's orders and signs for every copy, and the weights and scores of copies that are fitted side by side.
    per_copy = 4 * aligned.n * len(aligned.names) + 4 * sum(aligned.widths)
    require_memory(8.0 * n_perms * per_copy, "Tuning by permutation", "lower `n_perms`")
    rng = np.random.default_rng(seed)
    shuffles = [_Shuffle.unmoved(aligned.n, n_perms)]
    shuffles += [_Shuffle.draw(aligned, n_perms, rng) for _ in aligned.names[1:]]

    # Sparse CCA of small, wide views has a faster route to the same correlations.
    sparse = [candidate for candidate in candidates if isinstance(candidate, Sparse)]
    are_wide = training.covariances.factors_are_samples and not is_tall(aligned)
    if sparse and are_wide and training.covariances.is_direct:
        correlations = _side_by_side(sparse, training, shuffles)
    else:
        correlations = _one_by_one(candidates, training, shuffles)

    z = np.arctanh(np.clip(correlations, -_NEARLY_ONE, _NEARLY_ONE))
    observed = z[:, 0]
    null = z[:, 1:]
    return (observed - null.mean(axis=1)) / (null.std(axis=1, ddof=1) + _ADDED_SPREAD)


def _one_by_one(candidates: Sequence[Method], training: TrainingSet, shuffles: list[_Shuffle]) -> Array:
    """Candidates x copies: the first correlation."""
    aligned = training.aligned
    residuals = None
    if aligned.covariates.shape[1] or aligned.units is not None:  # only residuals can be moved or negated
        residuals = [matrix.dense() for matrix in training.matrices]

    def shuffled(view: int, number: int) -> LazyMatrix:
        if residuals is None:
            return aligned.matrices[view].along(0, shuffles[view].orders[:, number])
        return LazyMatrix.of(shuffles[view].copy(residuals[view], number))

    correlations = np.empty((len(candidates), shuffles[0].n_copies))
    for number in progress(range(shuffles[0].n_copies), "Permuting"):
        matrices = [shuffled(view, number) for view in range(len(shuffles))]
        copy = replace(aligned, matrices=matrices, covariates=aligned.covariates[:, :0], known_scans=None)
        copy_training = train_on(copy, candidates[0].trains_on_covariances(copy))
        solutions = type(candidates[0]).path(candidates, copy_training, 1)
        correlations[:, number] = [_first_correlation(solution, copy_training) for solution in solutions]
    return correlations


def _first_correlation(solution: Solution, training: TrainingSet) -> float:
    if not len(solution.values):
        return 0.0
    return float(mean_correlation(pair_sums(solution.variates(training.matrices)))[0])


@dataclass
class _Permuted:
    """A view's factor, whose samples are in another order for each column of a product."""

    factor: Factor
    shuffle: _Shuffle

    def dot(self, right: Array) -> Array:
        return np.take_along_axis(self.factor.dot(right), self.shuffle.orders, axis=0) * self.shuffle.signs

    def tdot(self, right: Array) -> Array:
        restored = np.empty_like(right)
        np.put_along_axis(restored, self.shuffle.orders, right * self.shuffle.signs, axis=0)
        return self.factor.tdot(restored)


def _side_by_side(candidates: Sequence[Sparse], training: TrainingSet, shuffles: list[_Shuffle]) -> Array:
    """As `_one_by_one`, with all copies advancing in one matrix product."""
    covariances = training.divided_by(candidates[0].spreads).covariances
    links = candidates[0].connections
    spectra = [covariances.spectrum(view, 1.0) for view in range(len(shuffles))]

    # Each copy starts from its own unpenalised solution, found among the views' principal components.
    goal = Objective(links, tol=_START_TOL)
    starts = []
    for number in range(shuffles[0].n_copies):
        copies = [shuffle.copy(spectrum.scores, number) for spectrum, shuffle in zip(spectra, shuffles, strict=True)]
        starts.append(combine_whitened(copies, 1, goal).weights)
    weights = []
    for view, spectrum in enumerate(spectra):
        weights.append(spectrum.coefficients(np.hstack([start[view] for start in starts])))

    factors = list(map(_Permuted, covariances.factors_by_column, shuffles, strict=True))
    stopping = Stopping(_SWEEPS, tol=0.0, relaxed=False)
    correlations = []
    for candidate in progress(candidates, "Permuting"):
        run = ascend(factors, candidate.penalties(covariances), weights, links, None, stopping)
        weights = run.weights
        correlations.append(mean_correlation(pair_sums(run.scores)))
    return np.array(correlations)
