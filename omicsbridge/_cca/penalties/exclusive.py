"""The penalty that drops whole groups, and thins each of the rest without emptying it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from omicsbridge._linalg.by_column import ByColumn, held_entries
from omicsbridge._linalg.columns import Columns
from omicsbridge._linalg.lazy_matrix import CACHED_ENTRIES
from omicsbridge._linalg.types import Array

from .base import Multiplies, Step
from .deflated import Deflated
from .group import GroupPenalty

if TYPE_CHECKING:
    from .descent import Layout, State

# One pass over a view's features is enough between other views' moves. A small view's passes cost next to nothing.
_ENTRIES_PER_SWEEP = 2**18
_MOST_PASSES = 20
_SWEEPS_PER_EXTRA_PASS = 100  # a regression that is still moving by then is ill conditioned
_SWEEPS_OF_REST = 5  # after which a large view looks again at the features that were far from entering


class _Block(NamedTuple):
    """Groups whose features are in memory together."""

    layout: Layout
    features: Array | None  # those to load on each visit; None if the whole view is held


class _Leader(NamedTuple):
    """The group that the strongest lambda would keep."""

    group: int
    features: Array
    factor: Deflated


@dataclass(kw_only=True)
class Exclusive(GroupPenalty):
    """`lambda * sum of sqrt(size) * |w_g|2 + alpha * sum of |w_g|1^2`, under `w'Mw = 1` with M = (1 - t) S + t I.

    The second term is the exclusive lasso (Zhou, Jin and Hoi 2010). Each step goes towards the answer of a penalised
    regression,

        minimise v'Mv / 2 - pull'v + lambda * sum of sqrt(size) * |v_g|2 + e * sum of |v_g|1^2 / 2,

    rescaled to the constraint. The exclusive term is quadratic, like the constraint, so e is set relative to that: on
    orthogonal features, those weaker than `feature_fraction` of their group's strongest are dropped. A fixed point
    meets the optimality conditions of the first line at `settings()`.
    """

    factor: Deflated
    shrinkage: float  # t
    n_rows: int  # of the shortest factor that the data allow, so that their storage does not change the steps
    length: float = 0.0  # sqrt(v'Mv), which the last regression was divided by
    _descent: _Descent | None = None

    @property
    def exclusive_level(self) -> float:
        """e. A group's lone feature is thresholded at e / (1 + e) of its pull, and that share is `feature_fraction`."""
        return self.feature_fraction / (1 - self.feature_fraction)

    def image(self, weights: Array) -> Array:
        t = self.shrinkage
        return (1 - t) * self.factor.tdot(self.factor.dot(weights)) + t * weights

    def settings(self) -> dict[str, float]:
        return {"lambda": self.group_level, "alpha": self.exclusive_level * self.length / 2}

    def confirm(self) -> bool:
        if self._descent is None or self._descent.saw_all:
            return True
        self._descent.must_see_all = True
        return False

    def step(self, factor: Multiplies, weights: Array, target: Array, correction: Array | None) -> Step:
        """`factor` is the one that the penalty was made with, whose columns it reads."""
        if self.feature_fraction == 1 or self.group_fraction == 1:
            return Step(np.zeros_like(weights), np.zeros_like(target))
        if self._descent is None:
            self._descent = _Descent(self, weights, target, correction)
        self.sweeps += 1
        if self.adapts:
            self.group_level = self.group_fraction * self._descent.strongest_pull(target, correction)
        state = self._descent.advance(self, target, correction)

        self.copies = state.copies
        t = self.shrinkage
        squared_weights = state.weights.dot(state.weights)
        self.length = math.sqrt((1 - t) * state.scores.dot(state.scores) + t * squared_weights)
        gain = 1 / self.length if squared_weights and self.length else 0.0
        return Step(state.weights[:, None] * gain, state.scores[:, None] * gain)


