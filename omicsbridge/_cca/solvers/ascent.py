"""Block ascent on the sum of linked views' covariances. The loop knows nothing of what a penalty does.

    maximise the sum over i < j of  links_ij * w_i' F_i' F_j w_j,   less each view's penalty and under its constraint

With the other views held, this is linear in w_i, and the view's `Penalty` gives better weights (Witten and Tibshirani
2009). Weights are features x runs, and scores are rows x runs: several starts can be run side by side.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from omicsbridge._cca.penalties.base import Multiplies, Penalty, UnitNorm
from omicsbridge._cca.penalties.deflated import Deflated
from omicsbridge._cca.penalties.l1 import L1Bound
from omicsbridge._linalg.by_column import DenseByColumn, all_columns
from omicsbridge._linalg.decompose import reciprocal
from omicsbridge._linalg.types import Array
from omicsbridge._progress import beat, progress

if TYPE_CHECKING:
    from .bounded import BoundedView

_SAME_MAXIMUM = 1e-9  # relative: rounding must not choose between starts that reached the same maximum


@dataclass
class Deflation:
    """Earlier components, to be taken out of every cross-covariance (Witten, Tibshirani and Hastie 2009).

    S_ij becomes S_ij - the sum over components of d_ij a_i a_j', which is never formed. Here a_i is the image of view
    i's weights under its constraint's metric, and d_ij is the covariance of the two views' variates.
    """

    cumulative: bool  # whether each d is measured after the components before it were taken out
    images: list[Array] = field(default_factory=list)  # a, for each view: features x components
    covariances: list[Array] = field(default_factory=list)  # d, by component

    def add(
        self, penalties: Sequence[Penalty], weights: Sequence[Array], scores: Sequence[Array], remaining: Array
    ) -> bool:
        """Take one more component out. False if the views had nothing left for it."""
        new_images = [penalty.image(part) for penalty, part in zip(penalties, weights, strict=True)]
        if self.images:
            new_images = [np.hstack(pair) for pair in zip(self.images, new_images, strict=True)]
        self.images = [np.asfortranarray(images) for images in new_images]
        if self.cumulative:
            self.covariances.append(remaining)
        else:
            variates = np.hstack(list(scores))
            self.covariances.append(variates.T @ variates)
        return True

    def overlaps(self, view: int, weights: Array) -> Array:
        """a'w for each earlier component: components x runs."""
        return self.images[view].T.dot(weights)

    def links_of_overlaps(self, links: Array) -> Array:
        """Views x views x components. Each component adds a_i * the sum over j of this * a_j'w_j to a gradient."""
        return -links[:, :, None] * np.dstack(self.covariances)

    def remaining(self, weights: Sequence[Array], scores: Sequence[Array]) -> Array:
        """Covariances of the views' scores once earlier components are out: views x views x runs."""
        remaining = _covariances(scores)
        if self.images:
            overlaps = np.array([self.overlaps(view, part) for view, part in enumerate(weights)])
            remaining -= np.einsum("cij,icb,jcb->ijb", self.covariances, overlaps, overlaps)
        return remaining


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float
    trial_sweeps: int | None = None  # after which only the best start goes on; by default all run to the end
    relaxed: bool = True  # false where each sweep must be the textbook's, and not only their limit


@dataclass
class Ascent:
    weights: list[Array]
    scores: list[Array]
    n_iter: int
    converged: bool


def ascend(
    factors: Sequence[Multiplies],
    penalties: Sequence[Penalty],
    start: Sequence[Array],
    links: Array,
    deflation: Deflation | None,
    stopping: Stopping,
) -> Ascent:
    """Give each view in turn better weights, until no view's weights move by more than `tol` of their length."""
    from .bounded import run_bounded_sweeps
    from .sweeps import run_sweeps

    if deflation is not None and not deflation.images:
        deflation = None
    scores = [factor.dot(part) for factor, part in zip(factors[1:], start[1:], strict=True)]
    scores.insert(0, scores[0])  # a placeholder: the first view moves before its scores are read
    views = _PenalisedViews(factors, penalties, list(start), scores, deflation)
    shown = np.array([views.shown(view) for view in range(len(links))])

    n_rows = len(scores[0])
    links_by_row = np.repeat(links[:, :, None].astype(float), n_rows, axis=2)
    if deflation is not None:
        links_by_row = np.dstack([links_by_row, deflation.links_of_overlaps(links)])
    is_relaxed = stopping.relaxed and all(penalty.may_overshoot for penalty in penalties)
    settings = (shown, np.ascontiguousarray(links_by_row), n_rows, stopping.max_iter, float(stopping.tol), is_relaxed)

    bounded = views.as_bounded(shown)
    if bounded is None:
        n_iter, converged = run_sweeps(views, *settings)
        return Ascent(views.weights, views.scores, n_iter, converged)
    beat()
    n_iter, converged = run_bounded_sweeps(bounded, *settings)
    weights = [view.weights.T for view in bounded]
    return Ascent(weights, [view.scores[:, :n_rows].T for view in bounded], n_iter, converged)


