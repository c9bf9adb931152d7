"""The Gaussian model behind probabilistic CCA, and its posterior given any subset of the entries.

A view is `mean + shared loadings @ z + private loadings @ its own factors + noise`. The private factors and the
diagonal noise make up the view's noise covariance; with as many as it has features, that is unconstrained.

In the equations, W holds a view's loadings, D its noise variances, and r a sample's observed entries less their means.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from omicsbridge._cca.data.covariances import spans
from omicsbridge._cca.encoders import Encoder
from omicsbridge._linalg.by_column import SparseByColumn, is_sparse_and_complete, sparse_by_column
from omicsbridge._linalg.dense import Dense
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.slabs import map_tiles
from omicsbridge._linalg.types import Array

_MOST_OUTER_ENTRIES = 2**24  # in the outer products of all features' loadings, held at once
# A tile's posterior may hold a covariance matrix for each of its rows.
_LEAST_IMPUTED_ROWS = 64
_MOST_IMPUTED_ROWS = 1024


@dataclass
class Observed:
    """A tile with its gaps zeroed. One that is sparse and complete stays sparse."""

    values: Dense | SparseByColumn
    seen: Array  # 1 or 0 for each entry; or a single column, where each row is either complete or absent
    # Of each feature's observed values.
    counts: Array
    sums: Array
    squares: Array

    @classmethod
    def of(cls, tile: LazyMatrix, live: Array) -> Observed:
        tile = replace(tile, fill=None).along(1, live)
        if is_sparse_and_complete(tile):
            held = sparse_by_column(tile)
            seen = np.ones((tile.shape[0], 1))
            return cls(held, seen, counts=seen.sum(axis=0), sums=held.tdot(seen)[:, 0], squares=held.column_squares)
        values = tile.dense()
        seen = ~np.isnan(values)
        zeroed = np.where(seen, values, 0.0)
        if (seen == seen[:, :1]).all():
            seen = seen[:, :1]
        squares = np.einsum("np,np->p", zeroed, zeroed)
        sums = zeroed.sum(axis=0)
        return cls(Dense(zeroed), seen.astype(float), counts=seen.sum(axis=0), sums=sums, squares=squares)

    def residual_products(self, mean: Array, right: Array) -> Array:
        """r @ right for each row, without forming the residuals r."""
        if self.has_whole_rows:
            return self.values.dot(right) - self.seen * (mean @ right)
        return self.values.dot(right) - self.seen @ (mean[:, None] * right)

    def residual_squares(self, mean: Array) -> Array:
        """For each feature. The values are centred already, so the mean is small and nothing cancels."""
        return self.squares - mean * (2 * self.sums - self.counts * mean)

    @property
    def has_whole_rows(self) -> bool:
        return self.seen.shape[1] == 1


@dataclass
class LatentEncoder(Encoder):
    """One view's part of the model."""

    kind: ClassVar[str] = "latent"
    live: Array  # the features that vary
    mean: Array
    loadings: Array  # live features x (shared, then private factors)
    noise: Array  # variances
    n_shared: int
    rotation: Array  # from the shared factors' posterior mean to the variates
    n_features: int

    def encode(self, matrix: LazyMatrix) -> Array:
        """NaN for a sample with no observed entry."""
        if matrix.source.in_memory and is_sparse_and_complete(replace(matrix, fill=None)):
            return self._encode_tile(matrix)
        return np.asarray(map_tiles(self._encode_tile, matrix, 0, self.rotation.shape[1]))

    def _encode_tile(self, tile: LazyMatrix) -> Array:
        observed = Observed.of(tile, self.live)
        shared_factors = posterior([self], [observed]).means[:, : self.n_shared]
        has_entries = observed.seen.any(axis=1, keepdims=True)
        return np.where(has_entries, shared_factors @ self.rotation, np.nan)

    @property
    def n_factors(self) -> int:
        """Shared and private."""
        return self.loadings.shape[1]

    @property
    def to_factors(self) -> Array:
        """Live features x shared factors: the posterior mean's map for a complete sample, D^-1 W (I + W'D^-1 W)^-1."""
        weighted = self.loadings / self.noise[:, None]
        precision = np.eye(self.n_factors) + weighted.T @ self.loadings
        return weighted @ np.linalg.inv(precision)[:, : self.n_shared]

    @property
    def linear_map(self) -> Array:
        coefficients = np.zeros((self.n_features, self.rotation.shape[1]))
        coefficients[self.live] = self.to_factors @ self.rotation
        return coefficients


@dataclass
class Posterior:
    """Of all factors: the shared ones, then each view's own."""

    means: Array  # rows x factors
    covariances: Array  # one for each pattern of gaps
    pattern: Array  # each row's pattern
    log_likelihood: float  # of the observed entries


def factor_columns(models: Sequence[LatentEncoder]) -> list[Array]:
    """Each view's factors among all: the shared ones, then its own."""
    n_shared = models[0].n_shared
    private_spans = spans([model.n_factors - n_shared for model in models], start=n_shared)
    return [np.r_[:n_shared, private] for private in private_spans]


