"""A training set ready for a method, and the folds that go with it.

Throughout, `linear` says that the method needs only covariances. Those of tall data are then summed in one pass.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from omicsbridge._linalg.lazy_matrix import LazyMatrix, Operator
from omicsbridge._linalg.memory import require_memory
from omicsbridge._linalg.moments import pairwise_moments
from omicsbridge._linalg.padded_source import is_in_memory
from omicsbridge._linalg.types import Array

from .adjustment import Adjustment, adjustment_from_rows, invert_covariates
from .aligned import AlignedViews
from .covariances import DIRECT_LIMIT, EIGENVALUE_ROUNDING, Covariances, spans, split
from .folds import Fold, Folding, folds_by_label, partition_labels
from .tall import LEAST_LEFT, FoldMoments, is_tall

_MOST_FOLDS_IN_ONE_PASS = 10  # each fold's cross-products are held in memory at once
_LEAST_INNER_FOLDS = 3  # the outer folds serve as inner ones only if this many remain
_LEAST_WORK_TO_SHARE = 5e6  # multiplications in a Gram matrix; a smaller one is quicker to make anew than to adjust
_COPIES_TO_DECOMPOSE = 4  # of a symmetric matrix: LAPACK's own copy, its workspace, and the eigenvectors


class TallFolds(NamedTuple):
    """Folds that share out tall samples. A search within some of them takes those as its own folds."""

    aligned: AlignedViews
    labels: Array
    moments: FoldMoments | None  # where each training set is summed from the folds' cross-products


@dataclass
class TrainingSet:
    """Samples, with the adjustments and the covariances that were learnt from them alone."""

    pool: AlignedViews  # its samples; or, with `fold`, those that they are drawn from
    adjustments: list[Adjustment]
    covariances: Covariances
    tall_folds: TallFolds | None = None  # those that it is made of
    left_out: tuple[int, ...] = ()  # the ones that it lacks; the last is its own test set
    fold: Fold | None = None
    _divided: dict[tuple[float, ...], TrainingSet] = field(default_factory=dict, init=False)

    @cached_property
    def aligned(self) -> AlignedViews:
        """Selected on first use: a fit that needs only the covariances then does no work for each sample."""
        return self.pool if self.fold is None else self.pool.take(self.fold.train)

    @property
    def moments(self) -> FoldMoments | None:
        return None if self.tall_folds is None else self.tall_folds.moments

    @property
    def n(self) -> int:
        return self.pool.n if self.fold is None else self.fold.n_train

    def divided_by(self, spreads: tuple[float, ...]) -> TrainingSet:
        """With each view divided by one number, if any are given."""
        if not spreads:
            return self
        if spreads not in self._divided:
            pairs = zip(self.adjustments, spreads, strict=True)
            adjustments = [replace(adjustment, gain=adjustment.gain / spread) for adjustment, spread in pairs]
            covariances = self.covariances.divided_by(spreads)
            self._divided[spreads] = replace(self, adjustments=adjustments, covariances=covariances)
        return self._divided[spreads]

    def adjusted(self, aligned: AlignedViews) -> list[LazyMatrix]:
        """Any samples' matrices, adjusted as the training samples' are."""
        return _adjusted(aligned, self.adjustments)

    @cached_property
    def matrices(self) -> list[LazyMatrix]:
        return self.adjusted(self.aligned)


@dataclass
class Split:
    train: TrainingSet
    test: AlignedViews
    _test_matrices: list[Operator] | None = field(default=None, init=False)

    def test_matrices(self, *, reused: bool) -> list[Operator]:
        """The test samples, adjusted as the training samples are."""
        if self._test_matrices is None:
            self._test_matrices = [matrix.settled(reused=reused) for matrix in self.train.adjusted(self.test)]
        return self._test_matrices


type MakeSplit = Callable[[], Split]  # so that a split is made when it is needed, and by the thread that needs it


def train_on(aligned: AlignedViews, linear: bool = True) -> TrainingSet:
    if linear and is_tall(aligned):
        one_fold = np.zeros(aligned.n, dtype=int)
        adjustments, covariances = FoldMoments(aligned, one_fold).learn()
        return TrainingSet(aligned, adjustments, covariances)

    adjustments = [adjustment_from_rows(aligned, index) for index in range(len(aligned.matrices))]
    matrices = _adjusted(aligned, adjustments)
    sd = [adjustment.scaled_sd for adjustment in adjustments]
    if linear and aligned.gaps == "pairwise":
        covariances = _pairwise_covariances(matrices, sd)
    else:
        covariances = Covariances(sd, partial(_rows_as_factors, matrices, aligned.n))
    return TrainingSet(aligned, adjustments, covariances)


def is_cheaper_as_rows(aligned: AlignedViews) -> bool:
    """For a solver that multiplies by factors: whether the views are so sparse that their covariance is the larger."""
    if not (is_tall(aligned) and all(map(is_in_memory, aligned.matrices))):
        return False
    return 2 * sum(matrix.stored_entries for matrix in aligned.matrices) < sum(aligned.widths) ** 2


def training_entries(aligned: AlignedViews, linear: bool) -> float:
    """About how many numbers a training set of these samples comes to hold."""
    if linear and is_tall(aligned):
        return sum(aligned.widths) ** 2
    return sum(matrix.stored_entries for matrix in aligned.matrices)


def train_with_folds(
    aligned: AlignedViews, folds: Sequence[Fold], linear: bool = True
) -> tuple[TrainingSet, list[MakeSplit]]:
    """The training set of all the samples, and each fold's split."""
    tall = _tall_folds(aligned, folds, linear)
    whole = _train(aligned, linear, tall, left_out=())
    return whole, _splits(aligned, folds, linear, tall)


