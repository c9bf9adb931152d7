"""Penalties that select single features.

Both give w = soft(g, level), scaled to unit length, where soft(g, level) = sign(g) max(|g| - level, 0) (Witten,
Tibshirani and Hastie 2009). They differ in what sets the level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from omicsbridge._linalg.types import Array

from .base import ClosedForm, unit_columns

_TIE = 1e-12  # of the largest size: duplicated features differ by rounding, which must not choose between them


@dataclass
class L1Bound(ClosedForm):
    """The least level at which |w|1 <= `bound`."""

    bound: float
    nonnegative: bool

    def maximise(self, gradient: Array) -> Array:
        from omicsbridge._cca.penalties.thresholds import bounded_unit_rows

        rows = np.ascontiguousarray(gradient.T)
        bounded_unit_rows(rows, self.bound, self.nonnegative)
        return rows.T


@dataclass
class KeepLargest(ClosedForm):
    """A soft threshold at the first value left out, which leaves exactly `count` features."""

    may_overshoot: ClassVar[bool] = False
    count: int | Sequence[int]  # for all the runs, or for each
    nonnegative: bool

    def maximise(self, gradient: Array) -> Array:
        weights = np.zeros_like(gradient)
        counts = np.broadcast_to(self.count, gradient.shape[1])
        for run, values in enumerate(gradient.T):
            sizes = np.maximum(values, 0) if self.nonnegative else np.abs(values)
            kept, level = self._largest(sizes, counts[run])
            weights[kept, run] = np.copysign(sizes[kept] - level, values[kept])
        return unit_columns(weights)

    def _largest(self, sizes: Array, count: int) -> tuple[Array, float]:
        """The positions of the `count` largest, the first winning a tie; and the next size that is clearly smaller."""
        margin = _TIE * sizes.max()
        last_kept = np.partition(sizes, -count)[-count]
        above = np.flatnonzero(sizes > last_kept + margin)
        tied = np.flatnonzero(np.abs(sizes - last_kept) <= margin)
        kept = np.append(above, tied[: count - len(above)])
        level = sizes[sizes < last_kept - margin].max(initial=0)
        return kept, level
