"""CCA that selects groups of features, and features within them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._linalg.types import Array
from .ascent import Deflation, ascend_components
from .closed_form import Objective
from .cohort import Cohort
from .feature_groups import Groups, learn_groups
from .group_penalties import Exclusive, GroupLasso
from .method import UNSTORED, Method, Solution
from .ridge import Ridge
from .shrinkage import resolve_shrinkage
from .sparse import ROUGH_TOL, dense_starts, warm_starts
from .training import Training


@dataclass(frozen=True)
class GroupSparse(Method):
    groups: tuple[Any, ...] = field(metadata=UNSTORED)  # for each view: feature positions by group name, or "auto"
    within: str
    group_penalty: tuple[float, ...]
    feature_penalty: tuple[float, ...]
    shrinkage: tuple[Any, ...]
    connections: Array
    max_iter: int
    tol: float
    rng: int

    def _unpenalised(self) -> Ridge:
        """The views that no penalty holds back must still have samples enough."""
        penalties = zip(self.shrinkage, self.group_penalty, self.feature_penalty, strict=True)
        return Ridge(
            tuple(t if group == feature == 0 else 1.0 for t, group, feature in penalties), Objective(self.connections)
        )

    def check(self, cohort: Cohort) -> None:
        self._unpenalised().check(cohort)

    def resolved(self, training: Training) -> Self:
        problem = training.problem
        groups = tuple(
            learn_groups(problem.factors[index], problem.sd[index], self.rng) if named == "auto" else named
            for index, named in enumerate(self.groups)
        )
        return replace(self, groups=groups, shrinkage=resolve_shrinkage(self.shrinkage, training))

    def fit(self, training: Training, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        problem, made = training.problem, []
        groups = [Groups.of(named, sd > 0) for named, sd in zip(self.groups, problem.sd, strict=True)]

        def make_penalties(_: list[Array]) -> list[GroupLasso]:
            made.append([self._penalty(index, view_groups, training) for index, view_groups in enumerate(groups)])
            return made[-1]

        # A start that is not overfitted shows the first thresholds which features matter.
        shrinkage = self._unpenalised().shrinkage
        first = warm_starts(start, k) or dense_starts(problem, shrinkage, k, self.connections, rough)
        k = min(k, first[0].shape[1])
        found = ascend_components(
            problem.reused_factors,
            make_penalties,
            lambda component, _: [part[:, [component]] for part in first],
            training.cohort.widths,
            k,
            self.connections,
            Deflation(cumulative=True),
            self.max_iter,
            max(self.tol, ROUGH_TOL) if rough else self.tol,
        )
        solution = Solution.linear(found.coefficients, found.values, **self.settings(), **found.params)
        solution.vanished = len(found.values) < k
        if not rough:
            solution.tables = _group_tables(
                training.cohort.names, groups, made[: len(found.values)], found.coefficients
            )
        return solution

    def _penalty(self, index: int, groups: Groups, training: Training) -> GroupLasso:
        fractions = self.group_penalty[index], self.feature_penalty[index]
        if self.within == "lasso":
            return GroupLasso(groups, *fractions)
        return Exclusive(
            groups, *fractions, factor=training.problem.reused_factors[index], shrinkage=self.shrinkage[index]
        )


def _group_tables(
    views: list[str], groups: list[Groups], penalties: list[list[GroupLasso]], weights: list[Array]
) -> dict[str, Any]:
    """The named groups, ranked in each component; and their members, from which the fit can be repeated."""
    ranking: list[tuple[Any, ...]] = []
    members: list[tuple[Any, ...]] = []
    for index, (view, found) in enumerate(zip(views, groups, strict=True)):
        named = slice(len(found.names))
        names, sizes = np.array(found.names, dtype=object), found.sizes[named]
        members += ((view, *pair) for pair in zip(names.repeat(sizes), found.members.tolist(), strict=False))
        for component, row in enumerate(penalties):
            copies = row[index].copies
            scale = np.linalg.norm(weights[index][:, component]) / np.linalg.norm(np.bincount(found.members, copies))
            norms, selected = found.norms(copies)[named] * scale, np.add.reduceat(copies != 0, found.edges[:-1])
            ranking += (
                (view, f"CC{component + 1}", names[at], sizes[at], selected[at], norms[at], rank)
                for rank, at in enumerate(np.argsort(-norms, kind="stable"), 1)
            )
    return {
        "groups": _columns(ranking, "view", "component", "group", "size", "n_selected", "norm", "rank"),
        "group_members": _columns(members, "view", "group", "position"),
    }


def _columns(rows: list[tuple[Any, ...]], *names: str) -> dict[str, list[Any]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
