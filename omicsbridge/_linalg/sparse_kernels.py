"""GIL-free loops over compressed rows. Imported on first use, as numba is slow to load.

Indices are cast to unsigned integers, which spares numba's test for negative ones.
"""

from __future__ import annotations

import numpy as np

from .jit import kernel
from .lanes import LANES, add_lanes
from .types import Array

_kernel = kernel(fastmath={"contract", "reassoc"})
_inlined = kernel(inline="always")

_ENTRIES_IN_CACHE = 100_000
_MOST_ONE_BY_ONE = 2


def padded_to_lanes(right: Array) -> Array:
    """As the products take it: contiguous, with one column or a multiple of `LANES`."""
    n_rows, width = right.shape
    if width == 1 or width % LANES == 0:
        return np.ascontiguousarray(right, dtype=np.float64)
    padded = np.zeros((n_rows, width + -width % LANES))
    padded[:, :width] = right
    return padded


@_kernel
def gather_product(indptr: Array, indices: Array, data: Array, right: Array, out: Array) -> None:
    """out = rows @ right, for an `out` of zeros."""
    for row in range(len(indptr) - 1):
        if right.shape[1] > 1:
            _gather_row(indices, data, np.int64(indptr[row]), np.int64(indptr[row + 1]), right, out, row)
            continue
        total = 0.0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[at] * right[np.uint64(indices[at]), 0]
        out[row, 0] = total


@_inlined
def _gather_row(
    indices: Array, data: Array, start: np.int64, stop: np.int64, right: Array, out: Array, row: int
) -> None:
    """Four entries at a time."""
    width = right.shape[1]
    n_left = (stop - start) % 4
    for at in range(start, start + n_left):
        for column in range(0, width, LANES):
            add_lanes(out, row * width + column, (np.float64(data[at]),), right, (indices[at] * width + column,))
    for at in range(start + n_left, stop, 4):
        first, second, third, fourth = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2), np.uint64(at + 3)
        values = (np.float64(data[first]), np.float64(data[second]), np.float64(data[third]), np.float64(data[fourth]))
        a, b, c, d = indices[first] * width, indices[second] * width, indices[third] * width, indices[fourth] * width
        for column in range(0, width, LANES):
            add_lanes(out, row * width + column, values, right, (a + column, b + column, c + column, d + column))


@_kernel
def scatter_product(indptr: Array, indices: Array, data: Array, right: Array, out: Array) -> None:
    """out += rows.T @ right. Zeros in `right` cost nothing."""
    width = right.shape[1]
    for row in range(len(indptr) - 1):
        start = np.uint64(indptr[row])
        stop = np.uint64(indptr[row + 1])
        n_used = 0
        for column in range(width):
            n_used += right[row, column] != 0
        if n_used > _MOST_ONE_BY_ONE:
            for at in range(start, stop):
                value = (np.float64(data[at]),)
                target = indices[at] * width
                for column in range(0, width, LANES):
                    add_lanes(out, target + column, value, right, (row * width + column,))
            continue
        for column in range(width):
            weight = right[row, column]
            if weight != 0:
                for at in range(start, stop):
                    out[np.uint64(indices[at]), np.uint64(column)] += data[at] * weight


@_kernel
def add_upper_gram(indptr: Array, indices: Array, data: Array, out: Array) -> None:
    """Add the upper triangle of rows.T @ rows; indices must be sorted.

    A run of rows that fits in cache is visited column by column, so that writes go to one row of `out` at a time.
    """
    n_rows = len(indptr) - 1
    n_columns = out.shape[0]
    first = 0
    while first < n_rows:
        last = first + 1
        while last < n_rows and indptr[last + 1] - indptr[first] < _ENTRIES_IN_CACHE:
            last += 1

        # A counting sort by column. An entry's span runs from it to the end of its row.
        # `ends` starts as the first slot of each column, and finishes one past its last.
        ends = np.zeros(n_columns + 1, np.int64)
        for at in range(indptr[first], indptr[last]):
            ends[indices[at] + 1] += 1
        ends = np.cumsum(ends)
        spans = np.empty((indptr[last] - indptr[first], 2), np.uint64)
        for row in range(first, last):
            for at in range(indptr[row], indptr[row + 1]):
                slot = ends[indices[at]]
                spans[slot, 0] = at
                spans[slot, 1] = indptr[row + 1]
                ends[indices[at]] += 1

        slot = 0
        for column in range(n_columns):
            target = out[column]
            while slot < ends[column]:
                value = np.float64(data[spans[slot, 0]])
                for at in range(spans[slot, 0], spans[slot, 1]):
                    target[np.uint64(indices[at])] += value * data[at]
                slot += 1
        first = last
