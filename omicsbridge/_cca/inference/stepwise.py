"""The test for classical CCA: Wilks' lambda for each component, with the earlier variates removed.

The steps are those of Winkler et al. (2020). Their null permutes one view's samples, which also rejects when the views
merely share a noise level. This null flips the signs of that view's rows, which leaves each sample its spread.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from omicsbridge._cca.data.nuisance import Nuisance
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._linalg.memory import require_memory
from omicsbridge._linalg.statistics import permutation_pvalues
from omicsbridge._linalg.threads import thread_map
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError
from omicsbridge._progress import progress

_ENTRIES_PER_BATCH = 2**19
_LEAST_BATCHES_FOR_THREADS = 3
_BYTES_PER_ENTRY = 40.0  # five copies of the data, in float64
_LEAST_OVERLAP = 0.9  # normal data stay within a few percent of 1
_EXPLAINED_BY_BLOCKS = 1e-7  # a whitened column with less of its length left holds only rounding
_JITTER = 1e-10  # lets Cholesky factor a matrix that is singular, as with a correlation of 1
# A null copy that falls short of the data by rounding alone counts as reaching them.
_RELATIVE_TIE = 1e-9
_ABSOLUTE_TIE = 1e-13
_USE_HELDOUT = 'set `method` to "heldout"'

Statistic = Callable[[Array], Array]  # from copies x (fixed x moved correlations) to copies x steps
Draw = Callable[[np.random.Generator, int], Array]  # gives the statistics of that many null copies


def stepwise_test(
    training: TrainingSet, k: int, blocks: Array | None, n_perms: int, seed: int, *, roy: bool = False
) -> dict[str, Array]:
    """Wilks' lambda and a p-value for each of k steps; or, with `roy`, for the largest root alone."""
    if roy:
        largest_root, pvalues = _test(training, _largest_root, 1, blocks, n_perms, seed)
        return {"statistic": largest_root, "pvalue": pvalues}
    minus_log_wilks, pvalues = _test(training, partial(_wilks_by_step, k=k), k, blocks, n_perms, seed)
    return {"statistic": np.exp(-minus_log_wilks), "pvalue": pvalues}


def _test(
    training: TrainingSet, statistic: Statistic, n_steps: int, blocks: Array | None, n_perms: int, seed: int
) -> tuple[Array, Array]:
    """The data's statistic at each step, and p-values that never fall from one step to the next."""
    copies = _NullCopies(training, blocks, statistic)
    observed = copies.observed()
    pvalues = _pvalues(observed, copies.flipped, n_perms, copies.batch_size, seed)
    # Flips vary the statistic only through samples that are large in both views. Sparse or skewed data can have too
    # few of those, and then a link must beat permutations as well.
    if copies.overlap() < _LEAST_OVERLAP:
        pvalues = np.maximum(pvalues, _pvalues(observed, copies.permuted, n_perms, copies.batch_size, seed))
    pvalues = np.maximum.accumulate(pvalues)
    # A step beyond the rank that the blocks leave has nothing to test.
    padding = (0, n_steps - len(observed))
    return np.pad(observed, padding), np.pad(pvalues, padding, constant_values=1)


