"""A training set ready for a method, and the folds that go with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._linalg.memory import require_memory
from .._linalg.moments import pairwise_moments
from .._linalg.types import Array
from .._linalg.view import Operator, View
from .cohort import Adjustment, Cohort, adjustment_from_rows
from .folds import Fold, partition_labels
from .problem import Problem, spans, split
from .tall import FoldMoments, is_tall

_MOST_FOLDS_IN_ONE_PASS = 10


@dataclass
class Training:
    cohort: Cohort
    adjustments: list[Adjustment]
    problem: Problem

    def adjusted(self, cohort: Cohort) -> list[View]:
        return [a.apply(view, cohort.covariates) for a, view in zip(self.adjustments, cohort.views, strict=True)]

    @cached_property
    def views(self) -> list[View]:
        return self.adjusted(self.cohort)


@dataclass
class Split:
    train: Training
    test: Cohort
    fold: int
    moments: FoldMoments | None = None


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
    whole = train_on(cohort, linear) if moments is None else Training(cohort, *moments.learn())
    return whole, _splits(cohort, folds, linear, moments)


def splits_of(cohort: Cohort, folds: Sequence[Fold], linear: bool = True) -> Iterator[Split]:
    return _splits(cohort, folds, linear, _fold_moments(cohort, folds, linear))


def _fold_moments(cohort: Cohort, folds: Sequence[Fold], linear: bool) -> FoldMoments | None:
    if not (linear and is_tall(cohort) and 1 < len(folds) <= _MOST_FOLDS_IN_ONE_PASS):
        return None
    labels = partition_labels(list(folds), cohort.n)
    return None if labels is None else FoldMoments(cohort, labels)


def _splits(cohort: Cohort, folds: Sequence[Fold], linear: bool, moments: FoldMoments | None) -> Iterator[Split]:
    for fold, (train, test) in enumerate(folds):
        kept = cohort.take(train)
        training = train_on(kept, linear) if moments is None else Training(kept, *moments.learn(fold))
        yield Split(training, cohort.take(test), fold, moments)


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
