"""Whiten a view by a Cholesky factor of M = (1 - t) S + t I, which costs far less than its principal components."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from omicsbridge._cca.data.covariances import EIGENVALUE_ROUNDING, Covariances
from omicsbridge._linalg.decompose import reciprocal
from omicsbridge._linalg.threads import threaded_blas
from omicsbridge._linalg.types import Array

# A squared Cholesky pivot, over its diagonal entry, is the share of a feature's variance that the earlier ones leave.
# Whitening divides by it, so a small one would magnify the covariance's rounding.
_LEAST_PIVOT = 1e-9
_LEAST_PIVOT_IF_FACTORS_KNOW_MORE = 1e-5

# Beside a narrow view, a wide one's few Cholesky factors cost less than its one decomposition.
_SLOW_TO_DECOMPOSE = 400
_MANY_TIMES_NARROWER = 4


class Root(NamedTuple):
    """L, with LL' = M."""

    lower: Array
    varies: Array

    def whiten(self, products: Array) -> Array:
        """L^-1 products."""
        return linalg.solve_triangular(self.lower, products, lower=True, check_finite=False)

    def weights(self, directions: Array) -> Array:
        """L^-T directions. Unit directions give weights with w'Mw = 1."""
        solved = linalg.solve_triangular(self.lower, directions, lower=True, trans="T", check_finite=False)
        return solved * self.varies[:, None]


class Cross(NamedTuple):
    """The covariances of whitened directions of view X with the features of Y: an H with H'H = S_yx M^-1 S_xy."""

    matrix: Array
    weights: Callable[[Array], Array]  # of X's features, from mixtures of those directions


def is_lopsided(covariances: Covariances) -> bool:
    """Whether one of two views is slow to decompose, and the other is narrow."""
    narrower, wider = sorted(map(len, covariances.sd))
    if covariances.factors_are_samples:
        n_rows = covariances.factors[0].shape[0]
        if n_rows >= wider:
            return False
        wider = n_rows  # its Gram matrix is that of the samples
    return wider >= _SLOW_TO_DECOMPOSE and _MANY_TIMES_NARROWER * narrower <= wider


def has_lost_digits(covariances: Covariances) -> bool:
    """Whether the factors may hold digits that their products lack."""
    return covariances.ill_conditioned or covariances.factors_are_samples


def root_of(covariances: Covariances, view: int, shrinkage: float) -> Root | None:
    """None where it is unsafe. The view must have fewer features than samples."""
    if shrinkage == 0 and covariances.ill_conditioned:  # the covariance has lost digits that would now matter
        return None
    least_pivot = _LEAST_PIVOT_IF_FACTORS_KNOW_MORE if has_lost_digits(covariances) else _LEAST_PIVOT
    return _shrunk_root(covariances.short_gram(view), covariances.sd[view] > 0, shrinkage, least_pivot)


def whitened_cross(covariances: Covariances, x: int, y: int, shrinkage: float, *, reused: bool) -> Cross | None:
    """None where it is unsafe."""
    if covariances.joint is None:
        return _cross_by_samples(covariances, x, y, shrinkage)
    root = root_of(covariances, x, shrinkage)
    if root is None:
        return None
    matrix = root.whiten(covariances.joint[covariances.spans[x], covariances.spans[y]])
    if not reused:
        return Cross(matrix, root.weights)
    basis, triangle = np.linalg.qr(matrix)  # each use then needs only the small triangle
    return Cross(triangle, lambda directions: root.weights(basis @ directions))


def _cross_by_samples(covariances: Covariances, x: int, y: int, shrinkage: float) -> Cross | None:
    """With G = XX' and Z = ((1 - t) G + t I)^-1 Y, the weights M^-1 S_xy are X'Z, and S_yx M^-1 S_xy is Y'GZ."""
    gram = covariances.short_gram(x)
    root = _shrunk_root(gram, np.ones(len(gram), dtype=bool), shrinkage, _LEAST_PIVOT) if shrinkage else None
    if root is None:
        return None
    narrow = covariances.factors[y].scaled(reciprocal(covariances.sd[y])).dense()  # so that units cost no digits
    duals = root.weights(root.whiten(narrow))
    squares, mixtures = np.linalg.eigh(narrow.T @ (gram @ duals))
    kept = squares > EIGENVALUE_ROUNDING * max(squares[-1], 0)
    if not kept.any():
        return None
    lengths = np.sqrt(squares[kept])
    matrix = (mixtures[:, kept] * lengths).T * covariances.sd[y]
    unit_duals = duals @ (mixtures[:, kept] / lengths)
    return Cross(matrix, lambda directions: covariances.factors[x].tdot(unit_duals @ directions))


def _shrunk_root(covariance: Array, varies: Array, shrinkage: float, least_pivot: float) -> Root | None:
    """None unless (1 - t) S + t I is safely positive definite."""
    shrunk = covariance * (1 - shrinkage)
    diagonal = np.where(varies, np.diag(shrunk) + shrinkage, 1.0)  # a constant feature must not make it singular
    np.fill_diagonal(shrunk, diagonal)
    try:
        with threaded_blas(len(shrunk)):
            lower = np.linalg.cholesky(shrunk.T)  # SciPy's holds the GIL, so that folds would wait for each other
    except np.linalg.LinAlgError:
        return None
    if (np.diag(lower) ** 2 < least_pivot * diagonal).any():
        return None
    return Root(lower, varies)
