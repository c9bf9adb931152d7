"""Dask arrays, in any chunking, with dense or sparse chunks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
from scipy import sparse

from .sources import Source, memory_source
from .stored_source import require_whole_file, unreadable
from .types import Array, Block, Index

_ASSUMED_DENSITY = 0.1  # only sizes the slabs; counting would cost a pass


class DaskSource(Source):
    def __init__(self, array: Any) -> None:
        if np.isnan(array.shape).any():
            raise ValueError("The dask array's chunk sizes are unknown. Call its compute_chunk_sizes() first.")
        self.shape = (int(array.shape[0]), int(array.shape[1]))
        self.is_sparse, self.dtype = sparse.issparse(array._meta), array.dtype
        self.density = _ASSUMED_DENSITY if self.is_sparse else 1.0
        self.edges = [np.cumsum([0, *sizes]) for sizes in array.chunks]
        for layer in getattr(array.dask, "layers", {}).values():
            _require_whole_files(getattr(layer, "indices", None) or (list(layer.values()) if len(layer) == 1 else None))
        self.chunks = array.to_delayed()

    @property
    def best_axis(self) -> int:
        down, across = self.chunks.shape
        return super().best_axis if down == across else int(across > down)

    def read(self, rows: Index, cols: Index) -> Block:
        return compute([self.deferred(rows, cols)])[0]

    def deferred(self, rows: Index, cols: Index) -> Any:
        (row_parts, row_order), (col_parts, col_order) = _locate(rows, self.edges[0]), _locate(cols, self.edges[1])
        grid = [
            [dask.delayed(_Cut(inner_rows, inner_cols))(self.chunks[i, j]) for j, inner_cols in col_parts]
            for i, inner_rows in row_parts
        ]
        return dask.delayed(_assemble)(grid, row_order, col_order)


def _require_whole_files(held: Any, depth: int = 6) -> None:
    """Check the HDF5 files that a task reads, which it holds as datasets or as paths among its arguments."""
    require_whole_file(held)
    if isinstance(held, Path) and held.suffix in (".h5ad", ".h5mu", ".h5"):
        import h5py

        with h5py.File(held, "r") as file:
            require_whole_file(file)
    if isinstance(held, dict):
        held = list(held.values())
    if not isinstance(held, list | tuple):
        is_call = isinstance(held, partial) or type(held).__module__.startswith("dask._task_spec")
        held = [getattr(held, name, None) for name in ("func", "args", "kwargs", "keywords", "value") if is_call]
    for part in held[:20] if depth else ():
        _require_whole_files(part, depth - 1)


class _Cut:
    def __init__(self, rows: Index, cols: Index) -> None:
        self.rows, self.cols = rows, cols

    def __call__(self, chunk: Block) -> Block:
        return memory_source(chunk).read(self.rows, self.cols)


def _locate(index: Index, edges: Array) -> tuple[list[tuple[int, Index]], Array | None]:
    """The positions wanted from each chunk, and the order that restores `index` after stacking them."""
    if isinstance(index, range):
        overlaps = [
            (chunk, range(max(index.start, start) - start, min(index.stop, stop) - start))
            for chunk, (start, stop) in enumerate(zip(edges[:-1], edges[1:], strict=True))
        ]
        return [(chunk, inner) for chunk, inner in overlaps if len(inner)], None
    owner = np.searchsorted(edges, index, side="right") - 1
    parts: list[tuple[int, Index]] = [(int(c), index[owner == c] - edges[c]) for c in np.unique(owner)]
    return parts, np.argsort(np.argsort(owner, kind="stable")) if (np.diff(owner) < 0).any() else None


def _assemble(grid: list[list[Block]], row_order: Array | None, col_order: Array | None) -> Block:
    if len(grid) == len(grid[0]) == 1:
        block = grid[0][0]
    elif any(sparse.issparse(piece) for row in grid for piece in row):
        block = sparse.block_array([[sparse.csr_array(piece) for piece in row] for row in grid], format="csr")
    else:
        block = np.block(grid)
    block = block if row_order is None else block[row_order, :]
    return block if col_order is None else block[:, col_order]


def compute(tasks: Sequence[Any]) -> list[Any]:
    try:
        return list(dask.compute(*tasks))
    except (OSError, RuntimeError, ValueError) as error:  # zarr reports a bad checksum as the last
        raise unreadable(error) from error


def run_graph(jobs: Sequence[tuple[Callable[..., Any], list[Any]]], merge: Callable[..., Any] | None) -> list[Any]:
    """Run each function on its deferred blocks. With `merge`, results are reduced where they are made."""
    tasks = [dask.delayed(job, traverse=False)(*blocks) for job, blocks in jobs]
    while merge is not None and len(tasks) > 1:
        pairs = [tasks[start : start + 2] for start in range(0, len(tasks), 2)]
        tasks = [dask.delayed(merge)(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return compute(tasks)


def lazy_stack(
    jobs: Sequence[tuple[Callable[..., Any], list[Any]]], shapes: Sequence[Any], axis: int, dtype: Any
) -> Any:
    """A dask array with one job's result in each chunk."""
    import dask.array

    chunks = [
        dask.array.from_delayed(dask.delayed(job, traverse=False)(*blocks), shape, meta=np.empty((0, 0), dtype))
        for (job, blocks), shape in zip(jobs, shapes, strict=True)
    ]
    return dask.array.concatenate(chunks, axis=axis)
