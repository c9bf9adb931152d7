"""A training set ready for a method, and the folds that go with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._linalg.memory import require_memory
from .._linalg.moments import pairwise_moments
from .._linalg.types import Array
from .._linalg.view import Operator, View
from .cohort import Adjustment, Cohort, adjustment_from_rows
from .folds import Fold, Folding, partition_labels
from .problem import Problem, spans, split
from .tall import FoldMoments, is_tall

_MOST_FOLDS_IN_ONE_PASS = 10
_LEAST_INNER_FOLDS = 3


@dataclass
class Training:
    cohort: Cohort
    adjustments: list[Adjustment]
    problem: Problem
    moments: FoldMoments | None = None  # of the folds that it was summed from
    left_out: tuple[int, ...] = ()

    def adjusted(self, cohort: Cohort) -> list[View]:
        return [a.apply(view, cohort.covariates) for a, view in zip(self.adjustments, cohort.views, strict=True)]

    @cached_property
    def views(self) -> list[View]:
        return self.adjusted(self.cohort)


@dataclass
class Split:
    train: Training
    test: Cohort


def train_on(cohort: Cohort, linear: bool = True) -> Training:
    if linear and is_tall(cohort):
        return Training(cohort, *FoldMoments(cohort, np.zeros(cohort.n, dtype=int)).learn())
    adjustments = [adjustment_from_rows(cohort, index) for index in range(len(cohort.views))]
    views = [a.apply(view, cohort.covariates) for a, view in zip(adjustments, cohort.views, strict=True)]
    sd = [adjustment.scaled_sd for adjustment in adjustments]
    if linear and cohort.gaps == "pairwise":
        return Training(cohort, adjustments, _pairwise_problem(views, sd))
    root = np.sqrt(cohort.n - 1)
    return Training(cohort, adjustments, Problem(sd, lambda: [view.scaled(1 / root).settled() for view in views]))


def train_with_folds(cohort: Cohort, folds: Sequence[Fold], linear: bool = True) -> tuple[Training, Iterator[Split]]:
    moments = _fold_moments(cohort, folds, linear)
    whole = train_on(cohort, linear) if moments is None else Training(cohort, *moments.learn(), moments)
    return whole, _splits(cohort, folds, linear, moments)


def inner_splits(
    training: Training, folding: Folding, linear: bool
) -> tuple[list[Fold], Callable[[], Iterator[Split]]]:
    """Folds within a training set. If it is a sum of the same kind of folds, those serve, and nothing is read."""
    cohort, moments = training.cohort, training.moments
    if moments is not None and len(moments.by_fold) > _LEAST_INNER_FOLDS:
        labels = partition_labels(folding.split(moments.cohort.ids), moments.cohort.n)
        if labels is not None and np.array_equal(labels, moments.labels):
            numbers, own = np.unique(labels[~np.isin(labels, training.left_out)], return_inverse=True)
            kept = [(np.flatnonzero(own != at), np.flatnonzero(own == at)) for at in range(len(numbers))]
            return kept, lambda: _splits(cohort, kept, linear, moments, training.left_out)
    folds = folding.split(cohort.ids)
    summed = _fold_moments(cohort, folds, linear)
    return folds, lambda: _splits(cohort, folds, linear, summed)


def _fold_moments(cohort: Cohort, folds: Sequence[Fold], linear: bool) -> FoldMoments | None:
    if not (linear and is_tall(cohort) and 1 < len(folds) <= _MOST_FOLDS_IN_ONE_PASS):
        return None
    labels = partition_labels(list(folds), cohort.n)
    return None if labels is None else FoldMoments(cohort, labels)


def _splits(
    cohort: Cohort, folds: Sequence[Fold], linear: bool, moments: FoldMoments | None, gone: tuple[int, ...] = ()
) -> Iterator[Split]:
    numbers = [fold for fold in range(len(folds) + len(gone)) if fold not in gone]
    for fold, (train, test) in zip(numbers, folds, strict=True):
        kept, left_out = cohort.take(train), (*gone, fold)
        training = (
            train_on(kept, linear) if moments is None else Training(kept, *moments.learn(left_out), moments, left_out)
        )
        yield Split(training, cohort.take(test))


def _pairwise_problem(views: list[View], sd: list[Array]) -> Problem:
    observed = [replace(view, fill=None) for view in views]
    covariance, _ = pairwise_moments(observed, observed)

    def factors() -> list[Operator]:
        # Pairwise covariances need not be those of any data; this is the nearest matrix that is.
        require_memory(32 * covariance.size, "Pairwise covariances", 'Set `missing` to "mean".')
        values, vectors = np.linalg.eigh(covariance)
        kept = values > 1e-13 * values[-1]
        return split((vectors[:, kept] * np.sqrt(values[kept])).T, spans([len(part) for part in sd]))

    return Problem(sd, factors, covariance)
