"""Classical, shrunk and multi-view CCA."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from .._linalg.decompose import top_singular_of_each
from .closed_form import Directions, Objective, solve_directly
from .cohort import Cohort
from .method import Method, Solution
from .problem import Problem
from .shrinkage import resolve_shrinkage
from .subspace import solve_by_products
from .training import Training


def solve_ridge(
    problem: Problem, shrinkage: Sequence[float], k: int, objective: Objective, *, rough: bool = False
) -> Directions:
    """The linear solver that every method starts from or ends with. It chooses its algorithm by shape."""
    if problem.is_direct:
        return solve_directly(problem, shrinkage, k, replace(objective, tol=1e-4) if rough else objective)
    return solve_by_products(problem.reused_factors, shrinkage, k, objective, 1e-2 if rough else 1e-6)


@dataclass(frozen=True)
class Ridge(Method):
    shrinkage: tuple[Any, ...]
    objective: Objective
    additive: bool = False  # report on the scaling of `S + lambda I`, as R's `rcc` does

    def is_degenerate(self, n_free: int, widths: Sequence[int]) -> bool:
        unshrunk = [width for width, t in zip(widths, self.shrinkage, strict=True) if t == 0]
        return any(width >= n_free - 1 for width in unshrunk) or any(
            p + q >= n_free for p, q in combinations(unshrunk, 2)
        )

    def check(self, cohort: Cohort) -> None:
        if self.is_degenerate(cohort.n_free, cohort.n_varying):
            sizes = " + ".join(map(str, cohort.n_varying))
            covariates = f" ({cohort.n_free} after covariates)" if cohort.n_free < cohort.n else ""
            raise ValueError(
                f"With `shrinkage` 0, {sizes} features and {cohort.n} samples{covariates}, the correlations would be 1 "
                'whatever the data. Set `shrinkage` to "auto" or above 0, or use fewer features.'
            )

    def shrinkage_for_prediction(self, solution: Solution) -> Sequence[float]:
        return solution.params["shrinkage"]

    def resolved(self, training: Training) -> Self:
        return replace(self, shrinkage=resolve_shrinkage(self.shrinkage, training))

    def fit(self, training: Training, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        _check_units(training, self.shrinkage)
        found = solve_ridge(training.problem, self.shrinkage, k, self.objective, rough=rough)
        factors = [np.sqrt(1 - t) if self.additive and t < 1 else 1.0 for t in self.shrinkage]
        weights = [w * f for w, f in zip(found.weights, factors, strict=True)]
        params = {**self.settings(), "converged": True, **found.params}
        solution = Solution.linear(weights, found.values * np.prod(factors), **params)
        solution.scores = found.scores and [s * f for s, f in zip(found.scores, factors, strict=True)]
        return solution

    def settings(self) -> dict[str, Any]:
        goal = self.objective
        group = {
            "objective": "maxvar" if goal.maxvar else "sumcor",
            "connections": goal.links,
            "max_iter": goal.max_iter,
            "tol": goal.tol,
        }
        return {"shrinkage": self.shrinkage, **({} if self.additive else group)}

    @classmethod
    def path(cls, candidates: Sequence[Self], training: Training, k: int) -> list[Solution]:
        """One decomposition of each view serves every shrinkage, and small problems are solved as one batch."""
        problem, levels = training.problem, np.array([candidate.shrinkage for candidate in candidates])
        if not (candidates[0].objective.is_pair and problem.is_direct and levels.all()):
            return super().path(candidates, training, k)
        spectra = problem.spectra(levels[0])
        gains = [
            1 / np.sqrt((1 - t[:, None]) * s.variances + t[:, None]) for s, t in zip(spectra, levels.T, strict=True)
        ]
        cross, k = spectra[0].scores.T @ spectra[1].scores, min(k, *(len(s.variances) for s in spectra))
        if k == 0:
            return super().path(candidates, training, 1)
        left, values, right = top_singular_of_each(cross, gains[0], gains[1], k)
        weights = [
            s.coefficients(np.hstack(list(z * g[:, :, None])))
            for s, z, g in zip(spectra, (left, right), gains, strict=True)
        ]
        return [Solution.linear([w[:, i * k : (i + 1) * k] for w in weights], row) for i, row in enumerate(values)]

    def degrees_of_freedom(self, training: Training, solution: Solution) -> float:
        if not training.problem.is_direct:
            raise ValueError('Views this large have no information criterion. Set `criterion` to "cv".')
        spectra = [(training.problem.spectrum(i, t), t) for i, t in enumerate(self.shrinkage)]
        return float(sum(max(1.0, (1 - t) * s.variances @ s.gains(t) ** 2) for s, t in spectra))


def _check_units(training: Training, shrinkage: Sequence[float]) -> None:
    for name, sd, t in zip(training.cohort.names, training.problem.sd, shrinkage, strict=True):
        if t > 0 and sd.any() and training.problem.covariance is None and sd.max() > 1e6 * np.median(sd[sd > 0]):
            raise ValueError(
                f"In view {name!r} one feature's spread is over a million times the typical one's, so shrinkage on "
                "unscaled data would lose the others to rounding. Rescale that feature, or turn `scale` on."
            )
