"""The penalties' compiled maps from a gradient to weights. Imported on first use, as numba is slow to load."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from omicsbridge._linalg.column_kernels import add_multiple, inner
from omicsbridge._linalg.jit import kernel
from omicsbridge._linalg.types import Array

_kernel = kernel(fastmath={"contract", "reassoc", "nsz", "nnan"})

_SUM_ROUNDING = 1e-14  # a relative difference this small between two sums is rounding
_AT_THRESHOLD = 1e-12  # a value that passes its threshold by this share or less is on it, and gets an exact zero


class _Excess(NamedTuple):
    """Of the sizes that exceed a level: how many they are, and the sum and the sum of squares of their excess."""

    n_above: float
    total: float
    squares: float


@_kernel
def _excess(values: Array, level: float, nonnegative: bool) -> _Excess:
    n_above = 0.0
    total = 0.0
    squares = 0.0
    for at in range(len(values)):
        size = values[at] if nonnegative else abs(values[at])
        over = max(size - level, 0.0)
        n_above += over > 0.0  # with no branch, so that the loop is vectorised
        total += over
        squares += over * over
    return _Excess(n_above, total, squares)


@_kernel
def _level_for_bound(row: Array, bound: float, nonnegative: bool) -> tuple[float, _Excess]:
    """The least soft threshold that leaves |x|1 <= bound |x|2, and the excess over it.

    If m sizes stay above the threshold, with this mean and variance of excess, equality holds once it is raised by

        mean - bound * sqrt(variance / (m - bound^2)).

    Solving on too large a support gives too small a threshold, so repeating on what is left rises to the exact one.
    """
    squared_bound = bound * bound
    level = 0.0
    excess = _excess(row, level, nonnegative)
    while excess.n_above > squared_bound:  # fewer values than this cannot break the bound
        if excess.total * excess.total <= squared_bound * excess.squares * (1 + _SUM_ROUNDING):
            break
        mean = excess.total / excess.n_above
        mean_square = excess.squares / excess.n_above
        variance = mean_square - mean**2
        if variance <= _SUM_ROUNDING * mean_square:  # only ties remain
            break
        raised = level + mean - bound * np.sqrt(variance / (excess.n_above - squared_bound))
        left = _excess(row, raised, nonnegative)
        if left.squares == 0.0 or raised <= level:  # rounding has overshot every value, or stalled
            break
        same_support = left.n_above == excess.n_above
        level = raised
        excess = left
        if same_support:
            break
    return level, excess


@_kernel
def bounded_unit_rows(rows: Array, bound: float, nonnegative: bool) -> float:
    """Replace each row by the unit vector that best follows it within the bound. Gives the last row's threshold."""
    level = 0.0
    for index in range(len(rows)):
        row = rows[index]
        level, excess = _level_for_bound(row, bound, nonnegative)
        norm = np.sqrt(excess.squares)
        scale = 1 / norm if norm > 0 else 0.0
        least = _AT_THRESHOLD * norm
        for at in range(len(row)):
            size = row[at] if nonnegative else abs(row[at])
            over = size - level
            row[at] = np.copysign(over * scale, row[at]) if over > least else 0.0
    return level


@_kernel
def without_rows(basis: Array, rows: Array) -> Array:
    """Take the rows of the orthonormal `basis` out of `rows`, in place."""
    for row in rows:
        for direction in basis:
            add_multiple(row, -inner(direction, row), direction)
    return rows


@_kernel
def group_prox(values: Array, edges: Array, group_level: float, lasso_level: float) -> Array:
    """The proximal map of each group's `group_level sqrt(size) |x|2 + lasso_level |x|1`.

    Within a group it is a soft threshold and then a shrink (Simon et al. 2013).
    """
    out = np.zeros(len(values))
    for group in range(len(edges) - 1):
        start = edges[group]
        part = values[start : edges[group + 1]]
        radius = group_level * np.sqrt(len(part))
        excess = _excess(part, lasso_level, False)
        if excess.squares <= radius * radius * (1 + _AT_THRESHOLD):
            continue
        shrink = 1 - radius / np.sqrt(excess.squares)
        for at in range(len(part)):
            over = max(abs(part[at]) - lasso_level, 0.0)
            out[start + at] = np.copysign(over * shrink, part[at])
    return out
