"""Sparse CCA (Witten, Tibshirani and Hastie 2009): the most covariance for weights of bounded L1 norm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._linalg.types import Array
from .ascent import Deflation, Penalty, ascend_components, unit_columns
from .closed_form import Objective
from .cohort import Cohort
from .method import UNSTORED, Method, Solution
from .problem import Problem
from .ridge import solve_ridge
from .training import Training

ROUGH_TOL = 1e-3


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


def dense_starts(problem: Problem, shrinkage: Sequence[float], k: int, links: Array, rough: bool) -> list[Array]:
    """The unpenalised solution: for two views and full shrinkage, the cross-covariance's singular vectors."""
    return solve_ridge(problem, shrinkage, k, Objective(links, tol=1e-5), rough=rough).weights


def warm_starts(start: Solution | None, k: int) -> list[Array] | None:
    return start.coefficients if start is not None and len(start.values) >= k else None


@dataclass(frozen=True)
class Sparse(Method):
    sparsity: tuple[float, ...]
    n_features: tuple[int, ...]  # zero where `sparsity` rules
    nonnegative: tuple[bool, ...]
    connections: Array
    max_iter: int
    tol: float
    init: tuple[Array, ...] | None = field(default=None, metadata=UNSTORED)

    def check(self, cohort: Cohort) -> None:
        for name, count, most in zip(cohort.names, self.n_features, cohort.n_varying, strict=True):
            if count > most:
                raise ValueError(f"`n_features` is {count}, but view {name!r} has {most} features that vary.")
        for name, start, width in zip(cohort.names, self.init or (), cohort.widths, strict=False):
            if len(start) != width:
                raise ValueError(f"`init` has {len(start)} rows for the {width} features of view {name!r}.")

    def penalties(self, problem: Problem) -> list[Penalty]:
        # No unit vector has an L1 norm below 1, so the strongest penalty keeps one feature.
        return [
            KeepLargest(count, positive) if count else L1Bound(max(share * np.sqrt(width), 1.0), positive)
            for share, count, positive, width in zip(
                self.sparsity, self.n_features, self.nonnegative, problem.n_varying, strict=True
            )
        ]

    def fit(self, training: Training, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        problem, penalties = training.problem, self.penalties(training.problem)
        if self.init is not None and min(part.shape[1] for part in self.init) < k:
            raise ValueError(f"`init` needs a column for each of the {k} components.")
        # Given starts may have seen the held-out samples.
        given = warm_starts(start, k) if rough or self.init is None else self.init
        first = given or dense_starts(problem, [1.0] * len(penalties), k, self.connections, rough)
        k = min(k, first[0].shape[1])
        signs = np.array([1.0, -1.0] if any(self.nonnegative) and not given else [1.0])
        found = ascend_components(
            problem.reused_factors,
            lambda _: penalties,
            lambda component, _: [part[:, [component]] * signs for part in first],
            training.cohort.widths,
            k,
            self.connections,
            Deflation(cumulative=len(penalties) == 2),  # as PMA's CCA and MultiCCA each do
            self.max_iter,
            max(self.tol, ROUGH_TOL) if rough else self.tol,
        )
        solution = Solution.linear(
            found.coefficients, found.values * (training.cohort.n - 1), **self.settings(), **found.params
        )
        solution.vanished = len(found.values) < k
        return solution
