"""The strongest links between views whose weights have unit length, found without decomposing any view.

With C the matrix whose block (i, j) is links_ij F_i'F_j, they are the leading eigenvectors of C, cut into each view's
part. For two views those are the cross-covariance's singular vectors.
"""

from __future__ import annotations

import numpy as np

from omicsbridge._cca.data.covariances import Covariances, spans
from omicsbridge._cca.penalties.base import unit_columns
from omicsbridge._linalg.by_column import Factor, held_entries
from omicsbridge._linalg.decompose import square_root
from omicsbridge._linalg.lazy_matrix import Dense
from omicsbridge._linalg.leading import is_cheap_to_form, top_eigen_by_products
from omicsbridge._linalg.types import Array

_EXACT = 1e-7  # so that a start does not depend on the order of the rows or the features
_ROUGH = 1e-2  # where views are too large for that to be cheap
_NO_LINK = 1e-6  # of the strongest; a weaker one may be rounding

# A Gram matrix is quicker to make than the products that it spares, if it has few rows and is far smaller.
_MOST_GRAM_ROWS = 1000
_LEAST_SAVING = 3


def strongest_links(covariances: Covariances, links: Array, k: int) -> list[Array] | None:
    """Each view's unit weights, features x k. None where the views may have fewer than k links."""
    from scipy.sparse.linalg import ArpackError

    k = min(k, *covariances.n_varying)
    if k == 0:
        return None
    tol = _EXACT if covariances.is_direct else _ROUGH
    try:
        if len(links) == 2:
            strengths, weights = _of_pair(covariances, k, tol)
        else:
            strengths, weights = _of_several(covariances, links, k, tol)
    except ArpackError:  # as when no link is left at all
        return None

    if len(strengths) < k or strengths[-1] <= _NO_LINK * strengths[0]:
        return None
    if any(np.linalg.eigvalsh(part.T @ part)[0] <= _NO_LINK**2 for part in weights):
        return None
    return weights


def _compacted(covariances: Covariances) -> list[Factor]:
    """For each view, an A with AA' = FF', which has the same links with the others."""
    compacted: list[Factor] = []
    for view, factor in enumerate(covariances.factors_by_column):
        n_rows = factor.shape[0]
        if n_rows > _MOST_GRAM_ROWS or held_entries(factor) < _LEAST_SAVING * n_rows**2:
            compacted.append(factor)
            continue
        compacted.append(Dense(square_root(covariances.short_gram(view)).T))
    return compacted


def _of_pair(covariances: Covariances, k: int, tol: float) -> tuple[Array, list[Array]]:
    """With Y the narrower view, the eigenvectors of Y'XX'Y. Half as many steps find them as would find those of C."""
    factors = covariances.factors_by_column
    wide, narrow = (0, 1) if factors[0].shape[1] >= factors[1].shape[1] else (1, 0)
    compacted = factors if is_cheap_to_form(factors[narrow].shape[1], k) else _compacted(covariances)
    x = compacted[wide]
    y = compacted[narrow]
    squares, vectors = top_eigen_by_products(lambda right: y.tdot(x.dot(x.tdot(y.dot(right)))), y.shape[1], k, tol)

    narrow_scores = y.dot(vectors)
    wide_scores = x.dot(x.tdot(narrow_scores))
    weights = {
        wide: unit_columns(factors[wide].tdot(narrow_scores)),
        narrow: unit_columns(factors[narrow].tdot(wide_scores)),
    }
    return np.sqrt(np.maximum(squares, 0)), [weights[0], weights[1]]


def _of_several(covariances: Covariances, links: Array, k: int, tol: float) -> tuple[Array, list[Array]]:
    factors = _compacted(covariances)
    parts = spans([factor.shape[1] for factor in factors])

    def linked_scores(weights: Array) -> Array:
        scores = [factor.dot(weights[part]) for factor, part in zip(factors, parts, strict=True)]
        return np.tensordot(links, scores, axes=1)

    def times_links(weights: Array) -> Array:
        return np.vstack([factor.tdot(target) for factor, target in zip(factors, linked_scores(weights), strict=True)])

    values, vectors = top_eigen_by_products(times_links, parts[-1].stop, k, tol)
    pairs = zip(covariances.factors_by_column, linked_scores(vectors), strict=True)
    return values, [unit_columns(factor.tdot(target)) for factor, target in pairs]
