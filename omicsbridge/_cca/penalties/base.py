"""What the ascent loop asks of a penalty."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from omicsbridge._linalg.decompose import column_norms, reciprocal
from omicsbridge._linalg.types import Array


class Multiplies(Protocol):
    """A factor F of a view's covariance, S = F'F. It may be formed, lazy, or deflated by earlier components."""

    def dot(self, right: Array) -> Array: ...
    def tdot(self, right: Array) -> Array: ...


class Step(NamedTuple):
    weights: Array  # w
    scores: Array  # Fw


class Penalty(ABC):
    """One view's constraint, w'Mw = 1, and its penalty. M is the identity unless `image` says otherwise.

    Arrays have a column for each run: several starts can be run side by side.
    """

    side_by_side: ClassVar[bool] = True  # false for one that keeps a single run's state
    may_overshoot: ClassVar[bool] = True  # false for one whose steps climb no objective, and so can be set cycling

    @abstractmethod
    def step(self, factor: Multiplies, weights: Array, target: Array, correction: Array | None) -> Step:
        """From `weights` towards the feasible w with the largest `gradient'w - penalty(w)`.

        The gradient is `F' target - correction`. The new weights are zeros if the penalty leaves none.
        """

    def confirm(self) -> bool:
        """Whether the last step looked at every feature. If not, the next will."""
        return True

    def image(self, weights: Array) -> Array:
        """Mw: the weights under the constraint's metric."""
        return weights

    def settings(self) -> dict[str, float]:
        """What the penalty came to, where it depends on the data."""
        return {}


class ClosedForm(Penalty):
    """A penalty whose best weights follow from the gradient alone."""

    @abstractmethod
    def maximise(self, gradient: Array) -> Array:
        """The result may be written over `gradient`."""

    def step(self, factor: Multiplies, weights: Array, target: Array, correction: Array | None) -> Step:
        gradient = factor.tdot(target)
        if correction is not None:
            gradient -= correction
        best = self.maximise(gradient)
        return Step(best, factor.dot(best))


def unit_columns(matrix: Array) -> Array:
    """Each column at unit length. One of zeros stays so."""
    return matrix * reciprocal(column_norms(matrix))


@dataclass
class UnitNorm(ClosedForm):
    """No penalty: unit weights, orthogonal to the earlier components'."""

    earlier: Array  # earlier components x features, orthonormal and contiguous

    def maximise(self, gradient: Array) -> Array:
        from omicsbridge._cca.penalties.thresholds import bounded_unit_rows, without_rows

        rows = without_rows(self.earlier, np.ascontiguousarray(gradient.T))
        bounded_unit_rows(rows, np.inf, False)
        return rows.T
