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
from scipy import linalg

from omicsbridge._cca.data.covariances import Covariances
from omicsbridge._cca.penalties.base import UnitNorm, unit_columns
from omicsbridge._linalg.by_column import DenseByColumn
from omicsbridge._linalg.decompose import column_norms, reciprocal, top_eigen, top_singular, without
from omicsbridge._linalg.lazy_matrix import Dense
from omicsbridge._linalg.threads import threaded_blas
from omicsbridge._linalg.types import Array

from .ascent import Stopping, ascend_components

# A squared Cholesky pivot, over its diagonal entry, is the share of a feature's variance that the earlier ones leave.
# Whitening divides by it, so a small one would magnify the covariance's rounding.
_LEAST_PIVOT = 1e-9
_LEAST_PIVOT_IF_COLLINEAR = 1e-5  # where the factors hold digits that the covariance has lost
_BEYOND_RANK = 1e-5  # of the first singular value: on collinear views, a smaller one may be rounding alone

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
    """The cheaper way for two views whose joint covariance is formed, at each pair of shrinkages; None where unsafe.

    With M_i = L_i L_i', take the singular vectors u and v of L_x^-1 S_xy L_y^-T. The weights are L_x^-T u and L_y^-T v.
    X is the wider view, and settings that shrink it alike share its part of the work.
    """
    joint = covariances.joint
    k = min(k, *covariances.n_varying)
    found: list[Directions | None] = [None] * len(settings)
    if joint is None or k == 0:
        return found
    x, y = (0, 1) if len(covariances.sd[0]) >= len(covariances.sd[1]) else (1, 0)
    least_pivot = _LEAST_PIVOT_IF_COLLINEAR if covariances.ill_conditioned else _LEAST_PIVOT

    def root_of(view: int, amount: float) -> Array | None:
        if amount == 0 and covariances.ill_conditioned:  # the covariance has lost digits that would now matter
            return None
        return _shrunk_cholesky(covariances.short_gram(view), covariances.sd[view] > 0, amount, least_pivot)

    def weights_of(view: int, root: Array, vectors: Array) -> Array:
        varies = covariances.sd[view] > 0
        return _solve_lower(root, vectors, transposed=True) * varies[:, None]

    for x_amount in dict.fromkeys(setting[x] for setting in settings):
        x_root = root_of(x, x_amount)
        if x_root is None:
            continue
        half_whitened = _solve_lower(x_root, joint[covariances.spans[x], covariances.spans[y]])
        places = [place for place, setting in enumerate(settings) if setting[x] == x_amount]
        # With Q R for that, each setting needs only the small R, and Q's weights serve them all.
        basis_weights = None
        if len(places) > 1:
            basis, half_whitened = np.linalg.qr(half_whitened)
            basis_weights = weights_of(x, x_root, basis)
        for place in places:
            y_root = root_of(y, settings[place][y])
            if y_root is None:
                continue
            left, values, right = top_singular(_solve_lower(y_root, half_whitened.T).T, k)
            if covariances.ill_conditioned and values[-1] <= _BEYOND_RANK * values[0]:  # only spectra tell the rank
                continue
            x_weights = weights_of(x, x_root, left) if basis_weights is None else basis_weights @ left
            weights = {x: x_weights, y: weights_of(y, y_root, right)}
            found[place] = Directions([weights[0], weights[1]], values, pull=_same_pull(objective, k))
    return found


def _shrunk_cholesky(covariance: Array, varies: Array, shrinkage: float, least_pivot: float) -> Array | None:
    """L with LL' = (1 - t) S + t I, in the lower triangle; None unless that is safely positive definite."""
    shrunk = covariance * (1 - shrinkage)
    diagonal = np.where(varies, np.diag(shrunk) + shrinkage, 1.0)  # a constant feature must not make it singular
    np.fill_diagonal(shrunk, diagonal)
    try:
        with threaded_blas(len(shrunk)):
            root = np.linalg.cholesky(shrunk.T)  # SciPy's holds the GIL, so that folds would wait for each other
    except np.linalg.LinAlgError:
        return None
    if (np.diag(root) ** 2 < least_pivot * diagonal).any():
        return None
    return root


def _solve_lower(root: Array, right: Array, *, transposed: bool = False) -> Array:
    trans = "T" if transposed else "N"
    return linalg.solve_triangular(root, right, lower=True, trans=trans, check_finite=False)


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
        factors=[DenseByColumn(factor.T) for factor in whitened],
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
