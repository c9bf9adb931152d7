"""Shrunk CCA of views small enough to decompose: whiten each, then combine them.

    maximise the sum over i < j of  links_ij * w_i' S_ij w_j
    subject to  w_i' M_i w_i = 1,  where  M_i = (1 - t_i) S_ii + t_i I

This is CCA at t = 0 (Hotelling 1936), canonical ridge above it (Vinod 1976), and PLS at t = 1. For more views see
Tenenhaus and Tenenhaus (2011). Whitening a factor, to A_i = F_i M_i^(-1/2), makes the constraint unit length.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from omicsbridge._cca.data.covariances import Covariances
from omicsbridge._cca.penalties.base import UnitNorm, unit_columns
from omicsbridge._cca.penalties.deflated import Deflated
from omicsbridge._linalg.by_column import DenseByColumn
from omicsbridge._linalg.decompose import column_norms, reciprocal, top_eigen, top_singular, without
from omicsbridge._linalg.lazy_matrix import Dense
from omicsbridge._linalg.types import Array

from .ascent import Stopping, ascend_components
from .cholesky import has_lost_digits, is_lopsided, root_of, whitened_cross

_BEYOND_RANK = 1e-5  # of the first singular value: on collinear views, a smaller one may be rounding alone
_BLURRED_BY_SQUARING = 1e-3  # the same, where it was found through its square

_SPARE_DIRECTIONS = 4  # beyond k, in the pool from which components start
_STARTS_FOR_UNEVEN_LINKS = 3


@dataclass(frozen=True)
class Objective:
    """Which views are linked, and whether their sum of covariances or a shared subspace is sought."""

    links: Array  # views x views, symmetric, with a zero diagonal
    maxvar: bool = False
    max_iter: int = 5000  # of the ascent, which only the sum over three or more views needs
    tol: float = 1e-9

    @property
    def is_pair(self) -> bool:
        return len(self.links) == 2 and not self.maxvar


@dataclass
class Directions:
    """Weights w with `w' ((1 - t) S + t I) w = 1`."""

    weights: list[Array]  # for each view: features x components
    values: Array  # of the objective, for each component
    pull: Array  # views x views x components: at the optimum, view i follows the sum over j of pull * scores of j
    converged: bool = True
    n_iter: Array | None = None  # where the solver iterates
    factor_products: list[Array] | None = None  # each factor times its weights, where the solver has them at hand


def solve_directly(covariances: Covariances, shrinkage: Sequence[float], k: int, objective: Objective) -> Directions:
    """Up to k components: no more than the rank of any view."""
    if objective.is_pair:
        (directions,) = pairs_by_cholesky(covariances, [shrinkage], k, objective)
        if directions is not None:
            return directions
    return _solve_by_spectra(covariances, shrinkage, k, objective)


def combine_whitened(whitened: list[Array], k: int, objective: Objective) -> Directions:
    """Unit weights on the columns of each whitened factor."""
    if objective.is_pair:
        return _pair(whitened, k, objective)
    if objective.maxvar:
        return _maxvar(whitened, k)
    return _sumcor(whitened, k, objective)


def _solve_by_spectra(covariances: Covariances, shrinkage: Sequence[float], k: int, objective: Objective) -> Directions:
    """Whiten each view by rescaling its principal components. This copes with any rank."""
    spectra = covariances.spectra(shrinkage)
    gains = [spectrum.gains(amount) for spectrum, amount in zip(spectra, shrinkage, strict=True)]
    whitened = [spectrum.scores * gain for spectrum, gain in zip(spectra, gains, strict=True)]
    ranks = [len(gain) for gain in gains]
    k = min(k, *ranks)
    if k == 0:
        no_weights = [np.zeros((len(sd), 0)) for sd in covariances.sd]
        return Directions(weights=no_weights, values=np.zeros(0), pull=_same_pull(objective, 0))

    found = combine_whitened(whitened, k, objective)
    scores = [factor @ unit_weights for factor, unit_weights in zip(whitened, found.weights, strict=True)]
    weights = [
        spectrum.coefficients(unit_weights * gain[:, None])
        for spectrum, unit_weights, gain in zip(spectra, found.weights, gains, strict=True)
    ]
    return replace(found, weights=weights, factor_products=scores)


def pairs_by_cholesky(
    covariances: Covariances, settings: Sequence[Sequence[float]], k: int, objective: Objective
) -> list[Directions | None]:
    """The cheaper way for two views, at each pair of shrinkages; None where it is unsafe, or is not cheaper.

    With M_i = L_i L_i', take the singular vectors u and v of L_x^-1 S_xy L_y^-T. The weights are L_x^-T u and L_y^-T v.
    X is the wider view, and settings that shrink it alike share its part of the work.
    """
    k = min(k, *covariances.n_varying)
    found: list[Directions | None] = [None] * len(settings)
    if k == 0 or (covariances.factors_are_samples and not is_lopsided(covariances)):
        return found
    x, y = (0, 1) if len(covariances.sd[0]) >= len(covariances.sd[1]) else (1, 0)
    least_value = _BLURRED_BY_SQUARING if covariances.factors_are_samples else _BEYOND_RANK

    for x_amount in dict.fromkeys(setting[x] for setting in settings):
        places = [place for place, setting in enumerate(settings) if setting[x] == x_amount]
        cross = whitened_cross(covariances, x, y, x_amount, reused=len(places) > 1)
        if cross is None or len(cross.matrix) < k:
            continue
        solved = {}
        for place in places:
            y_root = root_of(covariances, y, settings[place][y])
            if y_root is None:
                continue
            left, values, right = top_singular(y_root.whiten(cross.matrix.T).T, k)
            if has_lost_digits(covariances) and values[-1] <= least_value * values[0]:  # only spectra tell the rank
                continue
            solved[place] = (left, values, y_root.weights(right))
        if not solved:
            continue
        x_weights = cross.weights(np.hstack([left for left, _, _ in solved.values()]))  # one product serves them all
        for (place, (_, values, y_weights)), own in zip(solved.items(), np.hsplit(x_weights, len(solved)), strict=True):
            weights = {x: own, y: y_weights}
            found[place] = Directions([weights[0], weights[1]], values, pull=_same_pull(objective, k))
    return found


def _same_pull(objective: Objective, k: int) -> Array:
    """Under a sum of covariances, the links are the pull in every component."""
    return np.repeat(objective.links[:, :, None], k, axis=2)


def _pair(whitened: list[Array], k: int, objective: Objective) -> Directions:
    """The singular vectors of A_x' A_y."""
    cross = Dense(whitened[0]).tdot(whitened[1])
    left, values, right = top_singular(cross, k)
    return Directions(weights=[left, right], values=values, pull=_same_pull(objective, k))