def inner_splits(training: TrainingSet, folding: Folding, linear: bool) -> tuple[list[Fold], list[MakeSplit]]:
    """Folds within a training set, and their splits.

    If the training set is made of the same kind of folds, those serve. Where they were summed, nothing is read.
    """
    aligned = training.aligned
    tall = training.tall_folds
    if tall is not None and _can_reuse(tall, folding):
        folds = _remaining_folds(tall.labels, training.left_out)
        return folds, _splits(aligned, folds, linear, tall, already_out=training.left_out)
    folds = folding.split(aligned.ids)
    return folds, _splits(aligned, folds, linear, _tall_folds(aligned, folds, linear))


def _can_reuse(tall: TallFolds, folding: Folding) -> bool:
    """Whether `folding` deals these very folds, and enough remain when one is left out."""
    if len(np.unique(tall.labels)) - 1 < _LEAST_INNER_FOLDS:
        return False
    labels = partition_labels(folding.split(tall.aligned.ids), tall.aligned.n)
    return labels is not None and np.array_equal(labels, tall.labels)


def _remaining_folds(labels: Array, left_out: tuple[int, ...]) -> list[Fold]:
    """The other folds, as positions among the samples that remain."""
    return folds_by_label(labels[~np.isin(labels, left_out)])


def _tall_folds(aligned: AlignedViews, folds: Sequence[Fold], linear: bool) -> TallFolds | None:
    if not (is_tall(aligned) and 1 < len(folds) <= _MOST_FOLDS_IN_ONE_PASS):
        return None
    labels = partition_labels(list(folds), aligned.n)
    if labels is None:
        return None
    return TallFolds(aligned, labels, FoldMoments(aligned, labels) if linear else None)


def _train(aligned: AlignedViews, linear: bool, tall: TallFolds | None, left_out: tuple[int, ...]) -> TrainingSet:
    """From the folds' cross-products where there are any, and otherwise from the rows."""
    if tall is None or tall.moments is None:
        return replace(train_on(aligned, linear), tall_folds=tall, left_out=left_out)
    adjustments, covariances = tall.moments.learn(left_out)
    return TrainingSet(aligned, adjustments, covariances, tall_folds=tall, left_out=left_out)


def _splits(
    aligned: AlignedViews,
    folds: Sequence[Fold],
    linear: bool,
    tall: TallFolds | None,
    already_out: tuple[int, ...] = (),
) -> list[MakeSplit]:
    """`already_out` are the folds of `tall` that `aligned` lacks. The others keep the numbers they have there."""
    if linear and len(folds) > _MOST_FOLDS_IN_ONE_PASS:
        return _many_splits(aligned, folds)

    def split(number: int, fold: Fold) -> Split:
        training = _train(aligned.take(fold.train), linear, tall, left_out=(*already_out, number))
        return Split(train=training, test=aligned.take(fold.test))

    numbers = [number for number in range(len(folds) + len(already_out)) if number not in already_out]
    return [partial(split, number, fold) for number, fold in zip(numbers, folds, strict=True)]