@dataclass
class _PenalisedViews:
    factors: Sequence[Multiplies]
    penalties: Sequence[Penalty]
    weights: list[Array]
    scores: list[Array]
    deflation: Deflation | None

    def shown(self, view: int) -> Array:
        """For each run, the scores and then the overlaps with earlier components."""
        if self.deflation is None:
            return _by_run(self.scores[view])
        return _by_run(np.vstack([self.scores[view], self.deflation.overlaps(view, self.weights[view])]))

    def step(self, view: int, target: Array, tol: float) -> tuple[Array, bool]:
        from .sweeps import is_settled

        if view == 0:
            beat()
        n_rows = len(self.scores[view])
        on_scores = target[:, :n_rows].T
        on_overlaps = target[:, n_rows:].T
        correction = None if self.deflation is None else self.deflation.images[view].dot(-on_overlaps)
        old = self.weights[view]
        new, self.scores[view] = self.penalties[view].step(self.factors[view], old, on_scores, correction)
        self.weights[view] = new
        return self.shown(view), is_settled(_by_run(old), _by_run(new), tol)

    def confirm(self) -> bool:
        return all([penalty.confirm() for penalty in self.penalties])  # noqa: C419  (each must be asked)

    def as_bounded(self, shown: Array) -> tuple[BoundedView, ...] | None:
        """As the compiled loop takes them, if all are small, dense and under an L1 bound or none."""
        from .bounded import BoundedView

        _, n_runs, n_shown = shown.shape
        bounded = []
        for view, (deflated, penalty) in enumerate(zip(self.factors, self.penalties, strict=True)):
            if not (isinstance(penalty, L1Bound | UnitNorm) and isinstance(deflated, Deflated)):
                return None
            factor = deflated.factor
            if not (isinstance(factor, DenseByColumn) and factor.suits_one_kernel(n_runs)):
                return None
            width = factor.shape[1]
            images = np.zeros((width, 0)) if self.deflation is None else self.deflation.images[view]
            bounded.append(
                BoundedView(
                    transposed=factor.transposed,
                    variates=_by_run(deflated.variates),
                    images=_by_run(images),
                    longest_feature=factor.longest_column,
                    longest_image=float(np.linalg.norm(np.abs(images).max(axis=0))),
                    bound=float(penalty.bound) if isinstance(penalty, L1Bound) else np.inf,
                    nonnegative=isinstance(penalty, L1Bound) and bool(penalty.nonnegative),
                    earlier_weights=penalty.earlier if isinstance(penalty, UnitNorm) else np.zeros((0, width)),
                    weights=np.array(self.weights[view].T, dtype=float, order="C"),
                    scores=np.empty((n_runs, n_shown)),
                    in_play=all_columns(width),
                    last_target=np.zeros(n_shown),
                    screen=np.array([width, 0.0]),
                )
            )
        return tuple(bounded)


def _by_run(columns: Array) -> Array:
    return np.ascontiguousarray(columns.T)


def _covariances(scores: Sequence[Array]) -> Array:
    """Views x views x runs."""
    stacked = np.array(scores)
    return np.einsum("inb,jnb->ijb", stacked, stacked)


@dataclass
class Components:
    coefficients: list[Array]  # for each view: features x components
    values: Array  # each component's sum of linked covariances
    strengths: Array  # the same for weights of unit length
    converged: bool
    n_iter: Array
    levels: dict[str, tuple[Array, ...]]  # what the penalties came to, by name: for each view, in each component
    penalties: list[Sequence[Penalty]]  # of each component, as they ended
    exhausted: bool  # components are missing because of the rank, not of a penalty