class _NullCopies:
    """The statistic between the wider view, which stays fixed, and copies of the narrower one, which is moved."""

    def __init__(self, training: TrainingSet, blocks: Array | None, statistic: Statistic) -> None:
        self._statistic = statistic
        self._nuisance = Nuisance(training.aligned.covariates, blocks)
        self._units = training.aligned.unit_codes
        self._fixed, self._moved = _canonical_bases(training, self._nuisance)
        self._moved_gram = np.eye(self._moved.shape[1])
        noise = self._moved * self._nuisance.noise_gains(self._moved)[:, None]
        self._noise_gram = noise.T @ noise
        self._noise_by_column = np.ascontiguousarray(noise.T)
        self.batch_size = max(1, _ENTRIES_PER_BATCH // self._moved.size)

    def observed(self) -> Array:
        return self._statistics(self._moved[None], self._moved_gram)[0]

    def flipped(self, rng: np.random.Generator, count: int) -> Array:
        """The samples of a unit share their sign."""
        signs = rng.integers(2, size=(count, len(self._moved)), dtype=np.int8) * 2.0 - 1
        by_column = self._noise_by_column * signs.take(self._units, axis=1)[:, None]
        return self._statistics(by_column.mT, self._noise_gram)

    def permuted(self, rng: np.random.Generator, count: int) -> Array:
        in_order = np.tile(np.arange(len(self._moved)), (count, 1))
        orders = rng.permuted(in_order, axis=1)
        return self._statistics(self._moved.take(orders, axis=0), self._moved_gram)

    def overlap(self) -> float:
        """The mean product of a sample's leverages in the two views, over what it would be if they were unrelated."""
        n_samples, moved_rank = self._moved.shape
        fixed_rank = len(self._fixed)
        fixed_leverage = np.square(self._fixed).sum(axis=0)
        moved_leverage = np.square(self._moved).sum(axis=1)
        return n_samples * fixed_leverage @ moved_leverage / (fixed_rank * moved_rank)

    def _statistics(self, copies: Array, gram: Array) -> Array:
        """`gram` is that of each copy's columns, which neither flips nor permutations change."""
        # A copy is no residual any more, so the nuisance is regressed out again. The fixed view is orthogonal to it.
        explained = self._nuisance.coordinates(copies)
        residual_grams = gram - explained.mT @ explained
        n_copies, n_samples, width = copies.shape
        cross = copies.mT.reshape(-1, n_samples) @ self._fixed.T  # one large product is quicker than many small
        return self._statistic(_whitened(cross.reshape(n_copies, width, -1).mT, residual_grams))


def _canonical_bases(training: TrainingSet, nuisance: Nuisance) -> tuple[Array, Array]:
    """Orthonormal canonical variates, free of the nuisance: the wider view's in rows, and the other's in columns."""
    aligned = training.aligned
    require_memory(_BYTES_PER_ENTRY * aligned.n * sum(aligned.widths), "The permutation test", _USE_HELDOUT)
    bases = []
    for matrix, spectrum in zip(training.matrices, training.covariances.spectra([0.0, 0.0]), strict=True):
        whitening = spectrum.coefficients(np.diag(spectrum.gains(0.0)))
        residuals = nuisance.residuals(matrix.dot(whitening))
        # Each whitened column had the length root n, so one that the blocks explain is told by its size.
        basis, lengths, _ = np.linalg.svd(residuals, full_matrices=False)
        bases.append(basis[:, lengths > _EXPLAINED_BY_BLOCKS * np.sqrt(aligned.n)])

    fixed, moved = sorted(bases, key=lambda basis: -basis.shape[1])
    if moved.shape[1] == 0 or fixed.shape[1] + moved.shape[1] > nuisance.df:
        raise InputError(
            "too_little_within_blocks", "Too little varies within the `blocks` for this test.", _USE_HELDOUT
        )
    left, _, right = np.linalg.svd(fixed.T @ moved)
    return np.ascontiguousarray((fixed @ left).T), moved @ right.T


def _whitened(cross: Array, grams: Array) -> Array:
    """As if each copy's columns were orthonormal. They are taken from the last, so that every step's span stays."""
    last_first = grams[:, ::-1, ::-1]
    roots = np.linalg.cholesky(last_first + _JITTER * np.eye(grams.shape[1]))
    whitening = np.linalg.inv(roots).mT[:, ::-1, ::-1]
    return cross @ whitening


def _largest_root(cross: Array) -> Array:
    """The square of the first canonical correlation, copies x 1."""
    return np.linalg.eigvalsh(cross.mT @ cross)[:, -1:]


def _wilks_by_step(cross: Array, k: int) -> Array:
    """-log(lambda) = -log det(I - C'C), where C lacks the earlier steps' rows and columns. Copies x steps."""
    columns = []
    for step in range(min(k, cross.shape[2])):
        rest = cross[:, step:, step:]
        unexplained = np.eye(rest.shape[2]) * (1 + _JITTER) - rest.mT @ rest
        diagonals = np.einsum("bii->bi", np.linalg.cholesky(unexplained))
        columns.append(-2 * np.log(diagonals).sum(axis=1))
    return np.column_stack(columns)


def _pvalues(observed: Array, draw: Draw, n_perms: int, batch_size: int, seed: int) -> Array:
    """Batches are seeded by where they start, so the answer does not depend on the threads."""
    to_reach = observed - _RELATIVE_TIE * np.abs(observed) - _ABSOLUTE_TIE

    def count_as_extreme(start: int) -> Array:
        rng = np.random.default_rng([seed, start])
        null = draw(rng, min(batch_size, n_perms - start))
        return np.sum(null >= to_reach, axis=0)

    starts = range(0, n_perms, batch_size)
    mapper = thread_map if len(starts) >= _LEAST_BATCHES_FOR_THREADS else map
    n_as_extreme = np.zeros(len(observed), dtype=int)
    for counts in progress(mapper(count_as_extreme, starts), "Permuting", len(starts)):
        n_as_extreme += counts
    return permutation_pvalues(n_as_extreme, n_perms)
