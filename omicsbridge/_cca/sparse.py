"""Sparse CCA (Witten, Tibshirani and Hastie 2009): the most covariance for weights of bounded L1 norm."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._linalg.types import Array
from .ascent import Penalty, unit_columns
from .cohort import Cohort
from .method import UNSTORED, Method, Solution
from .problem import Problem
from .sparse_components import ONE_START, Breadth, SparseSearch, warm_starts
from .training import Training

_USUAL_SPARSITY = 0.3  # PMA's
_LEAST_FEATURES = 3  # the default bound admits this many of equal weight, however narrow the view


@dataclass
class L1Bound(Penalty):
    bound: float | Array  # one, or one for each problem
    nonnegative: bool

    def maximise(self, gradient: Array) -> Array:
        from .thresholds import bounded_unit_rows

        rows = np.ascontiguousarray(gradient.T)
        bounded_unit_rows(rows, np.full(len(rows), self.bound, dtype=float), self.nonnegative)
        return rows.T


@dataclass
class KeepLargest(Penalty):
    """A soft threshold at the first value left out, which leaves exactly `count` features."""

    count: int
    nonnegative: bool

    def maximise(self, gradient: Array) -> Array:
        weights = np.zeros_like(gradient)
        for column, values in enumerate(gradient.T):
            size = np.maximum(values, 0) if self.nonnegative else np.abs(values)
            margin, last = 1e-12 * size.max(), np.partition(size, -self.count)[-self.count]
            above, tied = np.flatnonzero(size > last + margin), np.flatnonzero(np.abs(size - last) <= margin)
            kept = np.append(above, tied[: self.count - len(above)])
            level = size[size < last - margin].max(initial=0)
            weights[kept, column] = np.copysign(size[kept] - level, values[kept])
        return unit_columns(weights)


@dataclass(frozen=True)
class Sparse(Method):
    sparsity: tuple[Any, ...]
    n_features: tuple[Any, ...]  # a count, or a tuple of one for each component; zero where `sparsity` rules
    nonnegative: tuple[bool, ...]
    connections: Array
    max_iter: int
    tol: float
    deflation: str
    several_starts: bool
    init: tuple[Array, ...] | None = field(default=None, metadata=UNSTORED)

    def check(self, cohort: Cohort) -> None:
        for name, count, most in zip(cohort.names, self.n_features, cohort.n_varying, strict=True):
            if np.max(count) > most:
                raise ValueError(f"`n_features` is {np.max(count)}, but view {name!r} has {most} features that vary.")
        for name, start, width in zip(cohort.names, self.init or (), cohort.widths, strict=False):
            if len(start) != width:
                raise ValueError(f"`init` has {len(start)} rows for the {width} features of view {name!r}.")

    @property
    def _n_counts(self) -> int | None:
        """How many components `n_features` lists, if it differs by component."""
        return len(self.n_features[0]) if isinstance(self.n_features[0], tuple) else None

    def most_components(self, cohort: Cohort) -> int:
        most = super().most_components(cohort)
        return min(most, self._n_counts or most)

    def for_search(self) -> Self:
        return replace(self, several_starts=False)  # each penalty starts from the last one's answer

    def resolved(self, training: Training) -> Self:
        sparsity = tuple(
            float(np.clip(np.sqrt(_LEAST_FEATURES / max(width, 1)), _USUAL_SPARSITY, 1)) if share == "auto" else share
            for share, width in zip(self.sparsity, training.problem.n_varying, strict=True)
        )
        return replace(self, sparsity=sparsity)

    def penalties(self, problem: Problem, component: int = 0) -> list[Penalty]:
        counts = [count[component] if isinstance(count, tuple) else count for count in self.n_features]
        # No unit vector has an L1 norm below 1, so the strongest penalty keeps one feature.
        return [
            KeepLargest(count, positive) if count else L1Bound(max(share * np.sqrt(width), 1.0), positive)
            for share, count, positive, width in zip(
                self.sparsity, counts, self.nonnegative, problem.n_varying, strict=True
            )
        ]

    def fit(self, training: Training, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        problem, n_views = training.problem, len(self.sparsity)
        if self.init is not None and min(part.shape[1] for part in self.init) < k:
            raise ValueError(f"`init` needs a column for each of the {k} components.")
        search = SparseSearch(
            problem,
            lambda component, _: self.penalties(problem, component),
            self.connections,
            self.deflation,
            self.max_iter,
            self.tol,
            rough,
            [1.0] * n_views,
            (Breadth(4, 2), Breadth(2, 1)) if self.several_starts else (ONE_START, ONE_START),
            both_signs=any(self.nonnegative),
            cumulative=n_views == 2,  # as PMA's CCA and MultiCCA each do
        )
        # Given starts may have seen the held-out samples.
        given = warm_starts(start, k) if rough or self.init is None else self.init
        solution, _ = search.run(k, given, comparable=self._n_counts is None)
        solution.values = solution.values * (training.cohort.n - 1)
        solution.params = {**self.settings(), **solution.params}
        return solution
