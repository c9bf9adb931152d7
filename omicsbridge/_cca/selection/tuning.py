"""A search over a method's penalties. It is itself a method, so its held-out folds each repeat the search."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.folds import Folding, RecordedFolds
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._cca.grid import Axis, GridValue, Search
from omicsbridge._cca.methods.base import Columns, Method, Solution
from omicsbridge._progress import progress
from omicsbridge._types import Splitter

from .criteria import Score, Scorer

type Point = tuple[int, ...]  # a position on each axis; a larger one is a stronger penalty

_TIED_DIGITS = 9  # scores that agree this far differ only by rounding
_CLEAR_FALL = 0.005  # in held-out correlation


class _Visit(NamedTuple):
    point: Point
    score: Score
    solutions: list[Solution]  # of each fold


@dataclass(frozen=True)
class Tuned(Method):
    base: Method
    search: Search
    folding: Folding

    @classmethod
    def of(cls, base: Method, search: Search, aligned: AlignedViews, seed: int) -> Self:
        return cls(base, search, Folding.of(aligned, search.cv, seed))

    @property
    def needs_only_covariances(self) -> bool:  # type: ignore[override]
        return self.base.needs_only_covariances

    @property
    def fits_at_once(self) -> bool:  # type: ignore[override]
        return self.base.fits_at_once

    def trains_on_covariances(self, aligned: AlignedViews) -> bool:
        return self.base.trains_on_covariances(aligned)

    def check(self, aligned: AlignedViews) -> None:
        """With the strongest penalties, and then with each axis in turn at its weakest."""
        strongest = tuple(len(axis.values) - 1 for axis in self.search.axes)
        self._at(strongest).check(aligned)
        for number in range(len(strongest)):
            self._at(_moved(strongest, number, 0)).check(aligned)

    def most_components(self, aligned: AlignedViews) -> int:
        return self.base.most_components(aligned)

    def with_spreads(self, training: TrainingSet, on_grid: Collection[int] = ()) -> Self:
        given = [axis for axis in self.search.axes if axis.setting == "shrinkage" and not axis.is_default]
        return replace(self, base=self.base.with_spreads(training, {view for axis in given for view in axis.views}))

    def resolved(self, training: TrainingSet) -> Self:
        return replace(self, base=self._at(self._middle).resolved(training).for_search())

    @property
    def _middle(self) -> Point:
        return tuple((len(axis.values) - 1) // 2 for axis in self.search.axes)

    def _at(self, point: Point) -> Method:
        method = self.base
        for axis, position in zip(self.search.axes, point, strict=True):
            method = _with_value(method, axis, axis.values[position])
        return method

    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        n_scored = min(k, self.search.n_scored)
        linear = training.moments is not None or self.trains_on_covariances(training.aligned)
        scorer = Scorer(self.search, self.folding, training, n_scored, linear=linear)
        best, tried = self._walk(scorer) if scorer.keeps_folds else self._explore(scorer)
        if self.search.one_se:
            best = self._simplest_near(best, tried)
        solution = self._at(best).fit(training, k, rough=rough)
        if rough:
            return solution

        repeatable = self.search
        if isinstance(repeatable.cv, Splitter):
            repeatable = replace(repeatable, cv=RecordedFolds.of(scorer.folds, training.aligned.ids))
        return replace(
            solution,
            search=repeatable,
            details={**solution.details, "search": self.search.report()},
            tables={**solution.tables, "tuning": self._table(training.aligned.names, tried, best)},
        )

    def _explore(self, scorer: Scorer) -> tuple[Point, dict[Point, Score]]:
        """The best point, and the score of each that was tried."""
        tried: dict[Point, Score] = {}

        def best_of(points: Sequence[Point]) -> Point:
            new = [point for point in points if point not in tried]
            if new:
                scores = scorer.scores([self._at(point) for point in new])
                tried.update(zip(new, scores, strict=True))
            return max(points, key=lambda point: _merit(point, tried[point]))

        positions = [range(len(axis.values)) for axis in self.search.axes]
        if not self.search.one_at_a_time:
            return best_of(list(product(*positions))), tried
        best = self._middle
        for number, along_axis in enumerate(positions):
            best = best_of([_moved(best, number, position) for position in along_axis])
        return best, tried

    def _walk(self, scorer: Scorer) -> tuple[Point, dict[Point, Score]]:
        """As `_explore`, but outwards along each axis in turn, and only until the score has turned."""
        tried: dict[Point, Score] = {}

        def visit(point: Point, near: _Visit | None) -> _Visit:
            tried[point], solutions = scorer.score_near(self._at(point), None if near is None else near.solutions)
            return _Visit(point, tried[point], solutions)

        best = visit(self._middle, None)
        for number, axis in enumerate(progress(self.search.axes, "Tuning")):
            origin = best
            position = origin.point[number]
            for outwards in (range(position - 1, -1, -1), range(position + 1, len(axis.values))):
                last = origin
                for further in outwards:
                    if _has_turned(last.score, best.score):
                        break
                    last = visit(_moved(origin.point, number, further), last)
                    best = max(best, last, key=lambda one: _merit(one.point, one.score))
        return best.point, tried

    def _simplest_near(self, best: Point, tried: dict[Point, Score]) -> Point:
        """The strongest penalties whose score is within one standard error of the best."""
        good_enough = tried[best].value - tried[best].standard_error
        near = [point for point, score in tried.items() if score.value >= good_enough]
        return max(near, key=lambda point: (self._simplicity(point), tried[point].value))

    def _simplicity(self, point: Point) -> float:
        """Each axis counts from 0 at its weakest penalty to 1 at its strongest."""
        total = 0.0
        for position, axis in zip(point, self.search.axes, strict=True):
            total += position / max(len(axis.values) - 1, 1)
        return round(total, _TIED_DIGITS)

    def _table(self, view_names: list[str], tried: dict[Point, Score], best: Point) -> Columns:
        reports = [self._at(point).report() for point in tried]
        columns: dict[str, Sequence[object]] = {}
        for axis in self.search.axes:
            for view in axis.views:
                values = [report[axis.setting][view] for report in reports]
                columns[f"{axis.setting}_{view_names[view]}"] = values
        sign = -1 if self.search.by_information else 1  # an information criterion is shown as it is defined
        columns["score"] = [sign * score.value for score in tried.values()]
        if self.search.criterion == "cv":
            columns["standard_error"] = [score.standard_error for score in tried.values()]
        columns["chosen"] = [point == best for point in tried]
        return columns


def _has_turned(score: Score, best: Score) -> bool:
    """Whether it is clearly below the best. A noisy curve is thus followed further than a clean one."""
    return score.value < best.value - max(_CLEAR_FALL, best.standard_error)


def _merit(point: Point, score: Score) -> tuple[float, int]:
    """A tie goes to the stronger penalties."""
    return round(score.value, _TIED_DIGITS), sum(point)


def _moved(point: Point, axis_number: int, position: int) -> Point:
    return (*point[:axis_number], position, *point[axis_number + 1 :])


def _with_value(method: Method, axis: Axis, value: GridValue) -> Method:
    by_view = list(getattr(method, axis.setting))
    for place, view in enumerate(axis.views):
        by_view[view] = value[place] if isinstance(value, tuple) else value
    return replace(method, **{axis.setting: tuple(by_view)})
