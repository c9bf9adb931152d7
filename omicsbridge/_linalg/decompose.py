"""Small dense decompositions."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from .threads import threaded_blas
from .types import Array


def reciprocal(values: Array, where: Array | None = None) -> Array:
    """1 / values, with zero where the value is zero or `where` is false."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values != 0 if where is None else where)


def column_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def top_eigen(symmetric: Array, k: int) -> tuple[Array, Array]:
    """The k largest eigenvalues, in falling order, and their vectors."""
    size = len(symmetric)
    if size > 64 and 4 * k < size:
        with threaded_blas(size):
            values, vectors = linalg.eigh(symmetric, subset_by_index=(size - k, size - 1), check_finite=False)
        if len(values) == k:  # LAPACK can return fewer from inside a cluster of ties
            return values[::-1], vectors[:, ::-1]
    values, vectors = eigen(symmetric)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def eigen(symmetric: Array) -> tuple[Array, Array]:
    """Eigenvalues in rising order, and their vectors."""
    with threaded_blas(len(symmetric)):
        return np.linalg.eigh(symmetric)


def top_singular(matrix: Array, k: int) -> tuple[Array, Array, Array]:
    """Left vectors, values and right vectors of the k largest singular triplets."""
    if matrix.shape[0] < matrix.shape[1]:
        right, values, left = top_singular(matrix.T, k)
        return left, values, right
    if matrix.shape[1] > 64:
        squares, right = top_eigen(matrix.T @ matrix, k)
        if squares[-1] > 1e-5 * squares[0]:  # otherwise squaring has cost the small ones their digits
            values = np.sqrt(squares)
            return matrix @ right / values, values, right
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :k], values[:k], right[:k].T


def top_singular_of_each(matrix: Array, row_gains: Array, column_gains: Array, k: int) -> tuple[Array, Array, Array]:
    """`top_singular` of one matrix under each of several scalings of its rows and columns, stacked."""
    if matrix.shape[0] < matrix.shape[1]:
        return top_singular_of_each(matrix.T, column_gains, row_gains, k)[::-1]
    if matrix.shape[1] > 64 or matrix.size * len(row_gains) > 2**24:
        found = [top_singular(matrix * a[:, None] * b, k) for a, b in zip(row_gains, column_gains, strict=True)]
        left, values, right = map(np.array, zip(*found, strict=True))
        return left, values, right
    stack = matrix * row_gains[:, :, None] * column_gains[:, None, :]
    grams = stack.transpose(0, 2, 1) @ stack
    right = _dominant_vectors(grams) if k == 1 else np.linalg.eigh(grams)[1][:, :, : -k - 1 : -1]
    left = stack @ right
    values = np.sqrt(np.einsum("bpk,bpk->bk", left, left))
    return left * reciprocal(values)[:, None, :], values, right


def _dominant_vectors(grams: Array) -> Array:
    """Repeated squaring leaves the top eigenvector's projector, at a quarter of a full decomposition's cost."""
    for step in range(50):
        traces = np.einsum("bii->b", grams)
        if step and traces.min() > 1 - 1e-9:
            break
        grams = grams / np.maximum(traces, np.finfo(float).tiny)[:, None, None]
        grams = grams @ grams
    columns = grams[np.arange(len(grams)), np.einsum("bii->bi", grams).argmax(axis=1)]
    return (columns * reciprocal(column_norms(columns.T))[:, None])[:, :, None]


def orthonormal_basis(matrix: Array, tolerance: float = 1e-9) -> Array:
    """A basis of the columns' span at its numerical rank, whatever their units."""
    if not matrix.size:
        return np.zeros((len(matrix), 0))
    left, values, _ = np.linalg.svd(matrix * reciprocal(column_norms(matrix)), full_matrices=False)
    return left[:, values > tolerance * values[0]]


def without(basis: Array, matrix: Array) -> Array:
    """`matrix` with the span of the orthonormal `basis` projected out."""
    return matrix - basis @ (basis.T @ matrix)


def pivoted_cholesky(symmetric: Array, tolerance: float, *, overwrite: bool = False) -> tuple[Array, Array]:
    """Upper-trapezoidal U (rank x size) and `order`, with U.T @ U == symmetric[order][:, order]."""
    with threaded_blas(len(symmetric)):
        lower, order, rank, _ = linalg.lapack.dpstrf(symmetric.T, tol=tolerance, lower=1, overwrite_a=overwrite)
    return np.triu(lower.T[:rank]), order - 1


def square_root(covariance: Array, tolerance: float = 1e-13) -> Array:
    """F with F.T @ F == covariance: as few pseudo-samples as have the same cross-products as the data."""
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    inverse = reciprocal(sd)
    upper, order = pivoted_cholesky(covariance * inverse * inverse[:, None], tolerance, overwrite=True)
    return upper.take(np.argsort(order), axis=1) * sd


def leading_signs(matrix: Array) -> Array:
    """Signs that make each column's entry of largest size positive; the first wins a tie."""
    size = np.abs(matrix)
    leader = (size >= size.max(axis=0, initial=0) * (1 - 1e-7)).argmax(axis=0)
    return np.where(matrix[leader, np.arange(matrix.shape[1])] < 0, -1.0, 1.0)
