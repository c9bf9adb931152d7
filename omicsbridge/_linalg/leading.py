"""A matrix's leading singular vectors, by the algorithm that suits its shape."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from omicsbridge._progress import beat

from .decompose import reciprocal, top_eigen
from .lazy_matrix import LazyMatrix, Operator
from .moments import column_gram
from .types import Array

GRAM_LIMIT = 4000  # the longest short side whose Gram matrix is formed
_LANCZOS_TOLERANCE = 1e-11  # relative; near rounding, so that the answer does not depend on the algorithm
_LEAST_STEPS = 64
_STEPS_PER_VECTOR = 4
_SPARE_STEPS = 8  # ARPACK looks at its error only when it restarts, by default after 20 steps or more

_EXACT_AXES_UP_TO = 2500
_STEPS_FOR_AXES = 6
_SPARE_VECTORS = 10  # iterated beyond those wanted, which then converge sooner
_WELL_APART = 1e-6  # of the largest eigenvalue of the vectors' Gram matrix
_NULL_EIGENVALUE = 1e-12  # of the largest: a smaller one is rounding


def leading_vectors(matrix: Operator, k: int) -> tuple[Array, Array]:
    """The k largest squared singular values, and their left vectors."""
    n, p = matrix.shape
    if n <= min(p, GRAM_LIMIT):
        return top_eigen(matrix.gram(0), k)
    if p <= GRAM_LIMIT:
        squares, right = top_eigen(matrix.gram(1), k)
    else:
        matrix = matrix.settled(reused=True)
        squares, right = top_eigen_by_products(lambda block: matrix.tdot(matrix.dot(block)), p, k, _LANCZOS_TOLERANCE)
    return left_from_right(matrix, squares, right)


def is_cheap_to_form(size: int, k: int) -> bool:
    """Whether one product with the identity costs less than the steps that would find k eigenvectors."""
    return size <= _LEAST_STEPS + _STEPS_PER_VECTOR * k


def top_eigen_by_products(times: Callable[[Array], Array], size: int, k: int, tol: float) -> tuple[Array, Array]:
    """The k largest eigenvalues, in falling order, and their vectors, of the symmetric matrix that `times` applies."""
    if is_cheap_to_form(size, k):
        return top_eigen(times(np.eye(size)), min(k, size))
    from scipy.sparse.linalg import LinearOperator, eigsh

    def times_vector(vector: Array) -> Array:
        beat()
        return times(vector.reshape(size, 1))

    operator = LinearOperator((size, size), matvec=times_vector, dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = eigsh(operator, k, which="LA", v0=start, ncv=2 * k + _SPARE_STEPS, tol=tol)
    return values[::-1], vectors[:, ::-1]


def left_from_right(matrix: Operator, squares: Array, right: Array) -> tuple[Array, Array]:
    """`squares` and U = X V / d, where d are the singular values. A zero value gets a zero vector."""
    values = np.sqrt(np.maximum(squares, 0))
    return squares, matrix.dot(right) * reciprocal(values)


def principal_axes(matrix: LazyMatrix, k: int) -> Array:
    """Features x k. They are exact unless both sides are long, where the strong ones are nearly so."""
    n, p = matrix.shape
    if min(n, p) > _EXACT_AXES_UP_TO:
        return iterated_axes(matrix, k, _STEPS_FOR_AXES)
    if n <= p:
        return axes_from_rows(matrix, k)
    _, axes = top_eigen(column_gram(matrix), k)
    return axes


def axes_from_rows(matrix: LazyMatrix, k: int) -> Array:
    """With X X' = U diag(d) U', the axes are X' U / sqrt(d). One beyond the rank is zero."""
    eigenvalues, left = top_eigen(matrix.gram(0), k)
    kept = eigenvalues > _NULL_EIGENVALUE * eigenvalues[0]
    return matrix.tdot(left * reciprocal(np.sqrt(np.abs(eigenvalues)), kept))


def iterated_axes(matrix: LazyMatrix, k: int, n_steps: int) -> Array:
    settled = matrix.settled(reused=True)
    return axes_by_iteration(lambda vectors: settled.tdot(settled.dot(vectors)), matrix.shape[1], k, n_steps)


def axes_by_iteration(times_covariance: Callable[[Array], Array], width: int, count: int, n_steps: int) -> Array:
    """Subspace iteration from random vectors (Halko, Martinsson and Tropp 2011)."""
    basis = np.random.default_rng(0).standard_normal((width, min(count + _SPARE_VECTORS, width)))
    for _ in range(n_steps):
        basis = orthonormalised(times_covariance(basis))
    _, rotation = top_eigen(basis.T @ times_covariance(basis), count)
    return basis @ rotation


def orthonormalised(vectors: Array) -> Array:
    """From their Gram matrix, which is several times quicker than QR, unless that would lose a direction."""
    squares, mixtures = np.linalg.eigh(vectors.T @ vectors)
    if squares[0] <= _WELL_APART * squares[-1]:
        return np.linalg.qr(vectors).Q
    return vectors @ (mixtures / np.sqrt(squares))
