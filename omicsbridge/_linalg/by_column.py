"""A matrix held in memory column by column, for solvers whose weights are mostly zero."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy import sparse

from .columns import Columns
from .dense import Dense
from .lazy_matrix import CACHED_ENTRIES, LazyMatrix, Operator
from .scan import CANCELLATION
from .slabs import map_slabs
from .sources import SparseSource
from .threads import in_worker, thread_split
from .types import Array, Block

_MOST_THIN_RUNS = 8  # BLAS is quicker for a product with more vectors
_WORTH_THREADS = 2**21  # entries times vectors
_MOST_HELD_TWICE = 2**23  # stored values
_COLLINEAR = 1e-9  # of the largest singular value


class ByColumn(ABC):
    shape: tuple[int, int]

    @abstractmethod
    def dot(self, right: Array) -> Array: ...

    @abstractmethod
    def tdot(self, right: Array) -> Array: ...

    @abstractmethod
    def along(self, axis: int, key: Array) -> Self:
        """Select columns, with axis 1."""

    @cached_property
    def columns(self) -> Columns:
        return self._make_columns()

    @abstractmethod
    def _make_columns(self) -> Columns: ...


type Factor = Operator | ByColumn


class DenseByColumn(ByColumn):
    def __init__(self, transposed: Array) -> None:
        self.transposed = np.ascontiguousarray(transposed)
        self.shape = (transposed.shape[1], transposed.shape[0])

    def _is_worth_threads(self, n_runs: int) -> bool:
        return self.transposed.size * n_runs >= _WORTH_THREADS and not in_worker()

    def suits_one_kernel(self, n_runs: int) -> bool:
        """Whether products with so many vectors are brief, and left to neither BLAS nor threads."""
        is_brief = self.transposed.size < _WORTH_THREADS
        return is_brief and n_runs <= _MOST_THIN_RUNS and not self._is_worth_threads(n_runs)

    def dot(self, right: Array) -> Array:
        n_runs = right.shape[1]
        if not self._is_worth_threads(n_runs):
            return _combined(self.transposed, right)
        terms = thread_split(lambda part: _combined(self.transposed[part], right[part]), self.shape[1])
        return reduce(np.add, terms)

    def tdot(self, right: Array) -> Array:
        n_runs = right.shape[1]
        if not self._is_worth_threads(n_runs):
            return _products(self.transposed, right)
        pieces = thread_split(lambda part: _products(self.transposed[part], right).T, self.shape[1])
        return np.hstack(pieces).T

    @cached_property
    def column_squares(self) -> Array:
        return np.einsum("pn,pn->p", self.transposed, self.transposed)

    @cached_property
    def longest_column(self) -> float:
        return float(np.sqrt(self.column_squares.max()))

    def gram_of_rows(self) -> Array:
        def of_columns(part: slice) -> Array:
            return self.transposed[part].T @ self.transposed[part]

        return reduce(np.add, thread_split(of_columns, self.shape[1]))

    def along(self, axis: int, key: Array) -> Self:
        return type(self)(self.transposed[key])

    def _make_columns(self) -> Columns:
        n_rows, width = self.shape
        return Columns(
            values=self.transposed.reshape(-1),
            starts=np.arange(width + 1) * n_rows,
            rows=np.zeros(0, np.int32),
            basis=np.zeros((0, n_rows)),
            loadings=np.zeros((width, 0)),
            squares=self.column_squares,
        )


def all_columns(width: int) -> Array:
    """As the kernels list them."""
    return np.arange(width, dtype=np.uint32)


def _combined(transposed: Array, right: Array) -> Array:
    from omicsbridge._linalg.column_kernels import combine_columns

    if right.shape[1] > _MOST_THIN_RUNS:
        return (right.T @ transposed).T
    return combine_columns(transposed, all_columns(len(transposed)), np.ascontiguousarray(right.T)).T


def _products(transposed: Array, right: Array) -> Array:
    """Each run's products are contiguous, as the thresholds want them."""
    if not 1 < right.shape[1] <= _MOST_THIN_RUNS:
        return np.dot(right.T, transposed.T).T
    from omicsbridge._linalg.column_kernels import products_by_fours

    return products_by_fours(transposed, all_columns(len(transposed)), np.ascontiguousarray(right.T)).T