def ascend_components(
    factors: Sequence[Multiplies],
    make_penalties: Callable[[list[Array]], Sequence[Penalty]],
    starts: Callable[[int, list[Array]], list[Array]],
    widths: Sequence[int],
    k: int,
    links: Array,
    deflation: Deflation | None,
    stopping: Stopping,
) -> Components:
    """Find components one by one, stopping early at one that vanishes. Of several starts, the best is kept.

    `make_penalties` is given each view's weights so far. `starts` is given the component's number, and those.
    """
    coefficients = [np.zeros((width, 0)) for width in widths]
    found: list[_Best] = []
    exhausted = False

    def climb(penalties: Sequence[Penalty], start: Sequence[Array], max_iter: int) -> _Best:
        ascent = ascend(factors, penalties, start, links, deflation, replace(stopping, max_iter=max_iter))
        return _Best.of(ascent, penalties, links, deflation)

    def strongest_trial(penalties: Sequence[Penalty], start: Sequence[Array], n_sweeps: int) -> _Best:
        if penalties[0].side_by_side:
            return climb(penalties, start, n_sweeps)
        runs = range(start[0].shape[1])
        trials = [climb(make_penalties(coefficients), _one_run(start, run), n_sweeps) for run in runs]
        strengths = np.array([trial.strength for trial in trials])
        return trials[_first_best(strengths)]

    for component in progress(range(k), "Components"):
        penalties = make_penalties(coefficients)
        start = starts(component, coefficients)
        n_starts = start[0].shape[1]
        if stopping.trial_sweeps is not None and n_starts > 1:
            leader = strongest_trial(penalties, start, stopping.trial_sweeps)
            penalties = leader.penalties
            start = leader.weights
        best = climb(penalties, start, stopping.max_iter)
        if not all(part.any() for part in best.weights):
            break
        if deflation is not None:
            exhausted = not deflation.add(penalties, best.weights, best.scores, best.remaining)
            if exhausted:
                break
        coefficients = [np.hstack([earlier, new]) for earlier, new in zip(coefficients, best.weights, strict=True)]
        found.append(best)

    final_penalties = [best.penalties for best in found]
    return Components(
        coefficients=coefficients,
        values=np.array([best.objective for best in found]),
        strengths=np.array([best.strength for best in found]),
        converged=all(best.converged for best in found),
        n_iter=np.array([best.n_iter for best in found], dtype=int),
        levels=_levels(final_penalties, n_views=len(widths)),
        penalties=final_penalties,
        exhausted=exhausted,
    )


@dataclass
class _Best:
    """The best of the runs that an ascent made side by side."""

    penalties: Sequence[Penalty]
    weights: list[Array]
    scores: list[Array]
    remaining: Array  # views x views: the covariances of the scores, once earlier components are out
    objective: float
    # The same for weights of unit length. Under a constraint on variance, an overfitted start wins on the objective.
    strength: float
    n_iter: int
    converged: bool

    @classmethod
    def of(cls, ascent: Ascent, penalties: Sequence[Penalty], links: Array, deflation: Deflation | None) -> _Best:
        if deflation is None:
            remaining = _covariances(ascent.scores)
        else:
            remaining = deflation.remaining(ascent.weights, ascent.scores)
        objectives = np.einsum("ij,ijb->b", links, remaining) / 2  # `links` holds each pair twice
        run = _first_best(objectives)
        weights = _one_run(ascent.weights, run)
        inverse_lengths = reciprocal(np.array([np.linalg.norm(part) for part in weights]))
        strength = inverse_lengths @ (links * remaining[:, :, run]) @ inverse_lengths / 2
        return cls(
            penalties=penalties,
            weights=weights,
            scores=_one_run(ascent.scores, run),
            remaining=remaining[:, :, run],
            objective=objectives[run],
            strength=float(strength),
            n_iter=ascent.n_iter,
            converged=ascent.converged,
        )


def _one_run(by_view: Sequence[Array], run: int) -> list[Array]:
    return [np.ascontiguousarray(part[:, run : run + 1]) for part in by_view]


def _first_best(objectives: Array) -> int:
    if len(objectives) == 1:
        return 0
    top = objectives.max()
    reached_top = objectives >= top - _SAME_MAXIMUM * abs(top)
    return int(np.argmax(reached_top))


def _levels(by_component: list[Sequence[Penalty]], n_views: int) -> dict[str, tuple[Array, ...]]:
    """Each of the penalties' `settings`: for each view, an array with a value for each component."""
    if not by_component:
        return {}

    def of_view(name: str, index: int) -> Array:
        return np.array([penalties[index].settings()[name] for penalties in by_component])

    names = by_component[0][0].settings()
    return {name: tuple(of_view(name, index) for index in range(n_views)) for name in names}
