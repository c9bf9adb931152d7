"""Where a matrix's numbers come from, and the two sources in memory. A source only has to hand over blocks."""

from __future__ import annotations

import copy
import threading
from abc import ABC, abstractmethod
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .blocks import compressed_axis, select, sharing
from .threads import thread_split
from .types import Array, Block, Index

SPARSE_BELOW = 0.25  # the density below which a sparse matrix is summed and multiplied as it is
_WORTH_THREADS = 2**20  # multiplications in a product
_MOST_COUNTED_COLUMNS = 8  # of a dense product's right side, towards that limit
_WORTH_OTHER_FORMAT = 4  # how many times narrower a read must be across the compressed axis than along it


class Source(ABC):
    shape: tuple[int, int]
    dtype: DTypeLike = np.float64
    is_sparse = False
    density = 1.0
    in_memory = False
    is_lazy = False  # a dask array: passes over it join its graph, and large outputs stay lazy
    finite = False  # set once a scan of the whole matrix has found no NaN or Inf

    @property
    def best_axis(self) -> int:
        """The axis along which a full pass is cheapest."""
        return long_axis(self.shape)

    @abstractmethod
    def read(self, rows: Index, cols: Index) -> Block: ...

    def deferred(self, rows: Index, cols: Index) -> object:
        """What to put in a dask graph in place of `read(rows, cols)`."""
        return self.read(rows, cols)


class MemorySource(Source):
    in_memory = True
    multiplies: bool  # whether `product` runs without a converted copy

    @abstractmethod
    def product(self, right: Array, transposed: bool) -> Array:
        """data @ right, or data.T @ right, in float64."""


class DenseSource(MemorySource):
    def __init__(self, data: Array) -> None:
        self.data = data
        self.shape = (data.shape[0], data.shape[1])
        self.dtype = data.dtype
        self.multiplies = data.dtype == np.float64 and data.itemsize in data.strides

    def read(self, rows: Index, cols: Index) -> Block:
        return select(self.data, rows, cols)

    def product(self, right: Array, transposed: bool) -> Array:
        data = np.asarray(self.data.T if transposed else self.data, dtype=np.float64)
        if data.size * min(right.shape[1], _MOST_COUNTED_COLUMNS) < _WORTH_THREADS:
            return _thin_product(data, right)
        n_rows, n_columns = data.shape
        if n_rows >= n_columns:
            out = _empty_product(data, right)
            thread_split(lambda part: _thin_product(data[part], right, out[part]), n_rows)
            return out
        terms = thread_split(lambda part: _thin_product(data[:, part], right[part]), n_columns)
        return reduce(np.add, terms)


def _is_column_major(data: Array) -> bool:
    return data.strides[0] < data.strides[1]


def _empty_product(data: Array, right: Array) -> Array:
    return np.empty((len(data), right.shape[1]), order="F" if _is_column_major(data) else "C")


def _thin_product(data: Array, right: Array, out: Array | None = None) -> Array:
    if out is None:
        out = _empty_product(data, right)
    if _is_column_major(data):
        np.matmul(right.T, data.T, out=out.T)  # BLAS packs a large column-major operand fastest on this side
    else:
        np.matmul(data, right, out=out)
    return out


class SparseSource(MemorySource):
    """CSR or CSC, with sorted indices and no duplicates."""

    is_sparse = True
    multiplies = True

    def __init__(self, data: Block) -> None:
        self.data = _canonical(data)
        self.shape = self.data.shape
        self.dtype = self.data.dtype
        self.density = density_of(self.data.nnz, self.shape)
        self._other_format: Block = None
        self._lock = threading.Lock()

    @property
    def best_axis(self) -> int:
        return compressed_axis(self.data)

    def read(self, rows: Index, cols: Index) -> Block:
        shares = (len(rows) / max(self.shape[0], 1), len(cols) / max(self.shape[1], 1))
        share_along = shares[self.best_axis]
        share_across = shares[1 - self.best_axis]
        if _WORTH_OTHER_FORMAT * share_across >= share_along:
            return select(self.data, rows, cols)
        return select(self._in_other_format(), rows, cols)

    def _in_other_format(self) -> Block:
        """Made once, since slicing across the compressed axis would scan every entry for every block."""
        with self._lock:
            if self._other_format is None:
                converted = self.data.asformat("csr" if self.data.format == "csc" else "csc")
                converted.has_canonical_format = True
                self._other_format = converted
        return self._other_format

    def product(self, right: Array, transposed: bool) -> Array:
        from .sparse_kernels import gather_product, padded_to_lanes, scatter_product

        data = self.data
        n_columns = right.shape[1]
        right = padded_to_lanes(right)
        width = right.shape[1]
        kept_axis = 1 if transposed else 0

        def gather(part: slice) -> Array:
            indptr = data.indptr[part.start : part.stop + 1]
            out = np.zeros((len(indptr) - 1, width))
            gather_product(indptr, data.indices, data.data, right, out)
            return out[:, :n_columns]

        def scatter(part: slice) -> Array:
            indptr = data.indptr[part.start : part.stop + 1]
            out = np.zeros((self.shape[kept_axis], width))
            scatter_product(indptr, data.indices, data.data, right[part], out)
            return out[:, :n_columns]

        gathers = kept_axis == self.best_axis
        length = self.shape[self.best_axis]
        if data.nnz * width < _WORTH_THREADS:
            multiply = gather if gathers else scatter
            return multiply(slice(0, length))
        if gathers:
            return np.concatenate(thread_split(gather, length))
        return reduce(np.add, thread_split(scatter, length))


def _canonical(data: Block) -> Block:
    """`data` with sorted indices and no duplicates: on its own memory if it is so already."""
    if data.format not in ("csr", "csc"):
        data = data.tocsr()
    shared = sharing(data)
    if data.indices.dtype == data.indptr.dtype:  # otherwise SciPy would widen the indices to check them
        # SciPy remembers the answer. A shallow copy knows what `data` knows, and leaves the user's object as it was.
        shared.has_canonical_format = copy.copy(data).has_canonical_format
    if shared.has_canonical_format:
        return shared
    tidied = shared.copy()
    tidied.sum_duplicates()
    return tidied


def long_axis(shape: tuple[int, int]) -> int:
    return 1 if shape[1] > shape[0] else 0


def density_of(n_stored: int, shape: tuple[int, int]) -> float:
    """Never zero, as the sizes of tiles are divided by it."""
    return max(n_stored, 1) / max(shape[0] * shape[1], 1)


def memory_source(block: Block) -> MemorySource:
    if sparse.issparse(block):
        return SparseSource(block)
    if np.ma.isMaskedArray(block) and np.ma.is_masked(block):  # a masked value is a missing one
        block = np.where(block.mask, np.nan, block.data)
    return DenseSource(np.asarray(block))


def library_of(value: object) -> str:
    """The package that defines a value's class, found without importing any."""
    return type(value).__module__.partition(".")[0]


def is_out_of_core(data: object) -> bool:
    """Whether this is a dask array, or a dense or sparse matrix in an HDF5 or zarr store."""
    return hasattr(data, "shape") and library_of(data) in {"dask", "h5py", "zarr", "anndata"}