class SparseByColumn(ByColumn):
    """V - B L', with V in CSC."""

    def __init__(self, values: Block, basis: Array, loadings: Array) -> None:
        self.source = SparseSource(values)
        self.basis = basis
        self.loadings = loadings
        self.shape = values.shape

    @cached_property
    def _by_row(self) -> SparseSource:
        """Many vectors are gathered along rows in about half the time that they are scattered from columns."""
        return SparseSource(self.source.data.tocsr())

    def dot(self, right: Array) -> Array:
        is_small = self.source.data.nnz <= _MOST_HELD_TWICE
        has_few_zeros = 2 * np.count_nonzero(right) > right.size  # which a scatter would skip
        suits_rows = right.shape[1] > _MOST_THIN_RUNS or (right.shape[1] > 1 and has_few_zeros)
        source = self._by_row if suits_rows and is_small else self.source
        out = source.product(right, transposed=False)
        out -= self.basis.dot(self.loadings.T.dot(right))
        return out

    def tdot(self, right: Array) -> Array:
        out = self.source.product(right, transposed=True)
        out -= self.loadings.dot(self.basis.T.dot(right))
        return out

    def along(self, axis: int, key: Array) -> Self:
        return type(self)(self.source.data[:, key], self.basis, self.loadings[key])

    @cached_property
    def column_squares(self) -> Array:
        """|v - B l|^2 = |v|^2 - 2 l'B'v + |l|^2, as B is orthonormal."""
        along_basis = self.source.product(self.basis, transposed=True)
        changes = np.einsum("pk,pk->p", self.loadings, self.loadings - 2 * along_basis)
        raw = self.source.data.power(2).sum(axis=0)
        squares = raw + changes
        # Where a large mean has cancelled, few digits are left. Such a column has hardly any zeros to keep.
        cancelled = np.flatnonzero(squares < CANCELLATION * raw)
        centred = self.source.data[:, cancelled].toarray() - self.basis @ self.loadings[cancelled].T
        squares[cancelled] = np.einsum("np,np->p", centred, centred)
        return squares

    def _make_columns(self) -> Columns:
        values = self.source.data
        return Columns(
            values=values.data,
            starts=values.indptr.astype(np.int64),
            rows=values.indices.astype(np.int32, copy=False),
            basis=np.ascontiguousarray(self.basis.T),
            loadings=np.ascontiguousarray(self.loadings),
            squares=self.column_squares,
        )


def held_entries(factor: Factor) -> float:
    """How many values `by_column` would hold."""
    if isinstance(factor, SparseByColumn):
        return factor.source.data.nnz
    if isinstance(factor, LazyMatrix) and _stays_sparse(factor):
        return factor.stored_entries
    return factor.shape[0] * factor.shape[1]


def by_column_if_small(factor: Operator) -> Factor:
    """One too large to copy is left as it is."""
    if held_entries(factor) > CACHED_ENTRIES:
        return factor
    return by_column(factor)


def by_column(factor: Factor) -> ByColumn:
    """A lazy matrix's centre and slopes must be those of its own rows, as they are for training samples."""
    if isinstance(factor, ByColumn):
        return factor
    if isinstance(factor, Dense):
        return DenseByColumn(factor.array.T)
    if _stays_sparse(factor):
        return sparse_by_column(factor)
    return _dense_by_column(factor.loaded())


def _stays_sparse(matrix: LazyMatrix) -> bool:
    return matrix.source.is_sparse and matrix.keeps_zeros


def is_sparse_and_complete(matrix: LazyMatrix) -> bool:
    """For a matrix in memory, whose gaps are not filled."""
    return _stays_sparse(matrix) and not np.isnan(matrix.values().data).any()


def _dense_by_column(matrix: LazyMatrix) -> ByColumn:
    transposed = np.empty(matrix.shape[::-1])

    def fill(slab: LazyMatrix, out: Array) -> None:
        for part, tile in slab.tiles(1, least=16):
            out[part] = tile.dense().T

    map_slabs(fill, [matrix], 1, transposed)
    return DenseByColumn(transposed)


def sparse_by_column(matrix: LazyMatrix) -> SparseByColumn:
    gain = matrix.gains()
    values = sparse.csc_array(matrix.values()).astype(np.float64)  # a copy, since it is scaled in place
    values.data *= np.repeat(gain, np.diff(values.indptr))

    terms, effects = matrix.subtracted()
    # Collinear covariates span fewer directions than they have columns.
    basis, lengths, mixtures = np.linalg.svd(terms, full_matrices=False)
    kept = lengths > _COLLINEAR * lengths[0]
    loadings = (effects * gain).T @ (mixtures[kept].T * lengths[kept])
    return SparseByColumn(values, basis[:, kept], loadings)