class _Descent:
    """The regression's state, which each sweep takes up where the last left it.

    It keeps no reference to its penalty: a cycle would hold the view's copy in memory until it was collected.
    """

    def __init__(self, penalty: Exclusive, start: Array, target: Array, correction: Array | None) -> None:
        self._groups = penalty.groups
        self._factor = penalty.factor
        self._undeflated = penalty.factor.factor
        self._no_correction = np.zeros(len(start))
        self._leader: _Leader | None = None
        self.saw_all = False  # no copy rested in the last sweep
        self.must_see_all = False  # in the next

        gradient = self._factor.tdot(target)
        if correction is not None:
            gradient -= correction
        self._state = self._first_state(penalty, start[:, 0], gradient[self._groups.members, 0])
        self._blocks = self._make_blocks()
        self._held = self._factor.columns() if self._blocks[0].features is None else None
        self._n_passes = min(max(_ENTRIES_PER_SWEEP // (penalty.n_rows * len(start) + 1), 1), _MOST_PASSES)

    def _first_state(self, penalty: Exclusive, start: Array, pulls: Array) -> State:
        """The best multiple of the weights that the ascent starts from. A feature's copies share its weight."""
        from .descent import State

        groups = self._groups
        copies = start[groups.members] / groups.n_copies[groups.members]
        weights = groups.weights(copies, len(start))
        scores = self._factor.dot(weights)[:, 0]
        weights = weights[:, 0]

        strengths = groups.zeroing_levels(pulls)
        group_term = penalty.group_fraction * strengths.max() * (np.sqrt(groups.sizes) @ groups.norms(copies))
        gain = pulls @ copies - group_term
        l1_norms = groups.sums(np.abs(copies))
        t = penalty.shrinkage
        curvature = (1 - t) * (scores @ scores) + t * (weights @ weights)
        curvature += penalty.exclusive_level * (l1_norms @ l1_norms)
        multiple = gain / curvature if gain > 0 and curvature > 0 else 0.0
        resting = np.zeros(len(copies), dtype=bool)
        return State(copies * multiple, weights * multiple, scores * multiple, pulls, strengths, resting)

    def _make_blocks(self) -> list[_Block]:
        from .descent import Layout

        groups = self._groups
        # The random orders start from one that the data set, so that the order of the features does not matter.
        group_order = np.argsort(self._state.strengths, kind="stable")
        copy_order = np.lexsort((np.abs(self._state.pulls), groups.group_of))
        if isinstance(self._undeflated, ByColumn):
            return [_Block(Layout(groups.edges, groups.members, groups.members, group_order, copy_order), None)]

        entries_per_copy = held_entries(self._undeflated) / len(self._no_correction)
        block_of_group = (groups.edges[:-1] * entries_per_copy // CACHED_ENTRIES).astype(int)
        column_of = np.empty_like(groups.members)
        blocks = []
        for block in np.unique(block_of_group):
            has_copy = block_of_group[groups.group_of] == block
            features, column_of[has_copy] = np.unique(groups.members[has_copy], return_inverse=True)
            own_order = group_order[block_of_group[group_order] == block]
            blocks.append(_Block(Layout(groups.edges, groups.members, column_of, own_order, copy_order), features))
        return blocks

    def strongest_pull(self, target: Array, correction: Array | None) -> float:
        """The lambda that would drop every group. Only last sweep's leader is measured, which saves a whole product."""
        group = int(self._state.strengths.argmax())
        if self._leader is None or self._leader.group != group:
            features = self._groups.features_of(group)
            self._leader = _Leader(group, features, self._factor.of_features(features))
        pull = self._leader.factor.tdot(target)[:, 0]
        if correction is not None:
            pull -= correction[self._leader.features, 0]
        return math.sqrt(pull.dot(pull) / len(pull))

    def advance(self, penalty: Exclusive, target: Array, correction: Array | None) -> State:
        from omicsbridge._cca.penalties.descent import Levels, descend

        state = self._state
        levels = Levels(penalty.shrinkage, penalty.group_level, penalty.exclusive_level)
        offsets = self._no_correction if correction is None else correction.ravel()
        n_passes = self._n_passes + penalty.sweeps // _SWEEPS_PER_EXTRA_PASS
        self.saw_all = self.must_see_all or n_passes > 1 or penalty.sweeps <= 2 or penalty.sweeps % _SWEEPS_OF_REST == 0
        self.must_see_all = False
        if self.saw_all:
            state.resting[:] = False
        for block in self._blocks:
            columns = self._columns(block)
            descend(columns, block.layout, state, levels, target.ravel(), offsets, n_passes, penalty.sweeps)
        # Running sums would leave rounding where the weights are exactly zero.
        state.weights[:] = np.bincount(self._groups.members, state.copies, len(state.weights))
        return state

    def _columns(self, block: _Block) -> Columns:
        if self._held is not None:
            return self._held
        assert block.features is not None
        return self._factor.of_features(block.features).columns()
