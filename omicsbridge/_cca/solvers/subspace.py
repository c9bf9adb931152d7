"""Shrunk CCA when a view has many samples and many features, using products alone.

Each view keeps a small basis of weights. The closed form gives the best weights within those bases, and what they
leave unmet of the optimality conditions is added to the bases (a block form of Davidson 1975).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from omicsbridge._cca.data.covariances import Covariances
from omicsbridge._linalg.by_column import Factor
from omicsbridge._linalg.decompose import column_norms, orthonormal_basis, reciprocal, top_eigen
from omicsbridge._linalg.memory import require_memory
from omicsbridge._linalg.types import Array
from omicsbridge._progress import progress

from .closed_form import Directions, Objective, solve_directly

_MAX_STEPS = 600
_SPARE_COMPONENTS = 2  # followed beyond the k-th, which otherwise converges slowly when the next is nearly as strong
_INNER_MARGIN = 100  # the small solution is this much more exact than `tol`, so that the residuals are the bases' own

# A step adds at most one block of directions to a basis. A basis that is full restarts.
_BLOCKS_PER_BASIS = 14
_LEAST_CAPACITY = 120
_WORKING_BLOCKS = 6  # an allowance of memory for a step's weights, scores and residuals

# The squared length that a unit direction must keep, outside the basis, in each of two rounds of Gram-Schmidt.
_LEAST_NEW = 1e-10  # with less, the basis already has it
_LEAST_NEW_AGAIN = 0.25  # one that shrinks again was mostly what rounding left of the old directions
_LITTLE_LOST = 1e-3  # with more left, the first round has lost too few digits to need a second
_ORTHOGONAL = 1e-12  # as a residual is to its basis, up to rounding
_RESTART_RANK_TOLERANCE = 1e-12  # near rounding, as the small difference of the last two solutions must be kept


def solve_by_products(
    covariances: Covariances, shrinkage: Sequence[float], k: int, objective: Objective, tol: float
) -> Directions:
    """Iterate until every view's relative residual is within `tol`, in each of the k components.

    The views take turns, so that each answers the others' newest directions. That takes fewer steps than moving all.
    """
    factors = covariances.factors_by_column
    is_eigenproblem = objective.is_pair or objective.maxvar
    block = k + _SPARE_COMPONENTS if is_eigenproblem else k
    capacity = max(_BLOCKS_PER_BASIS * block, _LEAST_CAPACITY)
    _require_memory(factors, n_directions=capacity + _WORKING_BLOCKS * block, k=k)

    bases = _Bases(factors, capacity)
    probe = np.random.default_rng(0).standard_normal((factors[0].shape[0], block))
    for view, factor in enumerate(factors):
        bases.extend(view, factor.tdot(probe))
    inner_objective = replace(objective, tol=max(objective.tol, tol / _INNER_MARGIN))

    n_views = len(factors)
    previous = [np.zeros((0, 0))] * n_views
    n_settled = 0  # views in a row
    for turn in progress(iter(range(_MAX_STEPS * n_views)), "Solving"):
        view = turn % n_views
        small = solve_directly(bases.covariances(), shrinkage, block, inner_objective)
        coordinates = small.weights[view]
        residuals, errors = bases.residuals(view, shrinkage[view], small)

        n_settled = n_settled + 1 if (errors[:k] <= tol).all() else 0
        if n_settled == n_views or turn == _MAX_STEPS * n_views - 1:
            break
        if n_settled:
            continue
        if bases.by_view[view].size + block > capacity:
            coordinates = bases.restart(view, coordinates, previous[view])
        previous[view] = coordinates
        bases.extend(view, residuals[:, errors > tol])
    return Directions(
        weights=[basis.weights_of(part[:, :k]) for basis, part in zip(bases.by_view, small.weights, strict=True)],
        values=small.values[:k],
        pull=small.pull[..., :k],
        converged=n_settled == n_views,
        n_iter=np.array([turn // n_views + 1]),
    )


def _require_memory(factors: Sequence[Factor], n_directions: int, k: int) -> None:
    entries_per_direction = sum(sum(factor.shape) for factor in factors)  # its weights and its scores, in every view
    require_memory(
        8 * n_directions * entries_per_direction,
        "Finding {n_comps} components of views this large",
        "lower `n_comps`",
        "select features with `mask_var`",
        n_comps=k,
    )


class _Basis:
    """Orthonormal weights of one view, with their scores. Rows are directions, so that growth is contiguous."""

    def __init__(self, factor: Factor, capacity: int) -> None:
        n_rows, width = factor.shape
        self.factor = factor
        self.size = 0
        self._capacity = min(capacity, width)
        self._weights = np.empty((self._capacity, width))
        self._scores = np.empty((self._capacity, n_rows))

    @property
    def weights(self) -> Array:
        return self._weights[: self.size].T

    @property
    def scores(self) -> Array:
        return self._scores[: self.size].T

    # BLAS is quickest with the thin operand on the left.

    def weights_of(self, coordinates: Array) -> Array:
        return (coordinates.T @ self._weights[: self.size]).T

    def scores_of(self, coordinates: Array) -> Array:
        return (coordinates.T @ self._scores[: self.size]).T

    def extend(self, directions: Array) -> None:
        """Add what is new in `directions`, as far as there is room."""
        new = directions
        gains = reciprocal(column_norms(new))  # to unit length
        for least in (_LEAST_NEW, _LEAST_NEW_AGAIN):
            # Their sum shows whether any of them overlaps the basis, at a third of the cost.
            if np.abs(self.weights.T @ (new @ gains)).max(initial=0) > _ORTHOGONAL:
                new = new - self.weights_of(self.weights.T @ new)
            squared_lengths, mixtures = np.linalg.eigh(new.T @ new * gains * gains[:, None])
            kept = squared_lengths > least
            new = new @ (gains[:, None] * mixtures[:, kept] / np.sqrt(squared_lengths[kept]))
            if squared_lengths[kept].min(initial=1) > _LITTLE_LOST:
                break
            gains = np.ones(new.shape[1])
        new = new[:, : self._capacity - self.size]
        if not new.shape[1]:
            return
        rows = slice(self.size, self.size + new.shape[1])
        self._weights[rows] = new.T
        self._scores[rows] = self.factor.dot(new).T
        self.size = rows.stop

    def restrict(self, rotation: Array) -> None:
        """Keep only these orthonormal mixtures of the directions."""
        size = rotation.shape[1]
        self._weights[:size] = rotation.T @ self.weights.T
        self._scores[:size] = rotation.T @ self.scores.T
        self.size = size


class _Bases:
    """Every view's basis, and the cross-products of their scores, which are updated as the bases change."""

    def __init__(self, factors: Sequence[Factor], capacity: int) -> None:
        self.by_view = [_Basis(factor, capacity) for factor in factors]
        self._n_axes_kept = capacity // 3  # at a restart, which leaves about half of the room free
        self._indices = range(len(factors))
        self._cross = {(i, j): np.zeros((0, 0)) for i, j in product(self._indices, repeat=2)}

    def covariances(self) -> Covariances:
        """Of the views, with each basis's directions as the features."""
        joint = np.block([[self._cross[i, j] for j in self._indices] for i in self._indices])
        return Covariances.from_covariance(joint, [basis.size for basis in self.by_view])

    def residuals(self, index: int, shrinkage: float, solution: Directions) -> tuple[Array, Array]:
        """What one view's weights W leave unmet outside its basis, and the relative size of all that they leave.

        At the optimum F' target = M W L, where M = (1 - t) F'F + t I and L holds the Lagrange multipliers. Multiplying
        by W' gives the L that fits best. All that lies within the bases is worked out in their coordinates.
        """
        basis = self.by_view[index]
        own = solution.weights[index]
        targets = [part * pull for part, pull in zip(solution.weights, solution.pull[index], strict=True)]

        def products_with_scores(coordinates: Sequence[Array]) -> Array:
            return reduce(np.add, (self._cross[index, other] @ part for other, part in enumerate(coordinates)))

        metric = own.T @ ((1 - shrinkage) * self._cross[index, index] @ own + shrinkage * own)
        multipliers = np.linalg.lstsq(metric, own.T @ products_with_scores(targets), rcond=None)[0]

        # The residual is F'U - t W L, for the unmet scores U = target - (1 - t) F W L.
        unmet = list(targets)
        unmet[index] = targets[index] - (1 - shrinkage) * own @ multipliers
        scores = (each.scores_of(part) for each, part in zip(self.by_view, unmet, strict=True))
        within = products_with_scores(unmet)
        outside = basis.factor.tdot(reduce(np.add, scores)) - basis.weights_of(within)

        lengths = np.hypot(column_norms(outside), column_norms(within - shrinkage * own @ multipliers))
        return outside, lengths * column_norms(own) * reciprocal(np.abs(np.diag(multipliers)))

    def extend(self, index: int, directions: Array) -> None:
        self.by_view[index].extend(directions)
        for other in self._indices:
            self._set_cross(index, other, self._grown_cross(index, other))

    def restart(self, index: int, current: Array, previous: Array) -> Array:
        """Shrink one view's basis, given its last two solutions. Returns `current` in the new coordinates.

        It keeps those solutions, and the directions of most variance, which would otherwise slow every step.
        """
        basis = self.by_view[index]
        # A solution has no weight on the directions that were added after it.
        solutions = [np.pad(solution, ((0, basis.size - len(solution)), (0, 0))) for solution in (current, previous)]
        _, axes = top_eigen(self._cross[index, index], self._n_axes_kept)
        rotation = orthonormal_basis(np.hstack([*solutions, axes]), _RESTART_RANK_TOLERANCE)
        basis.restrict(rotation)
        for other in self._indices:
            rotated = rotation.T @ self._cross[index, other]
            if other == index:
                rotated = rotated @ rotation
            self._set_cross(index, other, rotated)
        return rotation.T @ current

    def _set_cross(self, i: int, j: int, products: Array) -> None:
        self._cross[i, j] = products
        self._cross[j, i] = products.T

    def _grown_cross(self, i: int, j: int) -> Array:
        """Only the rows and columns of new directions are computed."""
        left = self.by_view[i].scores
        right = self.by_view[j].scores
        old_rows, old_columns = self._cross[i, j].shape
        grown = np.empty((left.shape[1], right.shape[1]))
        grown[:old_rows, :old_columns] = self._cross[i, j]
        grown[old_rows:] = left[:, old_rows:].T @ right
        if i == j:
            grown[:old_rows, old_columns:] = grown[old_rows:, :old_columns].T
        else:
            grown[:old_rows, old_columns:] = left[:, :old_rows].T @ right[:, old_columns:]
        return grown
