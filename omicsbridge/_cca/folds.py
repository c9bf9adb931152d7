"""Which samples are left out of which fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._linalg.types import Array
from .._messages import check_count

Fold = tuple[Array, Array]


@dataclass(frozen=True)
class Folding:
    """A number of folds, "loo" or a scikit-learn splitter. Samples of one group are kept together."""

    scheme: Any
    seed: int
    groups: Array | None = None  # integer codes, indexed by sample id

    def __post_init__(self) -> None:
        if not self.is_splitter and self.scheme != "loo":
            check_count("cv", self.scheme, least=2)

    @property
    def is_splitter(self) -> bool:
        return hasattr(self.scheme, "get_n_splits")

    @property
    def label(self) -> str | int:
        return repr(self.scheme) if self.is_splitter else self.scheme

    def split(self, ids: Array) -> list[Fold]:
        groups = None if self.groups is None else self.groups[ids]
        if self.is_splitter:
            # Splitters that stratify read `y`, and those that keep groups together read `groups`.
            by_group = "Group" in type(self.scheme).__name__
            target = groups if not by_group or groups is None else np.zeros(len(ids))
            try:
                return list(self.scheme.split(np.zeros((len(ids), 1)), target, groups if by_group else None))
            except ValueError as error:
                advice = "Labels come from `cv_groups`; a search also splits each training set of `heldout_cv`."
                raise ValueError(f"`cv` could not split {len(ids)} samples: {error} {advice}") from error
        _, unit = np.unique(ids if groups is None else groups, return_inverse=True)
        n_units = int(unit.max()) + 1
        n_folds = n_units if self.scheme == "loo" else min(int(self.scheme), n_units)
        labels = (np.random.default_rng(self.seed).permutation(n_units) % n_folds)[unit]
        return [(np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)) for fold in range(n_folds)]


def partition_labels(folds: list[Fold], n: int) -> Array | None:
    """Each sample's fold, if the test sets divide the samples and each training set is all the rest."""
    labels = np.full(n, -1)
    for fold, (train, test) in enumerate(folds):
        if len(train) + len(test) != n or (labels[test] >= 0).any():
            return None
        labels[test] = fold
    return labels if (labels >= 0).all() else None
