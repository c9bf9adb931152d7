"""Find samples that are copies of each other, or far nearer than chance would put them.

A fit that has seen one copy predicts the other, so copies count as one unit in folds, tests and resampling.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._linalg.decompose import reciprocal
from .._linalg.slabs import map_slabs
from .._linalg.types import Array
from .._linalg.view import View
from .cohort import Cohort
from .nuisance import sums_by

_CHANCE = 1e-3  # of flagging any pair in data that hold no copies
_SKETCH_WIDTH = 16
_MOST_COMPARED = 3000  # with more samples, only exact copies are sought
_N_NEIGHBOURS = 12
_MOST_RATIO = 0.35  # of the distance to the last of those neighbours
_PAIRS_FOR_TIES, _FEATURES_FOR_TIES = 200, 2000


def replicate_units(cohort: Cohort) -> Array | None:
    """A code for each sample, shared by copies; None if there are none."""
    n, near = cohort.n, cohort.n <= _MOST_COMPARED
    sketch = np.hstack([_sketch(cohort, index, _SKETCH_WIDTH if near else 1) for index in range(len(cohort.views))])
    units = _exact_copies(sketch)
    if near:
        distinct = np.unique(units, return_index=True)[1]
        units = _near_copies(sketch[distinct])[units]
    if units.max() + 1 == n or _tie_by_chance(cohort):
        return None
    # A crowd of equal samples, such as empty cells, is a value that samples often take.
    crowded = np.bincount(units)[units] > max(_N_NEIGHBOURS, n // 10)
    units = np.unique(np.where(crowded, n + np.arange(n), units), return_inverse=True)[1]
    return None if units.max() + 1 == n else units


def joined(first: Array, second: Array) -> Array:
    """The finest units that keep both kinds of unit whole."""
    return _connected(first, first.max() + 1 + second, first.max() + second.max() + 2)[first]


def _connected(sources: Array, targets: Array, size: int) -> Array:
    from scipy.sparse.csgraph import connected_components

    graph = sparse.coo_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def _sketch(cohort: Cohort, index: int, width: int) -> Array:
    """Random mixtures of the standardised features, which keep distances roughly. Their variances sum to about 1."""
    found = cohort.scans[index]
    gains = reciprocal(np.sqrt(np.abs(found.sum_squares) / cohort.n), found.varies)
    n_varying = max(int(found.varies.sum()), 1)
    mixtures = np.zeros((len(gains), width))
    mixtures[found.varies] = np.random.default_rng(0).standard_normal((int(found.varies.sum()), width))
    standardised = replace(cohort.views[index], center=found.mean, gain=gains)
    return standardised.dot(mixtures / np.sqrt(n_varying * width))


def _exact_copies(sketch: Array) -> Array:
    order = np.argsort(sketch.sum(axis=1))
    differs = np.abs(np.diff(sketch[order], axis=0)).max(axis=1) > 1e-10  # equal rows may round differently
    units = np.empty(len(sketch), dtype=int)
    units[order] = np.append(0, np.cumsum(differs))
    return units


def _near_copies(points: Array) -> Array:
    """Link the points that are much nearer to each other than to their other neighbours.

    In d dimensions, a neighbour falls within a share r of the distance to a later one with probability r^d. The
    dimension is read from how fast the later neighbours recede (Levina and Bickel 2005).
    """
    n = len(points)
    n_neighbours = min(n // 2, _N_NEIGHBOURS)
    if n_neighbours < 4:
        return np.arange(n)
    lengths = np.einsum("nd,nd->n", points, points)
    squares = points @ (-2 * points.T)
    squares += lengths
    squares += lengths[:, None]
    np.fill_diagonal(squares, np.inf)
    nearest = np.sort(np.partition(squares, n_neighbours - 1, axis=1)[:, :n_neighbours], axis=1).clip(1e-300)
    dimension = np.log(n_neighbours / (n_neighbours // 2)) / max(
        np.median(np.log(nearest[:, -1] / nearest[:, n_neighbours // 2 - 1])) / 2, 1e-9
    )
    ratio = min((_CHANCE / (n * n_neighbours)) ** (1 / dimension), _MOST_RATIO)
    limits = ratio**2 * nearest[:, -1]
    close = np.flatnonzero(nearest[:, 0] < limits)
    if not len(close):
        return np.arange(n)
    at, partners = np.nonzero(squares[close] < np.minimum(limits[close, None], limits))
    return _connected(close[at], partners, n)


def _tie_by_chance(cohort: Cohort) -> bool:
    """Whether the features take so few values that different samples could agree in all of them."""
    rng, log_chance = np.random.default_rng(0), 0.0
    rows = np.argsort(cohort.ids)[rng.integers(cohort.n, size=2 * _PAIRS_FOR_TIES)]
    for view, found in zip(cohort.views, cohort.scans, strict=True):
        columns = np.sort(np.argsort(-found.sum_squares)[:_FEATURES_FOR_TIES])
        values = np.concatenate(map_slabs(View.dense, [view.along(0, rows).along(1, columns)], 0))
        n_ties = np.sum(values[::2] == values[1::2], axis=0)
        log_chance += np.log((n_ties + 1) / (_PAIRS_FOR_TIES + 1)).sum()
    return bool(log_chance + np.log(cohort.n**2 / 2) > np.log(_CHANCE))


def effective_size(scores: list[Array], units: Array) -> Array:
    """For each component, how many independent samples would give a correlation as noisy as these related ones do.

    Without a link its variance is (1 + (m - 1) a b) / n, for units of size m that hold the shares a and b of the two
    variates' variance. Of more views, the two with the largest shares count.
    """
    sizes, shares = np.bincount(units), []
    for variates in scores:
        centred = np.nan_to_num(variates - np.nanmean(variates, axis=0))
        between = (1 / sizes) @ sums_by(units, centred) ** 2
        shares.append(between * reciprocal(np.square(centred).sum(axis=0)))
    typical_size = sizes @ sizes / len(units)
    return len(units) / (1 + (typical_size - 1) * np.sort(shares, axis=0)[-2:].prod(axis=0))
