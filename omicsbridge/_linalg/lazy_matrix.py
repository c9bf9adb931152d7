"""A matrix that is selected, logged, filled, capped, centred, adjusted and scaled, but never formed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .as_source import as_source
from .blocks import as_key, compose, densified, is_all
from .dense import Dense
from .slabs import map_slabs, sum_slabs
from .sources import DenseSource, MemorySource, Source, long_axis, memory_source
from .types import Array, Block, Index

TILE_ENTRIES = 2**17  # a tile of float64 stays in a core's cache
_SPARSE_TILE_ENTRIES = 2**20
_SMALL_ENTRIES = 2**18  # up to here, `settled` always forms the matrix
CACHED_ENTRIES = 2**25  # the largest copy that `settled` makes: 256 MB of float64
_MOSTLY_ZEROS = 0.1  # a density
_NO_SOURCE = DenseSource(np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class LazyMatrix:
    """`(min(filled(log(X / size_factors + pseudocount)), ceiling) - center - basis @ slopes) * gain`.

    Each step is optional. X is the source's `rows` and `cols`. There is a logarithm only with size factors.
    """

    source: Source
    rows: Index
    cols: Index
    size_factors: Array | None = None
    pseudocount: float = 1.0
    fill: Array | None = None
    fill_basis: Array | None = None  # with these, a gap is filled by `fill + fill_basis @ fill_slopes`
    fill_slopes: Array | None = None
    ceiling: Array | None = None
    center: Array | None = None
    basis: Array | None = None
    slopes: Array | None = None
    gain: Array | None = None

    @classmethod
    def of(cls, data: object) -> LazyMatrix:
        source = as_source(data)
        return cls(source, range(source.shape[0]), range(source.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    @property
    def stored_entries(self) -> float:
        return len(self.rows) * len(self.cols) * self.source.density

    @property
    def best_axis(self) -> int:
        """The axis along which a full pass is cheapest."""
        if self.source.is_sparse or not self.source.in_memory:
            return self.source.best_axis
        return self.long_axis

    @property
    def long_axis(self) -> int:
        return long_axis(self.shape)

    @property
    def keeps_zeros(self) -> bool:
        caps_zeros = self.ceiling is not None and bool((self.ceiling < 0).any())
        return (self.size_factors is None or self.pseudocount == 1) and not caps_zeros

    @property
    def is_mostly_zeros(self) -> bool:
        """Whether a product with many vectors is quicker over the stored values than by BLAS over all."""
        return self.source.density < _MOSTLY_ZEROS and self.keeps_zeros

    @property
    def _changes_entries(self) -> bool:
        return self.size_factors is not None or self.fill is not None or self.ceiling is not None

    def along(self, axis: int, key: slice | Array) -> LazyMatrix:
        """Select rows (axis 0) or columns, by slice, positions or mask."""
        if axis == 0:
            return replace(
                self,
                rows=compose(self.rows, key),
                size_factors=_rows_of(self.size_factors, key),
                fill_basis=_rows_of(self.fill_basis, key),
                basis=_rows_of(self.basis, key),
            )
        return replace(
            self,
            cols=compose(self.cols, key),
            fill=_columns_of(self.fill, key),
            fill_slopes=_columns_of(self.fill_slopes, key),
            ceiling=_columns_of(self.ceiling, key),
            center=_columns_of(self.center, key),
            slopes=_columns_of(self.slopes, key),
            gain=_columns_of(self.gain, key),
        )

    def filled(self, center: Array, basis: Array, slopes: Array) -> LazyMatrix:
        """Gaps take the value that a regression expects, and so have no residual."""
        return replace(self, fill=center, fill_basis=basis if len(slopes) else None, fill_slopes=slopes)

    def scaled(self, gain: Array | float) -> LazyMatrix:
        return replace(self, gain=gain * self.gains())

    def gains(self) -> Array:
        return np.ones(self.shape[1]) if self.gain is None else self.gain

    def subtracted(self) -> tuple[Array, Array]:
        """`[1, basis]` and `[center; slopes]`, whose product is taken from the values."""
        terms = np.ones((self.shape[0], 1))
        effects = np.zeros((1, self.shape[1])) if self.center is None else self.center[None]
        if self.basis is None or self.slopes is None:
            return terms, effects
        return np.hstack([terms, self.basis]), np.vstack([effects, self.slopes])

    def outline(self) -> LazyMatrix:
        """The steps without the data; `over` puts them back on a block."""
        return replace(self, source=_NO_SOURCE, rows=range(0), cols=range(0))

    def over(self, block: Block) -> LazyMatrix:
        return replace(self, source=memory_source(block), rows=range(block.shape[0]), cols=range(block.shape[1]))

    def loaded(self) -> LazyMatrix:
        if self.source.in_memory:
            return self
        return self.over(self.source.read(self.rows, self.cols))

    def tiles(
        self, axis: int, *, least: int = 1, most: int = sys.maxsize, stay_sparse: bool = False
    ) -> Iterator[tuple[slice, LazyMatrix]]:
        """Each tile with its place along `axis`. With `stay_sparse`, the caller promises not to densify them."""
        width = max(self.shape[1 - axis], 1)
        if stay_sparse and self.source.is_sparse and self.keeps_zeros:
            step = int(_SPARSE_TILE_ENTRIES / (width * self.source.density))
        else:
            step = TILE_ENTRIES // width
        step = max(min(step, most), least, 1)
        for start in range(0, self.shape[axis], step):
            part = slice(start, min(start + step, self.shape[axis]))
            yield part, self.along(axis, part)

    def values(self) -> Block:
        """The logged, filled and capped entries. Sparse stays sparse if it can. They may share the input's memory."""
        block = self.source.read(self.rows, self.cols)
        if not self._changes_entries:
            return block
        if sparse.issparse(block) and self.keeps_zeros:
            return self._sparse_values(block)
        return self._dense_values(densified(block))

    def _sparse_values(self, block: Block) -> Block:
        block = sparse.csr_array(block).astype(np.float64)
        if self.size_factors is not None:
            block.data = np.log1p(block.data / np.repeat(self.size_factors, np.diff(block.indptr)))
        if self.fill is not None:
            gaps = np.flatnonzero(np.isnan(block.data))
            rows = np.searchsorted(block.indptr, gaps, side="right") - 1
            block.data[gaps] = self._expected(self.fill, rows, block.indices[gaps])
        if self.ceiling is not None:
            block.data = np.minimum(block.data, self.ceiling[block.indices])
        return block

    def _dense_values(self, block: Array) -> Array:
        if self.size_factors is not None:
            block = np.multiply(block, 1 / self.size_factors[:, None], dtype=np.float64)
            block += self.pseudocount
            with np.errstate(divide="ignore"):  # a scan reports what is infinite
                np.log(block, out=block)
        if self.fill is not None:
            is_gap = np.isnan(block)
            if is_gap.any():
                rows, cols = np.nonzero(is_gap)
                block = block.astype(np.float64)
                block[is_gap] = self._expected(self.fill, rows, cols)
        if self.ceiling is not None:
            block = np.minimum(block, self.ceiling)
        return block

    def _expected(self, fill: Array, rows: Array, cols: Array) -> Array:
        if self.fill_basis is None or self.fill_slopes is None:
            return fill[cols]
        return fill[cols] + np.einsum("gc,cg->g", self.fill_basis[rows], self.fill_slopes[:, cols])

    def dense(self, out: Array | None = None) -> Array:
        """Form the matrix as a new float64 array. For tiles and small matrices only."""
        if self.center is None and self.basis is None and self.gain is not None:
            return np.multiply(densified(self.values()), self.gain, dtype=np.float64, out=out)
        center = 0.0 if self.center is None else self.center
        out = np.subtract(densified(self.values()), center, dtype=np.float64, out=out)
        if self.basis is not None:
            out -= self.basis @ self.slopes
        if self.gain is not None:
            out *= self.gain
        return out

    def dot(self, right: Array) -> Array:
        """matrix @ right. With V the values and G the gains, it is V G R - 1 (center' G R) - basis (slopes G R)."""
        if self.gain is not None:
            right = right * self.gain[:, None]
        out = self._product(right, transposed=False)
        if self.center is not None:
            out -= self.center @ right
        if self.basis is not None:
            out -= self.basis @ (self.slopes @ right)
        return out

    def tdot(self, right: Array) -> Array:
        """matrix.T @ right, which is G (V' R - center (1' R) - slopes' (basis' R))."""
        out = self._product(right, transposed=True)
        if self.center is not None:
            _subtract_outer(out, self.center, right.sum(axis=0))
        if self.basis is not None and self.slopes is not None:
            out -= self.slopes.T @ (self.basis.T @ right)
        if self.gain is not None:
            out *= self.gain[:, None]
        return out

    def _multiplied_whole(self) -> MemorySource | None:
        """The source, if it is best multiplied whole, with zeros for what is not selected."""
        source = self.source
        if not isinstance(source, MemorySource) or not source.multiplies or self._changes_entries:
            return None
        if is_all(self.rows, source.shape[0]) and is_all(self.cols, source.shape[1]):
            return source
        selects_most = 2 * len(self.rows) * len(self.cols) > source.shape[0] * source.shape[1]
        if selects_most and source.finite:  # zero times NaN is not zero
            return source
        return None

    def _product(self, right: Array, transposed: bool) -> Array:
        summed_axis = 0 if transposed else 1
        source = self._multiplied_whole()
        if source is not None:
            indices = (self.rows, self.cols)
            spread = _spread(right, indices[summed_axis], source.shape[summed_axis])
            return source.product(spread, transposed)[as_key(indices[1 - summed_axis])]
        axis = self.best_axis

        def on_slab(slab: LazyMatrix, factor: Array) -> Array:
            out = np.zeros((slab.shape[1 - summed_axis], factor.shape[1]))
            for part, tile in slab.tiles(axis, least=64, stay_sparse=True):
                values = memory_source(tile.values())
                if axis == summed_axis:
                    out += values.product(factor[part], transposed)
                else:
                    out[part] = values.product(factor, transposed)
            return out

        if axis == summed_axis:
            return sum_slabs(on_slab, [self], axis, right)
        return np.concatenate(map_slabs(lambda slab: on_slab(slab, right), [self], axis))

    def gram(self, axis: int) -> Array:
        """Products of the rows with each other (axis 0), or of the columns."""
        size = self.shape[axis]
        least = min(10 * size, 2048)  # each tile costs an addition of size^2, whatever its length

        def on_slab(slab: LazyMatrix) -> Array:
            total = np.zeros((size, size))
            product = np.empty((size, size))
            formed = np.empty((0, 0))
            for _, tile in slab.tiles(1 - axis, least=least):
                formed = tile.dense(out=formed if formed.shape == tile.shape else None)
                vectors = formed if axis == 0 else formed.T
                total += np.matmul(vectors, vectors.T, out=product)
            return total

        return sum_slabs(on_slab, [self], 1 - axis)

    def settled(self, *, reused: bool = False) -> Operator:
        """The cheapest form for repeated work: a plain array if small, or if products would convert it each time."""
        if self.shape[0] * self.shape[1] <= _SMALL_ENTRIES:
            return Dense(self.dense())
        worth_copying = reused and self._multiplied_whole() is None and self.stored_entries <= CACHED_ENTRIES
        if worth_copying and not self.source.is_sparse:
            return Dense(self.dense())
        if worth_copying and self.keeps_zeros:
            return self.held()
        return self

    def held(self) -> LazyMatrix:
        """With its `values` in memory, if they are few enough, so that each pass need not make them again."""
        if self.stored_entries > CACHED_ENTRIES or not self.keeps_zeros:
            return self
        return replace(self.over(self.values()), size_factors=None, fill=None, ceiling=None)


type Operator = LazyMatrix | Dense


def _rows_of(values: Array | None, key: slice | Array) -> Array | None:
    return None if values is None else values[key]


def _columns_of(values: Array | None, key: slice | Array) -> Array | None:
    return None if values is None else values[..., key]


def _subtract_outer(out: Array, column: Array, row: Array) -> None:
    """In the order that `out` is stored in: a product with so short a side is otherwise several times slower."""
    if out.strides[0] < out.strides[1]:
        out -= np.multiply.outer(row, column).T
    else:
        out -= np.dot(column[:, None], row[None])


def _spread(values: Array, index: Index, length: int) -> Array:
    """The rows of `values` at `index`, among zeros."""
    if is_all(index, length):
        return values
    out = np.zeros((length, values.shape[1]))
    rows = np.asarray(index)
    if (np.diff(rows) > 0).all():
        out[rows] = values
    else:
        np.add.at(out, rows, values)  # which is slow, but a bootstrap repeats rows
    return out
