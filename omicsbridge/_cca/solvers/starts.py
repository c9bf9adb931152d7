"""Where the search for a sparse component starts: the objective has local maxima, so several starts are tried."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omicsbridge._cca.data.covariances import spans
from omicsbridge._cca.penalties.base import unit_columns
from omicsbridge._linalg.by_column import Factor
from omicsbridge._linalg.decompose import top_eigen, without
from omicsbridge._linalg.types import Array

SPARE_DIRECTIONS = 4  # a component's starts come from this many dense directions beyond its own


@dataclass(frozen=True)
class Breadth:
    """How many dense directions a component starts from, and how many single features of each view."""

    directions: int
    features: int


ONE_START = Breadth(directions=1, features=0)


class StartPool:
    """The span of the unpenalised solution in each view, from which every component's starts are drawn."""

    def __init__(self, dense: Sequence[Array], factors: Sequence[Factor], links: Array) -> None:
        # QR keeps the first columns' span, so a component's starts do not depend on how many are asked for.
        self._bases = [np.linalg.qr(weights).Q for weights in dense]
        self._scores = [factor.dot(basis) for factor, basis in zip(factors, self._bases, strict=True)]
        self._links = links

    def starts(self, component: int, earlier_variates: Sequence[Array], breadth: Breadth) -> list[Array]:
        """For each view, features x starts: the strongest links that deflation has left, and their leading features."""
        size = min(component + 1 + SPARE_DIRECTIONS, self._bases[0].shape[1])
        bases = [basis[:, :size] for basis in self._bases]
        pairs = zip(earlier_variates, self._scores, strict=True)
        remaining = np.hstack([without(variates, scores[:, :size]) for variates, scores in pairs])
        # Block (i, j): the covariance of view i's directions with view j's, times their link.
        linked = remaining.T @ remaining * self._links.repeat(size, axis=0).repeat(size, axis=1)
        _, strongest_links = top_eigen(linked, min(breadth.directions, size))

        # One view starts from each of its most linked features alone, and the others from what goes with that feature.
        own_rows = linked.reshape(len(bases), size, -1)
        chosen = [_most_linked(basis, rows, breadth.features) for basis, rows in zip(bases, own_rows, strict=True)]
        of_features = [
            (basis[features] @ rows).T for basis, features, rows in zip(bases, chosen, own_rows, strict=True)
        ]
        mixtures = np.hstack([strongest_links, *of_features]).reshape(len(bases), size, -1)
        starts = [unit_columns(basis @ mixture) for basis, mixture in zip(bases, mixtures, strict=True)]
        columns = spans([len(features) for features in chosen], start=strongest_links.shape[1])
        for weights, features, own in zip(starts, chosen, columns, strict=True):
            weights[:, own] = 0
            weights[features, own] = np.eye(len(features))
        return starts


def _most_linked(basis: Array, linked: Array, count: int) -> Array:
    """The features whose covariances with the other views' directions, `basis @ linked`, are the longest."""
    if not count:
        return np.zeros(0, dtype=int)
    return _largest(np.einsum("pm,pm->p", basis @ (linked @ linked.T), basis), count)


def _largest(values: Array, count: int) -> Array:
    """Their positions, the largest first, without sorting them all."""
    count = min(count, len(values))
    least_kept = np.partition(values, -count)[-count]
    candidates = np.flatnonzero(values >= least_kept)
    return candidates[np.argsort(-values[candidates], kind="stable")][:count]
