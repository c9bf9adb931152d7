"""Speed up an ascent that creeps, by showing each view where the others are heading.

This is successive over-relaxation. An iteration whose error shrinks by rho at each sweep shrinks by
(1 - sqrt(1 - rho)) / (1 + sqrt(1 - rho)) at the best overshoot, which is that same number: 0.63 for 0.95. It has the
same fixed points, costs no product, and is not drawn to saddle points, as a root finder would be.

Imported on first use, as numba is slow to load.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from omicsbridge._linalg.jit import also_in_kernels

_ALIGNED = 0.9  # the cosine above which two sweeps' moves count as one direction
# The first rates say little of the last, and too much overshoot costs more than too little. So it grows slowly.
_MOST_GROWTH = 0.08  # in a sweep, as a share of the way to 1
_CUT = 0.8  # what is kept of it when a move turns back on the last
_MOST_OVERSHOOT = 0.95
_PATIENCE = 30  # sweeps that wander, with no shorter move than before: the overshoot may be what keeps up a cycle


class Relaxation(NamedTuple):
    """Finds the overshoot by feel: below the best one, successive moves are aligned, and above it they spiral."""

    overshoot: float
    last_length: float
    shortest: float
    n_wandering: int


@also_in_kernels
def unrelaxed() -> Relaxation:
    return Relaxation(0.0, 0.0, math.inf, 0)


@also_in_kernels
def after_move(before: Relaxation, with_itself: float, with_last: float) -> Relaxation:
    """From the products of a sweep's move with itself and with the move before it."""
    overshoot, last_length, shortest, n_wandering = before
    length = math.sqrt(with_itself)
    if length * last_length == 0:
        return Relaxation(overshoot, length, shortest, n_wandering)
    cosine = with_last / (length * last_length)
    rate = min(length / last_length, 1.0)
    if length < shortest and n_wandering < _PATIENCE:
        shortest = length
        n_wandering = 0
    elif cosine <= _ALIGNED:
        n_wandering += 1

    if n_wandering >= _PATIENCE:
        overshoot = 0.0
    elif cosine < 0:
        overshoot *= _CUT
    elif cosine > _ALIGNED and rate > overshoot:
        most = min(overshoot + _MOST_GROWTH * (1 - overshoot), _MOST_OVERSHOOT)
        overshoot = min(_best_overshoot(rate, overshoot), most)
    return Relaxation(overshoot, length, shortest, n_wandering)


@also_in_kernels
def _best_overshoot(rate: float, overshoot: float) -> float:
    """With an overshoot b and the rate r, the plain iteration's rate is rho = (r + b)^2 / (r (1 + b)^2)."""
    plain_rate = (rate + overshoot) ** 2 / (rate * (1 + overshoot) ** 2)
    root = math.sqrt(max(1 - plain_rate, 0.0))
    return (1 - root) / (1 + root)
