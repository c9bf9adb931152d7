"""The ascent's loop over the views. Imported on first use, as numba is slow to load.

It runs in Python for any penalty. For small dense views under an L1 bound the same loop is compiled whole: between
such short products each return to Python would cost about as much, and other threads would wait on it.

Arrays are contiguous, with a row for each run.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from omicsbridge._cca.penalties.thresholds import bounded_step
from omicsbridge._linalg.jit import kernel, stand_in
from omicsbridge._linalg.types import Array

from .relaxation import after_move, unrelaxed

_brief = kernel(fastmath={"contract", "reassoc"}, nogil=False)  # giving up the GIL would take longer than the work


class Views(Protocol):
    """They keep their own weights and scores."""

    def step(self, view: int, target: Array, overshoot: float, tol: float) -> tuple[Array, bool]:
        """The view's new scores, and whether its weights have settled."""

    def confirm(self) -> bool: ...


class BoundedViews(NamedTuple):
    """Each field has an entry for each view. `weights` and `scores` are updated in place."""

    transposed: tuple[Array, ...]
    variates: tuple[Array, ...]
    bounds: Array
    nonnegative: Array
    weights: tuple[Array, ...]
    scores: Array


def run_sweeps(views: Views, shown: Array, links: Array, max_iter: int, tol: float, relaxed: bool) -> tuple[int, bool]:
    """How many sweeps were made, and whether they converged.

    `shown` is what each view sees of the others: their scores, a little ahead of where they are.
    """
    relaxation = unrelaxed()
    moves = np.zeros(shown.shape)
    target = np.empty(shown.shape[1:])
    with_itself = with_last = 0.0
    for sweep in range(1, max_iter + 1):
        settled = True
        for view in range(len(links)):
            linked_sum(links[view], shown, target)
            scores, has_settled = _step(views, view, target, relaxation.overshoot, tol)
            settled = settled and has_settled
            with_itself, with_last = show_ahead(scores, relaxation.overshoot, shown[view], moves[view])
        if settled and _confirm(views):
            return sweep, True
        if relaxed:
            relaxation = after_move(relaxation, with_itself, with_last)
    return max_iter, False


run_bounded_sweeps: Callable[..., tuple[int, bool]] = kernel()(run_sweeps)


def _step(views: Views, view: int, target: Array, overshoot: float, tol: float) -> tuple[Array, bool]:
    return views.step(view, target, overshoot, tol)


def _confirm(views: Views) -> bool:
    return views.confirm()


def _compiled_step(views: BoundedViews, view: int, target: Array, overshoot: float, tol: float) -> tuple[Array, bool]:
    weights, scores = bounded_step(
        views.transposed[view], views.variates[view], target, views.bounds[view], views.nonnegative[view]
    )
    has_settled = is_settled(views.weights[view], weights, tol)
    _copy(weights, views.weights[view])
    _copy(scores, views.scores[view])
    return scores, has_settled


def _compiled_confirm(views: BoundedViews) -> bool:
    return True  # every step looks at every feature


stand_in(_step, lambda views, view, target, overshoot, tol: _compiled_step)
stand_in(_confirm, lambda views: _compiled_confirm)


@_brief
def _copy(source: Array, out: Array) -> None:
    """An assignment to a slice takes seconds to compile."""
    for run in range(len(source)):
        for at in range(source.shape[1]):
            out[run, at] = source[run, at]


@_brief
def is_settled(old: Array, new: Array, tol: float) -> bool:
    """Whether the weights of every run have moved by no more than `tol` of their length."""
    for run in range(len(new)):
        moved = 0.0
        length = 0.0
        for at in range(new.shape[1]):
            moved += (new[run, at] - old[run, at]) ** 2
            length += new[run, at] ** 2
        if not moved <= tol * tol * length:
            return False
    return True


@_brief
def linked_sum(links: Array, shown: Array, out: Array) -> None:
    """The sum over views of `links[view] * shown[view]`."""
    for run in range(out.shape[0]):
        for row in range(out.shape[1]):
            out[run, row] = 0.0
        for view in range(len(links)):
            for row in range(out.shape[1]):
                out[run, row] += links[view] * shown[view, run, row]


@_brief
def show_ahead(new: Array, overshoot: float, shown: Array, move: Array) -> tuple[float, float]:
    """Put `shown` beyond `new`, and note the step in `move`. Gives its products with itself and with the last one."""
    with_itself = 0.0
    with_last = 0.0
    for run in range(len(new)):
        for row in range(new.shape[1]):
            step = new[run, row] - shown[run, row]
            with_itself += step * step
            with_last += step * move[run, row]
            move[run, row] = step
            shown[run, row] = new[run, row] + overshoot * step
    return with_itself, with_last
