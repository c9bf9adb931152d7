"""Sparse CCA (Witten, Tibshirani and Hastie 2009): the most covariance for weights of bounded L1 norm.

maximise  u' X' Y v   subject to  |u|2 <= 1,  |u|1 <= sparsity * sqrt(p),  and likewise for v
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from omicsbridge._arguments import (
    check_choice,
    check_count,
    check_flag,
    check_fraction,
    check_positive,
    choices_of,
    fractions_per_view,
    per_view,
)
from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.covariances import Covariances
from omicsbridge._cca.data.links import read_links
from omicsbridge._cca.data.training import TrainingSet, is_cheaper_as_rows
from omicsbridge._cca.encoders import UNSTORED
from omicsbridge._cca.grid import Axis, Search, Tunable
from omicsbridge._cca.penalties.base import Penalty
from omicsbridge._cca.penalties.l1 import KeepLargest, L1Bound
from omicsbridge._cca.penalties.spreads import objective_gain
from omicsbridge._cca.solvers.sparse_components import SCORING_TOL, DeflationName, SparseSolver
from omicsbridge._cca.solvers.starts import ONE_START, Breadth
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError
from omicsbridge._types import AutoFraction, Connections, Matrix, PerView

from .base import Context, Method, Solution, views_at_auto, without_auto
from .counts import Counts, FeatureCounts, count_in, feature_counts, n_listed, require_enough_features

_SPARSITY = Tunable("sparsity", check_fraction, stronger_when_smaller=True)
_N_FEATURES = Tunable("n_features", check_count, stronger_when_smaller=True)
_USUAL_SPARSITY = 0.3  # PMA's
_MOST_SWEEPS_AS_IN_PMA = 200  # a fit that may stop this short of its limit takes PMA's own steps, so as to equal it
_LEAST_FEATURES = 3  # the default bound admits this many of equal weight, however narrow the view

# The default grid runs from about two features of equal weight (an L1 norm of 1.5) to nearly all.
_LEAST_GRID_NORM = 1.5
_LEAST_GRID_SPARSITY = 0.03
_MOST_GRID_SPARSITY = 0.9
_GRID_SIZE = 7


def warm_starts(start: Solution | None, k: int) -> list[Array] | None:
    """A nearby solution's coefficients, if it has components enough."""
    if start is None or len(start.values) < k:
        return None
    return [encoder.solved for encoder in start.encoders if encoder.solved is not None]


