"""The test for any fit: refit on half of the samples, test on the other half, and average over many splits.

Each split gives a z score that is at most standard normal without a link. Their mean hardly depends on the seed, and
over all possible splits its variance is at most a half: any set of samples that adds to a z score has exactly one
member in the tested half, and no more than half of the splits do that.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.nuisance import Nuisance
from omicsbridge._cca.data.training import train_on
from omicsbridge._cca.methods.base import Method
from omicsbridge._cca.refitting import running
from omicsbridge._linalg.decompose import reciprocal
from omicsbridge._linalg.memory import require_memory
from omicsbridge._linalg.statistics import permutation_pvalues
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError

from .bundles import Bundles

_LEAST_BLOCK_TO_SPLIT = 4  # units, so that each half has two
_LEAST_HELD_OUT = 5
_LEAST_FLIPS = 999
_MOST_BUNDLES = 64
_VARIANCE_OF_MEAN = 2 / 3  # more than a half, as the mean is skewed upwards
_TIE = 1e-12  # a flip that falls short of the data by rounding alone counts as reaching them
_LEAST_UNEXPLAINED = 1e-12  # keeps t finite at a correlation of 1
_LOWEST_PEARSON_Z = -3.0  # it has no bound of its own, and one split could outweigh all the others
_DEPENDENT = 1e-9  # a unit variate that adds less than this to the earlier ones adds only rounding


class _TestedHalf(NamedTuple):
    """The held-out samples that have every view."""

    aligned: AlignedViews
    variates: list[Array]
    of_outcome: Array | None
    blocks: Array | None


def heldout_test(
    aligned: AlignedViews, method: Method, k: int, blocks: Array | None, n_splits: int, n_perms: int, seed: int
) -> dict[str, Array]:
    """Each component's mean held-out correlation, and its p-value."""
    # The signs, the integers that they are drawn from, and each flip's sums.
    require_memory(8.0 * n_perms * (2 * _MOST_BUNDLES + 2 * k), "The held-out test", "lower `n_perms`")
    require_memory(16.0 * n_splits * k, "The held-out test", "lower `n_splits`")
    rng = np.random.default_rng(seed)
    flips = rng.choice([-1.0, 1.0], (max(n_perms, _LEAST_FLIPS), _MOST_BUNDLES))
    halves = _tested_halves(aligned, blocks, n_splits, rng)
    jobs = (partial(_fit_on_the_rest, aligned, method, k, is_tested, blocks) for is_tested in halves)

    # A component that a refit lacks keeps its zeros.
    correlations = np.zeros((n_splits, k))
    z_scores = np.zeros((n_splits, k))
    with running(jobs, n_splits, "Testing on halves", aligned, method) as tested:
        for split, half in enumerate(tested):
            if half is not None:
                n_found = half.variates[0].shape[1]
                correlations[split, :n_found], z_scores[split, :n_found] = _link_scores(half, flips)

    # The mean over one pair of halves has a variance of at most 1. Only the part above the limit falls with more pairs.
    n_pairs = max(n_splits // 2, 1)
    variance = _VARIANCE_OF_MEAN + (1 - _VARIANCE_OF_MEAN) / n_pairs
    pvalues = special.ndtr(-z_scores.mean(axis=0) / np.sqrt(variance))
    # The tail is not to be trusted beyond what the flips can show.
    pvalues = np.maximum(pvalues, permutation_pvalues(np.zeros(k), n_perms))
    return {"statistic": correlations.mean(axis=0), "pvalue": np.maximum.accumulate(pvalues)}


def _tested_halves(
    aligned: AlignedViews, blocks: Array | None, count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Masks of the samples: each random half, followed by its complement."""
    for number in range(0, count, 2):
        half = _random_half(aligned.unit_codes, blocks, rng)
        yield half
        if number + 1 < count:
            yield ~half


def _random_half(units: Array, blocks: Array | None, rng: np.random.Generator) -> Array:
    """A random half of each block's units. Small blocks go whole to one side, so that they still vary within."""
    n_units = units.max() + 1
    block_of_unit = np.zeros(n_units, dtype=int)
    if blocks is not None:
        block_of_unit[units] = blocks  # a unit that spans blocks is dealt with one of them

    shuffled_within_blocks = np.lexsort((rng.permutation(n_units), block_of_unit))
    unit_is_drawn = np.empty(n_units, dtype=bool)
    unit_is_drawn[shuffled_within_blocks] = np.arange(n_units) % 2 == 1

    block_sizes = np.bincount(block_of_unit)
    block_is_drawn = rng.permutation(len(block_sizes)) % 2 == 1
    in_small_block = block_sizes[block_of_unit] < _LEAST_BLOCK_TO_SPLIT
    unit_is_tested = np.where(in_small_block, block_is_drawn[block_of_unit], unit_is_drawn)
    return unit_is_tested[units]


def _fit_on_the_rest(
    aligned: AlignedViews, method: Method, k: int, is_tested: Array, blocks: Array | None
) -> _TestedHalf | None:
    """The tested samples, scored by a fit to the others; None if that fit has no component."""
    tested_rows = np.flatnonzero(is_tested)
    train = aligned.take(np.flatnonzero(~is_tested))
    test = aligned.take(tested_rows)
    _require_enough_samples(train, test)

    training = train_on(train, method.trains_on_covariances(train))
    k = min(k, method.most_components(train), test.n_free // 2)
    solution = method.resolved(training).fit(training, k, rough=True)
    if not len(solution.values):
        return None

    matrices = training.adjusted(test)
    variates = [encoder.encode(matrix) for encoder, matrix in zip(solution.encoders, matrices, strict=True)]
    lacks_a_view = np.isnan(np.hstack(variates)).any(axis=1)
    complete = np.flatnonzero(~lacks_a_view)
    if len(complete) < _LEAST_HELD_OUT + test.covariates.shape[1]:
        raise InputError(
            "too_few_complete_to_test",
            "Only {n_complete} held-out samples have every view, too few to test.",
            n_complete=len(complete),
        )
    tested = test.take(complete)
    return _TestedHalf(
        aligned=tested,
        of_outcome=solution.outcome_variates(tested),
        variates=[part[complete] for part in variates],
        blocks=None if blocks is None else blocks[tested_rows[complete]],
    )


def _require_enough_samples(train: AlignedViews, test: AlignedViews) -> None:
    if min(train.n_free, test.n_free) < _LEAST_HELD_OUT:
        raise InputError(
            "too_few_samples_to_halve",
            "This test fits on half of the samples and tests on the rest, and {n_samples} are too few.",
            n_samples=train.n + test.n,
        )
    if test.units is None:
        return
    n_units = len(np.unique(test.units))
    if n_units < _LEAST_HELD_OUT:
        raise InputError(
            "too_few_units_to_test",
            "The fit's `cv_groups`, or copies of samples, leave {n_units} held-out groups, too few to test across.",
            "to test within `cv_groups`, pass them as `blocks`",
            n_units=n_units,
        )


def _link_scores(half: _TestedHalf, flips: Array) -> tuple[Array, Array]:
    """Each component's correlation on the held-out samples, and its z score.

    A later pair of variates can correlate only because both echo an earlier link. So component j is judged by the
    smallest canonical correlation between the first j variates, which is zero unless there are j links. An
    outcome may have only one direction, so there a component is judged by what it adds to the earlier ones.
    """
    nuisance = Nuisance(half.aligned.covariates, half.blocks)
    residuals = [nuisance.residuals(part) for part in half.variates]
    if half.of_outcome is None:
        pairs = [_weakest_links(first, second) for first, second in combinations(residuals, 2)]
    else:
        pairs = [_further_links(variates, nuisance.residuals(half.of_outcome)) for variates in residuals]
    products = np.mean([first * second for first, second in pairs], axis=0)
    correlations = products.sum(axis=0)

    bundles = Bundles(half.aligned.unit_codes, nuisance, _MOST_BUNDLES)
    by_flips = _z_by_flips(correlations, products, bundles, flips)
    # Sparse features that never meet give many small products of one sign. Pearson's test is not taken in by those.
    by_pearson = _z_by_pearson(correlations, len(pairs), nuisance)
    return correlations, np.minimum(by_flips, by_pearson)


def _z_by_flips(correlations: Array, products: Array, bundles: Bundles, flips: Array) -> Array:
    """From how often the bundles' sums of products, with random signs, add up to the correlation."""
    flipped = flips[:, : bundles.count] @ bundles.sums(products)
    # Flips untie the units, and so vary too little. The data are scaled down to match.
    observed = correlations * np.sqrt(bundles.free_share)
    n_as_extreme = np.sum(flipped >= observed - _TIE, axis=0)
    n_as_extreme = np.minimum(n_as_extreme, len(flips) - 1)  # a p-value of 1 has no finite z score
    return -special.ndtri(permutation_pvalues(n_as_extreme, len(flips)))


def _z_by_pearson(correlations: Array, n_pairs: int, nuisance: Nuisance) -> Array:
    """From t = r sqrt(m df / (1 - r^2)), where r is the mean correlation of m pairs of views."""
    df = max(nuisance.df - 1, 1)
    unexplained = np.maximum(1 - correlations**2, _LEAST_UNEXPLAINED)
    t = correlations * np.sqrt(n_pairs * df / unexplained)
    z_scores = -special.ndtri(special.stdtr(df, -t))
    return np.maximum(z_scores, _LOWEST_PEARSON_Z)


def _weakest_links(first: Array, second: Array) -> tuple[Array, Array]:
    """Column j holds the last pair of canonical variates of the first j + 1 columns, oriented as in training."""
    first_basis = _oriented_basis(first)
    second_basis = _oriented_basis(second)
    cross = first_basis.T @ second_basis
    first_links = np.empty_like(first)
    second_links = np.empty_like(second)
    for size in range(1, len(cross) + 1):
        left, _, right = np.linalg.svd(cross[:size, :size])
        # An SVD makes every correlation positive. The last one is given the sign of their matrix's determinant.
        orientation = np.sign(np.linalg.det(left @ right))
        first_links[:, size - 1] = first_basis[:, :size] @ left[:, -1] * orientation
        second_links[:, size - 1] = second_basis[:, :size] @ right[-1]
    return first_links, second_links


def _further_links(variates: Array, of_outcome: Array) -> tuple[Array, Array]:
    """Column j holds what a view's earlier variates leave of its variate j, and of the outcome's, at unit length."""
    basis = _oriented_basis(variates)
    left = of_outcome - basis @ np.triu(basis.T @ of_outcome, 1)
    return basis, left * reciprocal(np.linalg.norm(left, axis=0))


def _oriented_basis(variates: Array) -> Array:
    """What each variate adds to the earlier ones, with its own sign and unit length; zero if it adds nothing."""
    basis, triangle = np.linalg.qr(variates * reciprocal(np.linalg.norm(variates, axis=0)))
    added = np.diag(triangle)
    return basis * np.where(np.abs(added) > _DEPENDENT, np.sign(added), 0.0)
