"""The ascent of small dense views under an L1 bound or none, compiled whole.

Between such short products each return to Python would cost about as much, and other threads would wait on it.

As an ascent settles, most features stay far below the threshold, and are set aside. A feature's gradient moves by no
more than its length times the move of the target, which gives a ceiling on all those set aside. Whenever the threshold
falls below that ceiling they come back, so every step is the one that all the features would give.

Arrays are contiguous, with a row for each run. Imported on first use, as numba is slow to load.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from omicsbridge._cca.penalties.thresholds import bounded_unit_rows, without_rows
from omicsbridge._linalg.column_kernels import combine_columns, products_by_fours
from omicsbridge._linalg.jit import also_in_kernels, kernel, stand_in
from omicsbridge._linalg.types import Array

from .sweeps import confirm, is_settled, run_sweeps, step

_helper = also_in_kernels(fastmath={"contract", "reassoc"})

_MOVES_TO_COME = 3.0  # features are set aside if so many more moves like the last could not bring them back


class BoundedView(NamedTuple):
    """`weights`, `scores`, `in_play`, `last_target` and `screen` are updated in place."""

    transposed: Array  # features x rows
    variates: Array  # earlier components x rows, which block deflation takes out
    images: Array  # earlier components x features, which cross deflation takes out
    longest_feature: float  # the largest norm of a row of `transposed`
    longest_image: float  # at least that of any column of `images`
    bound: float
    nonnegative: bool
    earlier_weights: Array  # earlier components x features, to which a view with no bound keeps orthogonal
    weights: Array
    scores: Array  # and overlaps
    in_play: Array  # the features that have not been set aside come first
    last_target: Array
    screen: Array  # how many are in play, and the ceiling on the others' gradients


def _step(views: tuple[BoundedView, ...], view: int, target: Array, tol: float) -> tuple[Array, bool]:
    own = views[view]
    width, n_rows = own.transposed.shape
    on_scores = without_rows(own.variates, _part(target, 0, n_rows))
    on_overlaps = _part(target, n_rows, target.shape[1])
    drift = own.longest_feature * _moved(on_scores[0], own.last_target[:n_rows])
    drift += own.longest_image * _moved(on_overlaps[0], own.last_target[n_rows:])

    n_in_play = int(own.screen[0])
    ceiling = own.screen[1] + drift
    while True:
        features = own.in_play[:n_in_play]
        weights = products_by_fours(own.transposed, features, on_scores)
        _add_images(own.images, features, on_overlaps, weights)
        gradient = weights[0].copy()
        level = bounded_unit_rows(without_rows(own.earlier_weights, weights), own.bound, own.nonnegative)
        if n_in_play == width or level >= ceiling:
            break
        n_in_play = width
        for feature in range(width):
            own.in_play[feature] = feature

    has_settled = is_settled(_exchanged(own.weights, features, weights), weights, tol)
    scores = without_rows(own.variates, combine_columns(own.transposed, features, weights))
    _write_scores(scores, own.images, features, weights, own.scores)

    if n_in_play == width:
        ceiling = 0.0
    floor = level - _MOVES_TO_COME * drift
    if len(target) == 1 and floor > 0:  # several starts are only ever tried for a few sweeps
        n_in_play = _keep_above(floor, gradient, features)
        ceiling = max(ceiling, floor)
    own.screen[0] = n_in_play
    own.screen[1] = ceiling
    return own.scores, has_settled


def _confirm(views: tuple[BoundedView, ...]) -> bool:
    return True  # every step is exact


stand_in(step, lambda views, view, target, tol: _step)
stand_in(confirm, lambda views: _confirm)

run_bounded_sweeps: Callable[..., tuple[int, bool]] = kernel()(run_sweeps)


@_helper
def _add_images(images: Array, features: Array, on_overlaps: Array, gradient: Array) -> None:
    for run in range(len(gradient)):
        for earlier in range(len(images)):
            share = on_overlaps[run, earlier]
            for at in range(len(features)):
                gradient[run, at] += share * images[earlier, features[at]]


@_helper
def _write_scores(scores: Array, images: Array, features: Array, weights: Array, out: Array) -> None:
    """And after them, the weights' overlaps with the `images`."""
    n_runs, n_rows = scores.shape
    for run in range(n_runs):
        for row in range(n_rows):
            out[run, row] = scores[run, row]
        for earlier in range(len(images)):
            overlap = 0.0
            for at in range(len(features)):
                overlap += weights[run, at] * images[earlier, features[at]]
            out[run, n_rows + earlier] = overlap


@_helper
def _keep_above(floor: float, gradient: Array, features: Array) -> int:
    """Move to the front the features whose gradients are that large, and count them."""
    n_kept = 0
    for at in range(len(features)):
        features[n_kept] = features[at]
        n_kept += abs(gradient[at]) >= floor  # with no branch, as none could be predicted
    return n_kept


@_helper
def _moved(new: Array, last: Array) -> float:
    """The distance between them. `last` then becomes `new`."""
    squares = 0.0
    for at in range(len(new)):
        squares += (new[at] - last[at]) ** 2
        last[at] = new[at]
    return np.sqrt(squares)


@_helper
def _part(rows: Array, start: int, stop: int) -> Array:
    """A copy of a slice takes seconds to compile."""
    part = np.empty((len(rows), stop - start))
    for run in range(len(rows)):
        for at in range(stop - start):
            part[run, at] = rows[run, start + at]
    return part


@_helper
def _exchanged(weights: Array, features: Array, new: Array) -> Array:
    """Give these features their `new` weights, and return their old ones."""
    old = np.empty(new.shape)
    for run in range(len(new)):
        for at in range(len(features)):
            old[run, at] = weights[run, features[at]]
            weights[run, features[at]] = new[run, at]
    return old