@dataclass(frozen=True)
class Sparse(Method):
    name = "sparse_cca"
    selects_features = True
    tunables = (_SPARSITY, _N_FEATURES)

    sparsity: tuple[AutoFraction, ...]
    n_features: tuple[Counts, ...]  # with 0 where `sparsity` rules
    nonnegative: tuple[bool, ...]
    connections: Array
    max_iter: int
    tol: float
    deflation: DeflationName
    several_starts: bool = True
    init: tuple[Array, ...] | None = field(default=None, metadata=UNSTORED)

    @classmethod
    def from_arguments(
        cls,
        context: Context,
        /,
        *,
        sparsity: PerView[AutoFraction],
        n_features: PerView[FeatureCounts],
        nonnegative: PerView[bool],
        connections: Connections | None,
        deflation: DeflationName,
        init: PerView[Matrix] | None,
        max_iter: int,
        tol: float,
    ) -> Self:
        names = context.view_names
        bounds = fractions_per_view("sparsity", sparsity, names)
        if 0 in bounds:
            raise InputError(
                "no_feature_left",
                "`sparsity` 0 would leave no feature. It runs from just above 0 (one feature) to 1 (all).",
            )
        signs = per_view("nonnegative", nonnegative, names, default=False)
        return cls(
            sparsity=bounds,
            n_features=feature_counts(per_view("n_features", n_features, names)),
            nonnegative=tuple(check_flag("nonnegative", flag) for flag in signs),
            connections=read_links(connections, names),
            max_iter=check_count("max_iter", max_iter),
            tol=check_positive("tol", tol, or_zero=True),
            deflation=check_choice("deflation", deflation, choices_of(DeflationName)),
            init=None if init is None else _starts(init, context),
        )

    def check(self, aligned: AlignedViews) -> None:
        require_enough_features(self.n_features, aligned)
        if self.init is None:
            return
        for name, start, width in zip(aligned.names, self.init, aligned.widths, strict=True):
            if len(start) != width:
                raise InputError(
                    "init_of_wrong_shape",
                    "`init` has {n_rows} rows for the {width} features of view {view!r}.",
                    n_rows=len(start),
                    width=width,
                    view=name,
                )

    def trains_on_covariances(self, aligned: AlignedViews) -> bool:
        return not is_cheaper_as_rows(aligned)

    def most_components(self, aligned: AlignedViews) -> int:
        most = super().most_components(aligned)
        return min(most, n_listed(self.n_features) or most)

    def relative_views(self, n_views: int) -> range:
        """Units would weight the views in a sum over several pairs. With cross deflation they do, as in PMA."""
        return range(n_views if self.deflation == "block" or n_views == 2 else 0)

    def resolved(self, training: TrainingSet) -> Self:
        sparsity = list(self.sparsity)
        for view in views_at_auto(sparsity):
            # m equal weights of unit length have an L1 norm of sqrt(m).
            width = max(training.covariances.n_varying[view], 1)
            sparsity[view] = float(np.clip(np.sqrt(_LEAST_FEATURES / width), _USUAL_SPARSITY, 1))
        return replace(self, sparsity=tuple(sparsity))

    def penalties(self, covariances: Covariances, component: int = 0) -> list[Penalty]:
        penalties: list[Penalty] = []
        for view, sparsity in enumerate(without_auto(self.sparsity)):
            count = count_in(self.n_features[view], component)
            if count:
                penalties.append(KeepLargest(count, self.nonnegative[view]))
                continue
            # No unit vector has an L1 norm below 1, so the strongest penalty keeps one feature.
            bound = max(sparsity * np.sqrt(np.count_nonzero(covariances.sd[view])), 1.0)
            penalties.append(L1Bound(float(bound), self.nonnegative[view]))
        return penalties

    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        covariances = training.divided_by(self.spreads).covariances
        n_views = len(self.sparsity)
        if self.init is not None and min(part.shape[1] for part in self.init) < k:
            raise InputError("init_of_wrong_shape", "`init` needs a column for each of the {k} components.", k=k)
        solver = SparseSolver(
            covariances=covariances,
            make_penalties=lambda component, _: self.penalties(covariances, component),
            links=self.connections,
            deflation=self.deflation,
            max_iter=self.max_iter,
            tol=self.tol,
            rough=rough,
            start_shrinkage=[1.0] * n_views,
            first_breadth=Breadth(directions=4, features=2) if self.several_starts else ONE_START,
            later_breadth=Breadth(directions=2, features=1) if self.several_starts else ONE_START,
            both_signs=self.fixes_signs,
            cumulative=n_views == 2,  # as PMA's CCA and MultiCCA each do
            relaxed=self.deflation == "block" or self.max_iter > _MOST_SWEEPS_AS_IN_PMA,
        )
        # The user's starts may have seen the samples that a fold holds out.
        starts = warm_starts(start, k) if rough or self.init is None else self.init
        found = solver.solve(k, starts, comparable=n_listed(self.n_features) is None)
        values = found.components.values * objective_gain(self.spreads_of(n_views))
        return Solution(
            method=self if self.init is None else replace(self, init=None),
            encoders=found.encoders,
            values=values * (training.n - 1),  # u' X' Y v, as PMA reports it
            converged=found.components.converged,
            vanished=found.vanished,
            details=found.details,
        )

    @property
    def fixes_signs(self) -> bool:
        return any(self.nonnegative)

    def default_grid(self, aligned: AlignedViews) -> tuple[Axis, ...]:
        axes = []
        for view in views_at_auto(self.sparsity):
            if np.any(self.n_features[view]):
                continue
            fewest = _LEAST_GRID_NORM / np.sqrt(aligned.n_varying[view])
            least = np.clip(fewest, _LEAST_GRID_SPARSITY, _MOST_GRID_SPARSITY)
            values = np.geomspace(least, _MOST_GRID_SPARSITY, _GRID_SIZE).round(3)
            axes.append(_SPARSITY.axis([view], values.tolist()))
        return tuple(axes)

    def check_search(self, search: Search) -> None:
        counted = {view for view, counts in enumerate(self.n_features) if np.any(counts)}
        counted |= search.views_of(_N_FEATURES.setting)
        if counted & search.views_of(_SPARSITY.setting):
            raise InputError(
                "setting_overridden",
                "`n_features` replaces `sparsity`, so tuning `sparsity` would do nothing.",
                "leave one out",
            )

    def for_search(self) -> Self:
        return replace(self, several_starts=False)  # each penalty starts from the last one's answer

    def for_scoring(self) -> Self:
        if np.any(self.n_features):  # such a fit is not over-relaxed, so a short step does not mean that it is near
            return self
        return replace(self, tol=max(self.tol, SCORING_TOL))


def _starts(init: PerView[Matrix], context: Context) -> tuple[Array, ...]:
    by_view = per_view("init", init, context.view_names)
    return tuple(
        _as_columns(order("init", start)) for order, start in zip(context.in_feature_order, by_view, strict=True)
    )


def _as_columns(start: object) -> Array:
    values = np.asarray(start)
    if values.ndim not in (1, 2) or values.dtype.kind not in "fiub":
        raise InputError("init_of_wrong_shape", "`init` must give every view a matrix of features x components.")
    return values.astype(float).reshape(len(values), -1)
