"""CCA that selects groups of features, and features within them. The penalties are in `penalties/`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from omicsbridge._arguments import (
    check_choice,
    check_count,
    check_fraction,
    check_positive,
    choices_of,
    fractions_per_view,
)
from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.links import read_links
from omicsbridge._cca.data.training import TrainingSet, is_cheaper_as_rows
from omicsbridge._cca.encoders import UNSTORED
from omicsbridge._cca.grid import Axis, Tunable
from omicsbridge._cca.penalties.deflated import Deflated
from omicsbridge._cca.penalties.exclusive import Exclusive
from omicsbridge._cca.penalties.feature_groups import Groups
from omicsbridge._cca.penalties.group import GroupLasso, GroupPenalty
from omicsbridge._cca.penalties.shrinkage import resolve_shrinkage
from omicsbridge._cca.penalties.spreads import objective_gain, variate_gains
from omicsbridge._cca.solvers.ascent import Components
from omicsbridge._cca.solvers.sparse_components import SCORING_TOL, DeflationName, SparseComponents, SparseSolver
from omicsbridge._cca.solvers.starts import ONE_START, Breadth
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError
from omicsbridge._types import Auto, AutoFraction, Connections, FeatureGroups, PerView

from .base import Columns, Context, Members, Method, Solution, views_at_auto, without_auto
from .grouping import group_tables, groups_from_state, groups_state, settled_groups
from .ridge import SHRINKAGE, require_enough_samples
from .sparse import warm_starts

type Within = Literal["exclusive", "lasso"]

_GROUP_PENALTY = Tunable("group_penalty", check_fraction)
_FEATURE_PENALTY = Tunable("feature_penalty", check_fraction)
_GROUP_GRID = (0.02, 0.1, 0.2, 0.35, 0.6)
_FEATURE_GRID = (0.01, 0.05, 0.15, 0.3, 0.5)


@dataclass(frozen=True)
class GroupSparse(Method):
    name = "group_sparse_cca"
    selects_features = True
    tunables = (_GROUP_PENALTY, _FEATURE_PENALTY, SHRINKAGE)
    searches_autos = True

    within: Within
    group_penalty: tuple[AutoFraction, ...]
    feature_penalty: tuple[AutoFraction, ...]
    shrinkage: tuple[AutoFraction, ...]
    connections: Array
    max_iter: int
    tol: float
    rng: int
    deflation: DeflationName
    several_starts: bool = True
    groups: tuple[Members | Auto, ...] = field(default=(), metadata=UNSTORED)  # `state` stores them itself

    @classmethod
    def from_arguments(
        cls,
        context: Context,
        /,
        *,
        groups: PerView[FeatureGroups],
        within: Within,
        group_penalty: PerView[AutoFraction],
        feature_penalty: PerView[AutoFraction],
        shrinkage: PerView[AutoFraction],
        connections: Connections | None,
        deflation: DeflationName,
        max_iter: int,
        tol: float,
    ) -> Self:
        names = context.view_names
        check_choice("within", within, choices_of(Within))
        levels = fractions_per_view("shrinkage", shrinkage, names)
        if within == "lasso":
            if set(levels) - {"auto", 1}:
                raise InputError(
                    "lasso_with_shrinkage",
                    '`within` "lasso" treats features as orthogonal, which is `shrinkage` 1.',
                    'use "exclusive" for less',
                )
            levels = (1.0,) * len(names)
        return cls(
            within=within,
            group_penalty=fractions_per_view("group_penalty", group_penalty, names),
            feature_penalty=fractions_per_view("feature_penalty", feature_penalty, names),
            shrinkage=levels,
            connections=read_links(connections, names),
            max_iter=check_count("max_iter", max_iter),
            tol=check_positive("tol", tol, or_zero=True),
            rng=context.seed,
            deflation=check_choice("deflation", deflation, choices_of(DeflationName)),
            groups=context.read_groups(groups),
        )

    @property
    def _unpenalised_shrinkage(self) -> list[AutoFraction]:
        """A view that no penalty holds back keeps its own shrinkage, and the others count as fully shrunk."""
        levels = []
        for level, by_group, by_feature in zip(self.shrinkage, self.group_penalty, self.feature_penalty, strict=True):
            levels.append(level if by_group == by_feature == 0 else 1.0)
        return levels

    def check(self, aligned: AlignedViews) -> None:
        require_enough_samples(self._unpenalised_shrinkage, aligned)

    def trains_on_covariances(self, aligned: AlignedViews) -> bool:
        return not is_cheaper_as_rows(aligned)

    def relative_views(self, n_views: int) -> list[int]:
        """No shrinkage means the same in any units, and the lasso's is not the user's choice."""
        return [view for view, t in enumerate(self.shrinkage) if t in ("auto", 0) or self.within == "lasso"]

    def resolved(self, training: TrainingSet) -> Self:
        training = training.divided_by(self.spreads)
        _ = training.covariances.factors_by_column  # the fit needs them, and the shrinkage is quicker with them
        groups = settled_groups(self.groups, training.covariances, self.rng)
        return replace(self, groups=groups, shrinkage=resolve_shrinkage(self.shrinkage, training))

    @property
    def feature_groups(self) -> tuple[Members, ...]:
        """Once `resolved` has learnt those that were "auto"."""
        return tuple(members for members in self.groups if members != "auto")

    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        covariances = training.divided_by(self.spreads).covariances
        groups = [Groups.of(members, sd > 0) for members, sd in zip(self.feature_groups, covariances.sd, strict=True)]
        n_rows = min(training.n, sum(map(len, covariances.sd)))

        def penalties(component: int, factors: Sequence[Deflated]) -> list[GroupPenalty]:
            return [self._penalty(view, groups[view], factor, n_rows) for view, factor in enumerate(factors)]

        solver = SparseSolver(
            covariances=covariances,
            make_penalties=penalties,
            links=self.connections,
            deflation=self.deflation,
            max_iter=self.max_iter,
            tol=self.tol,
            rough=rough,
            # A start that is not overfitted shows the first thresholds what matters.
            start_shrinkage=without_auto(self._unpenalised_shrinkage),
            first_breadth=Breadth(directions=3, features=0) if self.several_starts else ONE_START,
            later_breadth=ONE_START,
        )
        found = solver.solve(k, self._warm_starts(start, k))
        if self.spreads:
            found = self._in_own_units(found)
        return Solution(
            method=self,
            encoders=found.encoders,
            values=found.components.values,
            converged=found.components.converged,
            vanished=found.vanished,
            details=found.details,
            tables={} if rough else _group_tables(training.aligned.names, groups, found.components),
        )

    @property
    def gains(self) -> tuple[Array, float]:
        """From the views over their spreads to the views themselves: for each one's weights, and for the objective."""
        spreads = self.spreads_of(len(self.shrinkage))
        of_variates = variate_gains(without_auto(self.shrinkage), spreads)
        return np.divide(of_variates, spreads), objective_gain(of_variates)

    def _warm_starts(self, start: Solution | None, k: int) -> list[Array] | None:
        starts = warm_starts(start, k)
        if start is None or starts is None or not self.spreads:
            return starts
        assert isinstance(start.method, GroupSparse)
        gains, _ = start.method.gains
        return [weights / gain for weights, gain in zip(starts, gains, strict=True)]

    def _in_own_units(self, found: SparseComponents) -> SparseComponents:
        gains, of_objective = self.gains
        levels = {}
        for name, by_view in found.components.levels.items():
            power = 2 if name == "alpha" and self.within == "exclusive" else 1  # of the weights, in that penalty
            levels[name] = tuple(level * of_objective / gain**power for level, gain in zip(by_view, gains, strict=True))
        components = replace(
            found.components,
            coefficients=[weights * gain for weights, gain in zip(found.components.coefficients, gains, strict=True)],
            values=found.components.values * of_objective,
            levels=levels,
        )
        encoders = [encoder.times(gain) for encoder, gain in zip(found.encoders, gains, strict=True)]
        return replace(found, components=components, encoders=encoders)

    def _penalty(self, view: int, groups: Groups, factor: Deflated, n_rows: int) -> GroupPenalty:
        by_group = float(self.group_penalty[view])
        by_feature = float(self.feature_penalty[view])
        if self.within == "lasso":
            return GroupLasso(groups, by_group, by_feature)
        shrinkage = float(self.shrinkage[view])
        return Exclusive(groups, by_group, by_feature, factor=factor, shrinkage=shrinkage, n_rows=n_rows)

    def default_grid(self, aligned: AlignedViews) -> tuple[Axis, ...]:
        by_group = [_GROUP_PENALTY.axis([view], _GROUP_GRID) for view in views_at_auto(self.group_penalty)]
        by_feature = [_FEATURE_PENALTY.axis([view], _FEATURE_GRID) for view in views_at_auto(self.feature_penalty)]
        return (*by_group, *by_feature)

    def for_search(self) -> Self:
        return replace(self, several_starts=False)  # each penalty starts from the last one's answer

    def for_scoring(self) -> Self:
        return replace(self, tol=max(self.tol, SCORING_TOL))

    def state(self) -> dict[str, Any]:
        return {**super().state(), "groups": groups_state(self.feature_groups)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return replace(super().from_state(state), groups=groups_from_state(state["groups"]))


def _group_tables(views: list[str], groups: list[Groups], found: Components) -> dict[str, Columns]:
    def copies(view: int, component: int) -> Array:
        penalty = found.penalties[component][view]
        assert isinstance(penalty, GroupPenalty)
        return penalty.copies

    return group_tables(views, groups, found.coefficients, copies)