def _many_splits(aligned: AlignedViews, folds: Sequence[Fold]) -> list[MakeSplit]:
    """As for leave-one-out: each training set is derived from that of all the samples, where it can be."""
    if is_tall(aligned):
        train_on_fold = partial(_downdated, FoldMoments(aligned, np.zeros(aligned.n, dtype=int)))
    else:
        train_on_fold = partial(_with_shared_grams, aligned, _sample_grams(aligned))

    def split(fold: Fold) -> Split:
        test = aligned.take(fold.test)
        return Split(train=train_on_fold(fold, test), test=test)

    return [partial(split, fold) for fold in folds]


def _downdated(whole: FoldMoments, fold: Fold, test: AlignedViews) -> TrainingSet:
    """Only the test samples are read."""
    learnt = None
    if fold.listed_train is None and fold.n_train > whole.width:
        learnt = whole.learn_without(test)
    if learnt is None:
        return train_on(whole.aligned.take(fold.train))
    adjustments, covariances = learnt
    return TrainingSet(whole.aligned, adjustments, covariances, fold=fold)


def _sample_grams(aligned: AlignedViews) -> dict[int, Array]:
    """XX' of each wide, unscaled view. A scaled one has none to share, as each fold weights its features anew."""
    if aligned.gaps != "filled" or aligned.n > DIRECT_LIMIT:
        return {}
    grams = {}
    for index, matrix in enumerate(aligned.matrices):
        n_features = matrix.shape[1]
        is_worth_sharing = n_features > aligned.n and aligned.n**2 * n_features >= _LEAST_WORK_TO_SHARE
        if is_worth_sharing and not aligned.scale[index]:
            grams[index] = adjustment_from_rows(aligned, index).apply(matrix, aligned.covariates).gram(0)
    return grams


def _with_shared_grams(aligned: AlignedViews, grams: dict[int, Array], fold: Fold, test: AlignedViews) -> TrainingSet:
    """With H the projection on a fold's `[1, covariates]`, its Gram matrix is (I - H) G (I - H), for its part of G."""
    rows = fold.train
    training = train_on(aligned.take(rows))
    if not grams or training.covariances.joint is not None:
        return training
    design = np.column_stack([np.ones(len(rows)), training.aligned.covariates])
    smoother = invert_covariates(design.T @ design) @ design.T
    for index, whole in grams.items():
        gram = whole[np.ix_(rows, rows)]
        gram -= design @ (smoother @ gram)
        gram -= (gram @ smoother.T) @ design.T
        if np.trace(gram) > LEAST_LEFT * np.trace(whole):
            training.covariances.know_gram(index, gram / (len(rows) - 1))
    return training


def _adjusted(aligned: AlignedViews, adjustments: list[Adjustment]) -> list[LazyMatrix]:
    return [
        adjustment.apply(matrix, aligned.covariates)
        for adjustment, matrix in zip(adjustments, aligned.matrices, strict=True)
    ]


def _rows_as_factors(matrices: list[LazyMatrix], n: int) -> list[Operator]:
    """F = X / sqrt(n - 1), so that F'F is the covariance."""
    return [matrix.scaled(1 / np.sqrt(n - 1)).settled() for matrix in matrices]


def _pairwise_covariances(matrices: list[LazyMatrix], sd: list[Array]) -> Covariances:
    """Each pair of features' covariance, over the samples in which both were observed."""
    observed = [replace(matrix, fill=None) for matrix in matrices]
    covariance, _ = pairwise_moments(observed, observed)

    def make_factors() -> list[Operator]:
        n_bytes = _COPIES_TO_DECOMPOSE * covariance.nbytes
        require_memory(n_bytes, "Pairwise covariances", 'set `missing` to "mean"')
        # Pairwise covariances need not be those of any data. Dropping the negative eigenvalues gives the nearest
        # matrix that is (Higham 1988).
        values, vectors = np.linalg.eigh(covariance)
        kept = values > EIGENVALUE_ROUNDING * values[-1]
        root = (vectors[:, kept] * np.sqrt(values[kept])).T
        return split(root, spans([len(part) for part in sd]))

    return Covariances(sd, make_factors, joint=covariance)