def posterior(models: Sequence[LatentEncoder], tiles: Sequence[Observed]) -> Posterior:
    """Given the same rows of each view.

    A row's factors have the precision P = I + W'D^-1 W and the mean P^-1 h, with the evidence h = W'D^-1 r. Its
    deviance, or -2 log likelihood, is r'D^-1 r + log det(2 pi D) + log det(P) - h'P^-1 h.
    """
    n_rows = len(tiles[0].seen)
    n_shared = models[0].n_shared
    n_factors = n_shared + sum(model.n_factors - n_shared for model in models)
    example_rows, pattern = _gap_patterns(tiles)

    precisions = np.tile(np.eye(n_factors), (len(example_rows), 1, 1))
    evidence = np.zeros((n_rows, n_factors))
    deviance = 0.0
    for model, tile, own in zip(models, tiles, factor_columns(models), strict=True):
        weighted = model.loadings / model.noise[:, None]
        precisions[:, own[:, None], own] += _information(tile.seen[example_rows], weighted, model.loadings)
        evidence[:, own] += tile.residual_products(model.mean, weighted)
        deviance += (tile.residual_squares(model.mean) / model.noise).sum()
        deviance += (tile.counts * np.log(2 * np.pi * model.noise)).sum()

    covariances = np.linalg.inv(precisions)
    means = _posterior_means(covariances, pattern, evidence)
    root_diagonals = np.einsum("bii->bi", np.linalg.cholesky(precisions))
    log_determinants = 2 * np.log(root_diagonals).sum(axis=1)
    deviance += log_determinants[pattern].sum() - np.einsum("na,na->", evidence, means)
    return Posterior(means=means, covariances=covariances, pattern=pattern, log_likelihood=-deviance / 2)


def _gap_patterns(tiles: Sequence[Observed]) -> tuple[Array, Array]:
    """A row that has each pattern of gaps, and each row's pattern. With scattered gaps, every row has its own."""
    if not all(tile.has_whole_rows for tile in tiles):
        rows = np.arange(len(tiles[0].seen))
        return rows, rows
    has_view = np.hstack([tile.seen for tile in tiles])
    as_binary_number = has_view @ 2.0 ** np.arange(len(tiles))
    _, example_rows, pattern = np.unique(as_binary_number, return_index=True, return_inverse=True)
    return example_rows, pattern


def _information(seen: Array, weighted: Array, loadings: Array) -> Array:
    """W'D^-1 W for each row of `seen`, over the features that it has."""
    width, n_factors = loadings.shape
    if seen.shape[1] == 1:
        return seen[:, :, None] * (weighted.T @ loadings)
    if width * n_factors**2 > _MOST_OUTER_ENTRIES:
        return np.array([(weighted.T * row) @ loadings for row in seen])
    from .packed import outer_products

    return unpacked(seen @ outer_products(weighted, np.ascontiguousarray(loadings)), n_factors)


def packed_triangles(symmetric: Array) -> Array:
    """A row for each matrix of a stack, with its lower triangle."""
    rows, columns = _lower_triangle(symmetric.shape[1])
    return symmetric[:, rows, columns]


def unpacked(triangles: Array, size: int) -> Array:
    rows, columns = _lower_triangle(size)
    symmetric = np.empty((len(triangles), size, size))
    symmetric[:, rows, columns] = triangles
    symmetric[:, columns, rows] = triangles
    return symmetric


_lower_triangle = cache(np.tril_indices)


def _posterior_means(covariances: Array, pattern: Array, evidence: Array) -> Array:
    if len(covariances) == len(evidence):
        return np.einsum("nab,nb->na", covariances[pattern], evidence)
    means = np.empty_like(evidence)
    for number, covariance in enumerate(covariances):
        has_pattern = pattern == number
        means[has_pattern] = evidence[has_pattern] @ covariance
    return means


def impute(models: Sequence[LatentEncoder], matrices: Sequence[LazyMatrix], target: int) -> Array:
    """The target view's expected standardised values given every observed entry; those it has are kept."""
    target_model = models[target]
    target_factors = factor_columns(models)[target]
    imputed = np.zeros(matrices[target].shape)
    for rows, _ in matrices[target].tiles(0, least=_LEAST_IMPUTED_ROWS, most=_MOST_IMPUTED_ROWS):
        tiles = observed_rows(models, matrices, rows)
        factors = posterior(models, tiles).means[:, target_factors]
        expected = factors @ target_model.loadings.T + target_model.mean
        own = replace(matrices[target], fill=None).along(0, rows).along(1, target_model.live).dense()
        imputed[rows, target_model.live] = np.where(np.isnan(own), expected, own)
    return imputed


def observed_rows(models: Sequence[LatentEncoder], matrices: Sequence[LazyMatrix], rows: slice) -> list[Observed]:
    """The same rows of each view."""
    return [Observed.of(matrix.along(0, rows), model.live) for model, matrix in zip(models, matrices, strict=True)]
