"""Refit on subsamples and bootstrap samples, with each refit's components matched to the original's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import numpy as np

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.training import train_on
from omicsbridge._cca.describing import describe
from omicsbridge._cca.methods.base import Method
from omicsbridge._cca.model import CCAModel
from omicsbridge._cca.refitting import running
from omicsbridge._linalg.decompose import column_norms, reciprocal
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError

_REACH = 2  # how many places down a component may have slipped in a refit


@dataclass
class Refit:
    model: CCAModel
    rows: Array  # the samples that it was made on
    original: Array  # the original's components that have a match
    matched: Array  # for each of those, the refit's component
    signs: Array  # and the sign that makes the two agree

    def in_original_order(self, matrix: Array, k: int) -> Array:
        """A features x components matrix in the original's order and signs; zero for a component that vanished."""
        reordered = np.zeros((len(matrix), k))
        reordered[:, self.original] = matrix[:, self.matched] * self.signs
        return reordered


def halves(units: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """The rows of complementary halves of the units (Shah and Samworth 2013)."""
    n_units = units.max() + 1
    for number in range(0, count, 2):
        side_of_unit = rng.permutation(n_units) % 2
        side_of_row = side_of_unit[units]
        yield np.flatnonzero(side_of_row == 0)
        if number + 1 < count:
            yield np.flatnonzero(side_of_row == 1)


def bootstraps(units: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """The rows of units drawn with replacement."""
    n_units = units.max() + 1
    for _ in range(count):
        drawn = rng.integers(n_units, size=n_units)
        times_drawn = np.bincount(drawn, minlength=n_units)
        yield np.repeat(np.arange(len(units)), times_drawn[units])


def refits(
    aligned: AlignedViews, method: Method, scores: Sequence[Array], samples: Iterator[Array], count: int, *, spare: bool
) -> AbstractContextManager[Iterator[Refit]]:
    """A fit to each of the `count` sets of rows in `samples`, matched to the fit that gave `scores`.

    With `spare`, refits have further components to match, so that no match depends on how many were asked for.
    """
    k = scores[0].shape[1]
    if spare and method.nested:
        k += _REACH
    jobs = (partial(_refit, aligned, method, k, scores, rows) for rows in samples)
    return running(jobs, count, "Resampling", aligned, method)


def _refit(aligned: AlignedViews, method: Method, k: int, original_scores: Sequence[Array], rows: Array) -> Refit:
    resample = aligned.take(rows)
    n_covariates = aligned.n - aligned.n_free
    n_distinct = len(np.unique(rows))
    if method.is_degenerate(n_distinct - n_covariates, resample.n_varying):
        raise InputError(
            "degenerate_resample",
            "A resample has too few distinct samples for an unshrunk fit.",
            "refit with `shrinkage` above 0",
        )
    training = train_on(resample, method.trains_on_covariances(resample))
    solution = method.fit(training, min(k, method.most_components(resample)), rough=True)
    model, scores = describe(training, solution)

    # The original's components x the refit's: their variates' correlations, summed over the views.
    agreement = np.zeros((original_scores[0].shape[1], model.k))
    for old, new in zip(original_scores, scores, strict=True):
        agreement += _standardised(old[rows]).T @ _standardised(new)

    matched = _matched_in_turn(np.abs(agreement))
    original = np.arange(len(matched))
    signs = np.ones(len(matched))
    if not solution.fixed_signs:
        signs[agreement[original, matched] < 0] = -1.0
    return Refit(model=model, rows=rows, original=original, matched=matched, signs=signs)


def _matched_in_turn(likeness: Array) -> Array:
    """Each of the original's components takes the likest refitted one that is still free and within reach."""
    n_original, n_refitted = likeness.shape
    matched: list[int] = []
    for component in range(min(n_original, n_refitted)):
        within_reach = range(min(component + 1 + _REACH, n_refitted))
        free = [candidate for candidate in within_reach if candidate not in matched]
        likest = int(np.argmax(likeness[component, free]))
        matched.append(free[likest])
    return np.array(matched, dtype=int)


def _standardised(scores: Array) -> Array:
    """Centred columns of unit length, with zero for a sample that lacks the view."""
    centred = np.nan_to_num(scores - np.nanmean(scores, axis=0))
    return centred * reciprocal(column_norms(centred))