def _shared_subspace(whitened: list[Array], k: int) -> tuple[Array, Array]:
    """The k largest eigenvalues of the sum of A_i A_i', and their vectors."""
    stacked = np.hstack(whitened)
    n_rows, width = stacked.shape
    if n_rows > width:
        vectors, singular_values, _ = top_singular(stacked, k)
        return singular_values**2, vectors
    return top_eigen(stacked @ stacked.T, k)


def _maxvar(whitened: list[Array], k: int) -> Directions:
    """The shared variates g maximise the sum of |A_i' g|^2, and each view's weights follow A_i' g (Carroll 1968)."""
    values, shared = _shared_subspace(whitened, k)
    projections = [factor.T @ shared for factor in whitened]
    lengths = np.array([column_norms(projection) for projection in projections])
    weights = [projection * reciprocal(length) for projection, length in zip(projections, lengths, strict=True)]
    # Every view follows g, which is in proportion to the sum over j of |A_j' g| * scores of j.
    pull = np.repeat(lengths[None], len(whitened), axis=0)
    return Directions(weights=weights, values=values, pull=pull)


def _sumcor(whitened: list[Array], k: int, objective: Objective) -> Directions:
    """The sum over three or more views has no closed form, so it is climbed (Horst 1961).

    Each component starts from the best direction that is left in the shared subspace.
    """
    widths = [factor.shape[1] for factor in whitened]
    n_rows = len(whitened[0])
    _, shared = _shared_subspace(whitened, min(k + _SPARE_DIRECTIONS, sum(widths), n_rows))
    pools = [factor.T @ shared for factor in whitened]

    # The shared subspace knows nothing of uneven links, so they get several starts against local maxima.
    pair_links = objective.links[np.triu_indices(len(whitened), 1)]
    links_are_even = len(np.unique(pair_links)) == 1
    n_starts = 1 if links_are_even else _STARTS_FOR_UNEVEN_LINKS

    def starts(component: int, earlier: list[Array]) -> list[Array]:
        unused = [without(weights, pool) for pool, weights in zip(pools, earlier, strict=True)]
        stacked = np.vstack(unused)
        _, mixtures = top_eigen(stacked.T @ stacked, n_starts)
        return [unit_columns(pool @ mixtures) for pool in unused]

    def make_penalties(earlier: list[Array]) -> list[UnitNorm]:
        return [UnitNorm(np.ascontiguousarray(weights.T)) for weights in earlier]

    found = ascend_components(
        factors=[Deflated.of(DenseByColumn(factor.T)) for factor in whitened],
        make_penalties=make_penalties,
        starts=starts,
        widths=widths,
        k=k,
        links=objective.links,
        deflation=None,
        stopping=Stopping(objective.max_iter, objective.tol),
    )
    return Directions(
        weights=found.coefficients,
        values=found.values,
        pull=_same_pull(objective, len(found.values)),
        converged=found.converged,
        n_iter=found.n_iter,
    )
