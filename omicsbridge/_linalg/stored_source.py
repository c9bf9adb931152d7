"""Dense and sparse matrices that stay in an HDF5 or zarr store."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .sources import Source, select
from .types import Array, Block, Index

_BYTES_PER_READ = 2**26


class StoredSource(Source):
    def __init__(self, matrix: Any) -> None:
        self.is_sparse, self.dtype = hasattr(matrix, "group"), matrix.dtype
        self.node = matrix.group if self.is_sparse else matrix
        self.shape = (int(matrix.shape[0]), int(matrix.shape[1]))
        if self.is_sparse:
            self.by_column = matrix.format == "csc"
            self.indptr = np.asarray(self.node["indptr"][:], dtype=np.int64)
            self.density = max(int(self.indptr[-1]), 1) / max(self.shape[0] * self.shape[1], 1)
            if min(self.node[part].shape[0] for part in ("data", "indices")) < self.indptr[-1]:
                raise unreadable("the matrix holds fewer entries than its index lists")
        require_whole_file(self.node)

    @property
    def best_axis(self) -> int:
        return int(self.by_column) if self.is_sparse else super().best_axis

    def read(self, rows: Index, cols: Index) -> Block:
        try:
            if not self.is_sparse:
                block = self._read_dense(rows, cols)
                require_whole_file(self.node)
                return block
            return self._read_compressed(cols, rows).T if self.by_column else self._read_compressed(rows, cols)
        except (KeyError, OSError, RuntimeError, ValueError) as error:
            raise unreadable(error) from error

    def deferred(self, rows: Index, cols: Index) -> Any:
        import dask

        return dask.delayed(_Reader(self, rows, cols), traverse=False)()

    def _read_dense(self, rows: Index, cols: Index) -> Array:
        if isinstance(rows, range) and isinstance(cols, range):
            return np.asarray(self.node[rows.start : rows.stop, cols.start : cols.stop])
        rows, cols = np.asarray(rows), np.asarray(cols)
        first, last = int(cols.min()), int(cols.max()) + 1
        out = np.empty((len(rows), len(cols)), dtype=self.node.dtype)
        for start, stop, positions in _runs(rows, (last - first) * out.itemsize):
            out[positions] = select(self.node[start:stop, first:last], rows[positions] - start, cols - first)
        return out

    def _read_compressed(self, major: Index, minor: Index) -> Block:
        wanted, width = np.asarray(major), self.shape[0 if self.by_column else 1]
        data, indices = self.node["data"], self.node["indices"]
        parts, order = [], []
        for start, stop, positions in _runs(wanted, 8 * width * self.density):
            span = slice(self.indptr[start], self.indptr[stop])
            pointers = (self.indptr[start : stop + 1] - span.start).astype(np.int32)
            part = sparse.csr_array((data[span], indices[span], pointers), shape=(stop - start, width))
            part.check_format()
            kept = range(stop - start) if isinstance(major, range) else wanted[positions] - start
            parts.append(select(part, kept, minor))
            order.append(positions)
        block = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        return block if isinstance(major, range) else block[np.argsort(np.concatenate(order))]


def _runs(index: Array, bytes_each: float) -> list[tuple[int, int, Array]]:
    """Cover `index` with bounded contiguous reads: (start, stop, which entries of `index` each serves)."""
    order = np.argsort(index, kind="stable")
    ranked = index[order]
    window = (ranked - ranked[0]) // max(1, int(_BYTES_PER_READ / max(bytes_each, 1)))
    return [
        (int(index[positions[0]]), int(index[positions[-1]]) + 1, positions)
        for positions in np.split(order, np.flatnonzero(np.diff(window)) + 1)
    ]


def require_whole_file(node: Any) -> None:
    """HDF5 checks a file's length only on opening it, and afterwards reads zeros past its end."""
    if type(node).__module__.startswith("h5py") and node and (path := Path(node.file.filename)).is_file():
        if node.file.mode != "r":
            node.file.flush()
        if path.stat().st_size < node.file.id.get_filesize():
            raise unreadable(f"{path} is shorter than it says")


def unreadable(error: object) -> OSError:
    return OSError(f"The matrix could not be read from its file, which may be truncated, damaged or closed: {error}")


class _Reader:
    """One read that a worker can repeat. HDF5 handles do not pickle, so the worker reopens the file."""

    def __init__(self, source: StoredSource, rows: Index, cols: Index) -> None:
        self.state, self.rows, self.cols = dict(vars(source)), rows, cols
        self.state.pop("indptr", None)
        self.address = None
        if hasattr(source.node, "file"):
            self.address = (str(Path(source.node.file.filename).resolve()), self.state.pop("node").name)

    def __call__(self) -> Block:
        if self.address is None:
            return self._read(self.state["node"])
        import h5py

        with h5py.File(self.address[0], "r") as file:
            return self._read(file[self.address[1]])

    def _read(self, node: Any) -> Block:
        source = StoredSource.__new__(StoredSource)
        vars(source).update(self.state, node=node)
        if source.is_sparse:
            source.indptr = np.asarray(node["indptr"][:], dtype=np.int64)
        return source.read(self.rows, self.cols)
