"""The ascent's loop over the views. Imported on first use, as numba is slow to load.

It runs in Python for any penalty, and `bounded` compiles the same loop. Arrays are contiguous, with a row for each run.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from omicsbridge._linalg.jit import kernel
from omicsbridge._linalg.types import Array

from .relaxation import after_move, unrelaxed

_brief = kernel(fastmath={"contract", "reassoc"}, nogil=False)  # giving up the GIL would take longer than the work


class Views(Protocol):
    """They keep their own weights and scores."""

    def step(self, view: int, target: Array, tol: float) -> tuple[Array, bool]:
        """The view's new scores and overlaps, and whether its weights have settled."""

    def confirm(self) -> bool: ...


def run_sweeps(
    views: Views, shown: Array, links: Array, n_rows: int, max_iter: int, tol: float, relaxed: bool
) -> tuple[int, bool]:
    """How many sweeps were made, and whether they converged.

    `shown` is what each view sees of the others, a little ahead of where they are: their `n_rows` scores, and then
    their overlaps with earlier components. `links` weights each of those, for each pair of views.
    """
    relaxation = unrelaxed()
    moves = np.zeros(shown.shape)
    target = np.empty(shown.shape[1:])
    with_itself = with_last = 0.0
    for sweep in range(1, max_iter + 1):
        settled = True
        for view in range(len(links)):
            linked_sum(links[view], shown, target)
            scores, has_settled = step(views, view, target, tol)
            settled = settled and has_settled
            with_itself, with_last = show_ahead(scores, relaxation.overshoot, shown[view], moves[view], n_rows)
        if settled and confirm(views):
            return sweep, True
        if relaxed:
            relaxation = after_move(relaxation, with_itself, with_last)
    return max_iter, False


# Compiled code cannot call methods, but these two can have stand-ins.


def step(views: Views, view: int, target: Array, tol: float) -> tuple[Array, bool]:
    return views.step(view, target, tol)


def confirm(views: Views) -> bool:
    return views.confirm()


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
                out[run, row] += links[view, row] * shown[view, run, row]


@_brief
def show_ahead(new: Array, overshoot: float, shown: Array, move: Array, n_rows: int) -> tuple[float, float]:
    """Put `shown` beyond `new`. Gives the products of the scores' change with itself and with their last `move`."""
    with_itself = 0.0
    with_last = 0.0
    for run in range(len(new)):
        for row in range(n_rows):
            change = new[run, row] - shown[run, row]
            with_itself += change * change
            with_last += change * move[run, row]
            move[run, row] = change
        for row in range(new.shape[1]):
            shown[run, row] = new[run, row] + overshoot * (new[run, row] - shown[run, row])
    return with_itself, with_last
