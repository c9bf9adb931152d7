"""Where a matrix's numbers come from. A source only has to hand over rectangular blocks."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from .threads import thread_split
from .types import Array, Block, Index

_WORTH_THREADS = 2**20


def as_key(index: Index) -> slice | Array:
    return slice(index.start, index.stop) if isinstance(index, range) else index


def _sharing(like: Any, span: slice | None = None) -> Any:
    """A CSR or CSC array on `like`'s own memory, or on a run of its compressed axis.

    SciPy's constructor and slicing would copy the entries, and widen the indices to the pointers' type.
    """
    by_column = like.format == "csc"
    indptr = like.indptr if span is None else like.indptr[span.start : span.stop + 1]
    shape = (like.shape[0], len(indptr) - 1) if by_column else (len(indptr) - 1, like.shape[1])
    out = (sparse.csc_array if by_column else sparse.csr_array)(shape, dtype=like.dtype)
    first, last = indptr[0], indptr[-1]
    index_type = like.indices.dtype if last - first < 2**31 else np.int64
    out.data, out.indices = like.data[first:last], like.indices[first:last].astype(index_type, copy=False)
    out.indptr = (indptr - first).astype(index_type)
    if getattr(like, "_has_canonical_format", False):
        out.has_canonical_format = True
    return out


def select(block: Block, rows: Index, cols: Index) -> Block:
    """Subset an in-memory block, slicing before gathering as slices cost nothing."""
    picks = [(axis, index) for axis, index in enumerate((rows, cols)) if not _is_all(index, block.shape[axis])]
    if sparse.issparse(block):
        for axis, index in picks if block.format == "csr" else picks[::-1]:
            if isinstance(index, range) and axis == (block.format == "csc"):
                block = _sharing(block, slice(index.start, index.stop))
            else:
                block = block[:, as_key(index)] if axis else block[as_key(index), :]
        return block
    for axis, index in sorted(picks, key=lambda p: (not isinstance(p[1], range), len(p[1]) / block.shape[p[0]])):
        if axis and not isinstance(index, range) and block.flags.c_contiguous:
            block = block.take(index, axis=1)
        else:
            block = block[:, as_key(index)] if axis else block[as_key(index)]
    return block


def _is_all(index: Index, length: int) -> bool:
    return isinstance(index, range) and len(index) == length


class Source(ABC):
    shape: tuple[int, int]
    dtype: Any = np.float64
    is_sparse = False
    density = 1.0
    in_memory = False
    finite = False  # set once a scan of the whole matrix has found no NaN or Inf

    @property
    def best_axis(self) -> int:
        """The axis along which a full pass is cheapest."""
        return int(self.shape[1] > self.shape[0])

    @abstractmethod
    def read(self, rows: Index, cols: Index) -> Block: ...

    def deferred(self, rows: Index, cols: Index) -> Any:
        """What to put in a dask graph in place of `read(rows, cols)`."""
        return self.read(rows, cols)


class MemorySource(Source):
    in_memory = True
    multiplies: bool  # whether `product` runs without a converted copy

    @abstractmethod
    def product(self, right: Array, transposed: bool) -> Array: ...


class DenseSource(MemorySource):
    def __init__(self, data: Array) -> None:
        self.data, self.shape = data, (data.shape[0], data.shape[1])
        self.dtype = data.dtype
        self.multiplies = data.dtype == np.float64 and data.itemsize in data.strides

    def read(self, rows: Index, cols: Index) -> Block:
        return select(self.data, rows, cols)

    def product(self, right: Array, transposed: bool) -> Array:
        data = np.asarray(self.data.T if transposed else self.data, dtype=np.float64)
        if data.size * min(right.shape[1], 8) < _WORTH_THREADS:
            return _thin_product(data, right)
        if data.shape[0] >= data.shape[1]:
            return np.concatenate(thread_split(lambda part: _thin_product(data[part], right), data.shape[0]))
        return reduce(np.add, thread_split(lambda part: _thin_product(data[:, part], right[part]), data.shape[1]))


def _thin_product(data: Array, right: Array) -> Array:
    # BLAS packs a large operand fastest when it stands on this side.
    return (right.T @ data.T).T if data.strides[0] < data.strides[1] else data @ right


class SparseSource(MemorySource):
    is_sparse = True
    multiplies = True

    def __init__(self, data: Any) -> None:
        matrix = _sharing(data if data.format in ("csr", "csc") else data.tocsr())
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.data, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype
        self.density = max(matrix.nnz, 1) / max(self.shape[0] * self.shape[1], 1)
        self._other_format: Any = None
        self._lock = threading.Lock()

    @property
    def best_axis(self) -> int:
        return int(self.data.format == "csc")

    def read(self, rows: Index, cols: Index) -> Block:
        shares = len(rows) / max(self.shape[0], 1), len(cols) / max(self.shape[1], 1)
        if 4 * shares[1 - self.best_axis] >= shares[self.best_axis]:
            return select(self.data, rows, cols)
        with self._lock:  # slicing across the compressed axis would scan every entry for every block
            if self._other_format is None:
                self._other_format = self.data.tocsr() if self.best_axis else self.data.tocsc()
        return select(self._other_format, rows, cols)

    def product(self, right: Array, transposed: bool) -> Array:
        from .sparse_kernels import gather_product, scatter_product

        matrix, right = self.data, np.ascontiguousarray(right, dtype=np.float64)
        shape = (self.shape[1] if transposed else self.shape[0], right.shape[1])
        gathers = transposed == bool(self.best_axis)

        def run(part: slice) -> Array:
            indptr = matrix.indptr[part.start : part.stop + 1]
            out = np.zeros((len(indptr) - 1, shape[1]) if gathers else shape)
            if gathers:
                gather_product(indptr, matrix.indices, matrix.data, right, out)
            else:
                scatter_product(indptr, matrix.indices, matrix.data, right[part], out)
            return out

        n_major = self.shape[self.best_axis]
        if matrix.nnz * shape[1] < _WORTH_THREADS:
            return run(slice(0, n_major))
        parts = thread_split(run, n_major)
        return np.concatenate(parts) if gathers else reduce(np.add, parts)


def memory_source(block: Block) -> MemorySource:
    return SparseSource(block) if sparse.issparse(block) else DenseSource(np.asarray(block))


def as_source(matrix: Any) -> Source:
    if sparse.issparse(matrix) or isinstance(matrix, np.ndarray):
        return memory_source(matrix)
    if hasattr(matrix, "__dask_graph__"):
        from .dask_source import DaskSource

        return DaskSource(matrix)
    from .stored_source import StoredSource

    return StoredSource(matrix)


def is_out_of_core(matrix: Any) -> bool:
    """Whether this is a dask array, or a dense or sparse matrix in an HDF5 or zarr store."""
    return hasattr(matrix, "shape") and type(matrix).__module__.split(".")[0] in {"dask", "h5py", "zarr", "anndata"}
