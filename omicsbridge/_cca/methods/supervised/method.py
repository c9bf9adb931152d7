"""Supervised CCA: a small signature across the views that predicts a class or a number."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from omicsbridge._arguments import check_count, check_flag, check_fraction, check_positive, is_auto, per_view
from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.folds import DEFAULT_FOLDS, Fold, Folding
from omicsbridge._cca.data.links import all_linked
from omicsbridge._cca.data.training import MakeSplit, TrainingSet, is_cheaper_as_rows, train_on, train_with_folds
from omicsbridge._cca.encoders import UNSTORED
from omicsbridge._cca.methods.base import DEFAULT_COMPONENTS, Columns, Context, Members, Method, Solution
from omicsbridge._cca.methods.counts import Counts, count_in, feature_counts, n_listed, require_enough_features
from omicsbridge._cca.methods.grouping import group_tables, groups_from_state, groups_state, settled_groups
from omicsbridge._cca.outcome_model import OutcomeLink, Rule
from omicsbridge._cca.penalties.counted_groups import KeepLargestInGroups
from omicsbridge._cca.solvers.ascent import Stopping
from omicsbridge._cca.solvers.sparse_components import ROUGH_TOL, SCORING_TOL
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError
from omicsbridge._types import Auto, FeatureGroups, PerView

from .rehearsal import InnerFold, Rehearsal, rehearse
from .signature import Signature, Trial

type SignatureSizes = int | Auto | Sequence[int]  # for one view: in every component, or in each
type CountGrid = Iterable[int] | Mapping[str, Iterable[int]] | None

_DEFAULT_GRID = (5, 10, 20, 40)
_LEAST_DEFAULT_COMPONENTS = 2  # so that the samples can be drawn
_MOST_COUPLED = 2  # views that pull on each one at full strength; many more would drown the outcome
_MOST_SCORING_SWEEPS = 30


@dataclass(frozen=True)
class Supervised(Method):
    name = "supervised_cca"
    needs_only_covariances = False
    selects_features = True

    n_features: tuple[Counts, ...]  # with 0 where a search is to choose
    grid: tuple[tuple[int, ...], ...]  # each view's candidates; empty where the user gave its number
    coupling: float
    balanced: bool
    max_iter: int
    tol: float
    rng: int
    groups: tuple[Members | Auto, ...] = field(default=(), metadata=UNSTORED)  # `state` stores them itself

    @classmethod
    def from_arguments(
        cls,
        context: Context,
        /,
        *,
        n_features: PerView[SignatureSizes],
        grid: CountGrid,
        groups: PerView[FeatureGroups],
        coupling: float,
        balanced: bool,
        max_iter: int,
        tol: float,
    ) -> Self:
        names = context.view_names
        asked = per_view("n_features", n_features, names)
        counts = feature_counts([None if is_auto(value) else value for value in asked])
        grids = per_view("grid", grid, names) if isinstance(grid, Mapping) else [grid] * len(names)
        return cls(
            n_features=counts,
            grid=tuple(() if np.any(given) else _checked_grid(own) for given, own in zip(counts, grids, strict=True)),
            coupling=check_fraction("coupling", coupling),
            balanced=check_flag("balanced", balanced),
            max_iter=check_count("max_iter", max_iter),
            tol=check_positive("tol", tol, or_zero=True),
            rng=context.seed,
            groups=context.read_groups(groups),
        )

    def check(self, aligned: AlignedViews) -> None:
        require_enough_features(self.n_features, aligned)

    def most_components(self, aligned: AlignedViews) -> int:
        most = super().most_components(aligned)
        return min(most, n_listed(self.n_features) or most)

    def default_components(self, aligned: AlignedViews) -> int:
        assert aligned.outcome is not None
        to_part_classes = min(aligned.outcome.n_classes - 1, DEFAULT_COMPONENTS)
        return n_listed(self.n_features) or max(to_part_classes, _LEAST_DEFAULT_COMPONENTS)

    def relative_views(self, n_views: int) -> range:
        return range(n_views)

    def resolved(self, training: TrainingSet) -> Self:
        covariances = training.divided_by(self.spreads).covariances
        return replace(self, groups=settled_groups(self.groups, covariances, self.rng))

    def before_own_search(self) -> Self:
        pairs = zip(self.n_features, self.grid, strict=True)
        return replace(self, n_features=tuple(0 if grid else counts for counts, grid in pairs))

    @property
    def feature_groups(self) -> tuple[Members, ...] | None:
        return self._members if any(self._members) else None

    @property
    def _members(self) -> tuple[Members, ...]:
        return tuple(members for members in self.groups if members != "auto")

    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        aligned = training.aligned.with_outcome_as_view()
        if all(np.all(counts) for counts in self.n_features):
            return self._solution(train_on(aligned, linear=not is_cheaper_as_rows(aligned)), k, None, rough=rough)
        whole, rehearsal = self._rehearsed(aligned, k)
        chosen = replace(self, n_features=tuple(map(tuple, rehearsal.counts.tolist())))
        return chosen._solution(whole, k, rehearsal, rough=rough)  # noqa: SLF001

    def _signature(self, training: TrainingSet, max_iter: int, tol: float) -> Signature:
        n_views = len(self.n_features)
        links = all_linked(n_views + 1)
        links[:-1, :-1] *= self.coupling * _MOST_COUPLED / max(n_views - 1, _MOST_COUPLED)
        divided = training.divided_by((*self.spreads, 1.0) if self.spreads else ())
        return Signature(divided, self._members, links, Stopping(max_iter, max(tol, self.tol)))

    def _rehearsed(self, aligned: AlignedViews, k: int) -> tuple[TrainingSet, Rehearsal]:
        def inner_fold(fold: Fold, make_split: MakeSplit) -> InnerFold:
            split = make_split()
            signature = self._signature(split.train, _MOST_SCORING_SWEEPS, SCORING_TOL)
            matrices = [matrix.settled() for matrix in signature.training.adjusted(split.test)]
            return InnerFold(signature, fold.test, matrices)

        def candidates(component: int) -> list[Sequence[int]]:
            by_view: list[Sequence[int]] = []
            for view, counts in enumerate(self.n_features):
                given = count_in(counts, component)
                sizes = np.clip([given] if given else self.grid[view], 1, max(aligned.n_varying[view], 1))
                by_view.append(np.unique(sizes).tolist())
            return by_view

        folds = Folding.within(aligned, DEFAULT_FOLDS, self.rng)
        whole, splits = train_with_folds(aligned, folds, linear=not is_cheaper_as_rows(aligned))
        return whole, rehearse(whole, list(map(inner_fold, folds, splits, strict=True)), candidates, k)

    def _solution(self, whole: TrainingSet, k: int, rehearsal: Rehearsal | None, *, rough: bool) -> Solution:
        signature = self._signature(whole, self.max_iter, ROUGH_TOL if rough else 0.0)
        trials: list[Trial] = []
        for component in range(k):
            trial = signature.try_next([[count_in(counts, component)] for counts in self.n_features])
            if not signature.keep(trial, runs=[0] * len(self.n_features)):
                break
            trials.append(trial)

        ascents = [trial.ascent for trial in trials]
        encoders = signature.encoders()
        # The encoders are applied to the views before any division by their spreads.
        spreads = self.spreads_of(len(encoders))
        slopes = [signature.slopes(view, encoder.coefficients) / spreads[view] for view, encoder in enumerate(encoders)]
        no_weights = np.zeros((whole.aligned.widths[-1], 0))
        outcome_weights = np.hstack([no_weights, *(ascent.weights[-1] for ascent in ascents)])
        return Solution(
            method=self,
            encoders=encoders,
            values=np.array([np.vdot(sum(ascent.scores[:-1]), ascent.scores[-1]) for ascent in ascents]),
            converged=all(ascent.converged for ascent in ascents),
            details={"n_iter": np.array([ascent.n_iter for ascent in ascents], dtype=int)},
            tables={} if rough else self._tables(signature, trials, rehearsal),
            outcome=OutcomeLink(whole.adjustments[-1], outcome_weights),
            learn_rule=partial(self._rule, whole.aligned, np.array(slopes), rehearsal),
        )

    def _rule(self, aligned: AlignedViews, slopes: Array, rehearsal: Rehearsal | None) -> Rule:
        assert aligned.outcome is not None
        if rehearsal is None:
            _, rehearsal = self._rehearsed(aligned, slopes.shape[1])
        return Rule.learn(slopes, rehearsal.guesses, aligned.outcome, balanced=self.balanced)

    def _tables(self, signature: Signature, trials: list[Trial], rehearsal: Rehearsal | None) -> dict[str, Columns]:
        views = signature.training.aligned.names[:-1]
        tables: dict[str, Columns] = {}
        if rehearsal is not None:
            tried = sorted(row for row in rehearsal.tried if self.grid[row.view])
            tables["tuning"] = {
                "view": [views[row.view] for row in tried],
                "component": [f"CC{row.component + 1}" for row in tried],
                **{name: [getattr(row, name) for row in tried] for name in tried[0]._fields[2:]},
            }
        if self.feature_groups is not None:

            def copies(view: int, component: int) -> Array:
                penalty = trials[component].penalties[view]
                assert isinstance(penalty, KeepLargestInGroups)
                return penalty.copies(signature.weights[view][:, component])

            tables |= group_tables(views, signature.groups, signature.weights, copies)
        return tables

    def state(self) -> dict[str, Any]:
        return {**super().state(), "groups": groups_state(self._members)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return replace(super().from_state(state), groups=groups_from_state(state["groups"]))


def _checked_grid(grid: Iterable[int] | None) -> tuple[int, ...]:
    if grid is None:
        return _DEFAULT_GRID
    sizes = list(grid) if np.iterable(grid) and not isinstance(grid, str) else []
    if not sizes:
        raise InputError("empty_axis", "`grid` must list values for {setting!r}.", setting="n_features")
    return tuple(sorted({check_count("grid", size) for size in sizes}))
