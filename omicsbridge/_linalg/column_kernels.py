"""GIL-free work on a matrix that is stored column by column. Imported on first use, as numba is slow to load."""

from __future__ import annotations

import numpy as np

from .columns import Columns
from .jit import kernel
from .types import Array

_kernel = kernel(fastmath={"contract", "reassoc"})

# For loops that allocate nothing. Counting references to their arrays would cost more than a short column does.
inner_kernel = kernel(fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)
inlined = kernel(inline="always")


# Whole products with a dense matrix, which is given transposed. BLAS has no quick way with so few vectors.
# They use the listed `columns` alone, which are unsigned, to spare numba's test for negative indices.


@_kernel
def combine_columns(transposed: Array, columns: Array, weights: Array) -> Array:
    """weights @ transposed[columns]. Only columns that have weight are read, and four at a time."""
    n_runs, width = weights.shape
    out = np.zeros((n_runs, transposed.shape[1]))
    used = np.empty(width + 1, np.uint64)
    for run in range(n_runs):
        w = weights[run]
        total = out[run]
        n_used = 0
        for column in range(width):
            used[n_used] = column
            n_used += w[column] != 0  # with no branch, as none could be predicted

        n_left = n_used % 4
        for at in range(n_left):
            add_multiple(total, w[used[at]], transposed[columns[used[at]]])
        for at in range(n_left, n_used, 4):
            first, second, third, fourth = used[at], used[at + 1], used[at + 2], used[at + 3]
            a, b = transposed[columns[first]], transposed[columns[second]]
            c, d = transposed[columns[third]], transposed[columns[fourth]]
            wa, wb, wc, wd = w[first], w[second], w[third], w[fourth]
            for row in range(len(total)):
                total[row] += wa * a[row] + wb * b[row] + wc * c[row] + wd * d[row]
    return out


@_kernel
def products_by_fours(transposed: Array, columns: Array, vectors: Array) -> Array:
    """vectors @ transposed[columns].T, with each column read once for every four vectors."""
    n_runs = len(vectors)
    out = np.empty((n_runs, len(columns)))
    if n_runs == 1:
        _products_with_one(transposed, columns, vectors[0], out[0])
        return out
    for first in range(0, n_runs, 4):
        # Where fewer than four are left, the last is repeated.
        second, third, fourth = min(first + 1, n_runs - 1), min(first + 2, n_runs - 1), min(first + 3, n_runs - 1)
        a, b, c, d = vectors[first], vectors[second], vectors[third], vectors[fourth]
        for column in range(len(columns)):
            values = transposed[columns[column]]
            with_a = with_b = with_c = with_d = 0.0
            for row in range(len(values)):
                with_a += values[row] * a[row]
                with_b += values[row] * b[row]
                with_c += values[row] * c[row]
                with_d += values[row] * d[row]
            out[first, column] = with_a
            out[second, column] = with_b
            out[third, column] = with_c
            out[fourth, column] = with_d
    return out


@inner_kernel
def _products_with_one(transposed: Array, columns: Array, vector: Array, out: Array) -> None:
    """Four columns at a time. Where fewer are left, the last is repeated."""
    last = len(columns) - 1
    for first in range(0, last + 1, 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a, b = transposed[columns[first]], transposed[columns[second]]
        c, d = transposed[columns[third]], transposed[columns[fourth]]
        with_a = with_b = with_c = with_d = 0.0
        for row in range(len(vector)):
            with_a += vector[row] * a[row]
            with_b += vector[row] * b[row]
            with_c += vector[row] * c[row]
            with_d += vector[row] * d[row]
        out[first] = with_a
        out[second] = with_b
        out[third] = with_c
        out[fourth] = with_d


# Vectors.


@inner_kernel
def inner(left: Array, right: Array) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@inner_kernel
def add_multiple(total: Array, factor: float, vector: Array) -> None:
    for at in range(len(total)):
        total[at] += factor * vector[at]


# Small symmetric matrices, in their lower triangles.


@inner_kernel
def bordered_cholesky(matrix: Array, least_pivot: float) -> None:
    """Of normal equations with their right side as a last row, in place. That row's pivot, the residual, stays squared.

    A direction that earlier ones span gets a column of zeros.
    """
    last = len(matrix) - 1
    for row in range(last + 1):
        for column in range(row):
            remainder = matrix[row, column] - inner(matrix[row, :column], matrix[column])
            matrix[row, column] = remainder / matrix[column, column] if matrix[column, column] > 0 else 0.0
        pivot = matrix[row, row] - inner(matrix[row, :row], matrix[row])
        if row == last:
            matrix[row, row] = max(pivot, 0.0)
        elif pivot > least_pivot:
            matrix[row, row] = np.sqrt(pivot)
        else:
            matrix[row, row] = 0.0


# Single columns of F = V - B L', where B is orthonormal and orthogonal to F, so that L = V'B.
# A mixture Fw is held as its "tally" [Vw, L'w], which one column changes without touching the rows that V lacks.


@_kernel
def tally_of(columns: Columns, mixture: Array) -> Array:
    """Of any vector, as far as it is orthogonal to B."""
    n_rows = len(mixture)
    tally = np.zeros(n_rows + len(columns.basis))
    add_multiple(tally[:n_rows], 1.0, mixture)
    for direction in columns.basis:
        add_multiple(tally[:n_rows], -inner(direction, mixture), direction)
    return tally


@inner_kernel
def write_mixture(columns: Columns, tally: Array, out: Array) -> None:
    """Fw = Vw - B (L'w)."""
    n_rows = len(out)
    for row in range(n_rows):
        out[row] = tally[row]
    for at in range(len(columns.basis)):
        add_multiple(out, -tally[n_rows + at], columns.basis[at])


@inner_kernel
def tally_product(columns: Columns, left: Array, right: Array) -> float:
    """(Fa)'(Fb) = (Va)'(Vb) - (L'a)'(L'b)."""
    n_rows = columns.basis.shape[1]
    return inner(left[:n_rows], right[:n_rows]) - inner(left[n_rows:], right[n_rows:])


@inlined
def column_products(columns: Columns, column: int, first: Array, second: Array) -> tuple[float, float]:
    """One column's products with two mixtures, from their tallies."""
    start = np.uint64(columns.starts[column])
    n_stored = np.uint64(columns.starts[column + 1]) - start
    values = columns.values
    with_first = 0.0
    with_second = 0.0
    if len(columns.rows):
        for at in range(start, start + n_stored):
            stored_row = np.uint64(columns.rows[at])
            with_first += values[at] * first[stored_row]
            with_second += values[at] * second[stored_row]
    else:
        for row in range(n_stored):
            with_first += values[start + row] * first[row]
            with_second += values[start + row] * second[row]

    rank, n_rows = columns.basis.shape
    for at in range(rank):
        with_first -= columns.loadings[column, at] * first[n_rows + at]
        with_second -= columns.loadings[column, at] * second[n_rows + at]
    return with_first, with_second


@inlined
def add_column(columns: Columns, column: int, weight: float, tally: Array) -> None:
    start = np.uint64(columns.starts[column])
    n_stored = np.uint64(columns.starts[column + 1]) - start
    values = columns.values
    if len(columns.rows):
        for at in range(start, start + n_stored):
            tally[np.uint64(columns.rows[at])] += weight * values[at]
    else:
        for row in range(n_stored):
            tally[row] += weight * values[start + row]

    rank, n_rows = columns.basis.shape
    for at in range(rank):
        tally[n_rows + at] += weight * columns.loadings[column, at]
