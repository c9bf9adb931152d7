"""Which samples a network is trained and checked on, and how they reach it. Imported only when deep CCA runs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.slabs import map_tiles
from omicsbridge._linalg.types import Array

from .sparse_input import SparseRows

type Rows = torch.Tensor | SparseRows

_CHUNK_ENTRIES = 2**25  # held at one time, over all views
_NUMBERS_PER_VALUE = 4

# Every check runs the networks on the validation rows and the rotation rows, which stay in memory.
_MOST_VALIDATION_ROWS = 5000
_MOST_ROTATION_ROWS = 1500
_ALWAYS_AFFORDABLE_ROWS = 100
_LEAST_ROWS = 3  # two samples always correlate perfectly


class RowSplit(NamedTuple):
    training: Array
    rotation: Array  # some of the training rows, on which each check fits its linear CCA
    validation: Array  # empty if none is asked for, or if there are too few samples


def split_rows(units: Array, width: int, validation_share: float, rng: np.random.Generator) -> RowSplit:
    """Set random units aside for validation. `width` is how many numbers a sample's rows hold."""
    unit_order = rng.permutation(units.max() + 1)
    places = np.argsort(unit_order)[units]
    rows = np.argsort(places, kind="stable")

    affordable = max(_CHUNK_ENTRIES // width, _ALWAYS_AFFORDABLE_ROWS)
    most = min(_MOST_VALIDATION_ROWS, affordable, len(rows) - _LEAST_ROWS)
    n_validation = 0
    if validation_share > 0 and most >= _LEAST_ROWS:
        n_wanted = max(round(validation_share * len(rows)), _LEAST_ROWS)
        last_row = rows[min(n_wanted, most) - 1]
        # The last unit goes whole: related samples would vouch for a network that has memorised them.
        n_in_whole_units = int(np.sum(places <= places[last_row]))
        if len(rows) - n_in_whole_units >= _LEAST_ROWS:
            n_validation = n_in_whole_units

    training = rows[n_validation:]
    n_rotation = max(min(most, _MOST_ROTATION_ROWS), _LEAST_ROWS)
    return RowSplit(training=training, rotation=training[:n_rotation], validation=rows[:n_validation])


@dataclass(frozen=True)
class Inputs:
    """The views, as the networks take them."""

    matrices: Sequence[LazyMatrix]
    stay_sparse: Sequence[bool]
    device: torch.device

    @property
    def entries_per_row(self) -> int:
        total = 0.0
        for matrix, stays_sparse in zip(self.matrices, self.stay_sparse, strict=True):
            # A stored value has its index too, and is copied on the way.
            total += matrix.shape[1] * (_NUMBERS_PER_VALUE * matrix.source.density if stays_sparse else 1)
        return math.ceil(total)

    def load(self, rows: Array) -> list[Rows]:
        """Each view's rows, in the order given. They are read in the order in which they are stored."""
        order = np.argsort(rows)
        back_to_given = np.argsort(order)
        loaded: list[Rows] = []
        for matrix, stays_sparse in zip(self.matrices, self.stay_sparse, strict=True):
            chosen = matrix.along(0, rows[order])
            if stays_sparse:
                loaded.append(SparseRows.of(chosen, self.device)[back_to_given])
            else:
                block = np.asarray(map_tiles(_as_float32, chosen, 0, matrix.shape[1], np.float32))
                loaded.append(torch.as_tensor(block[back_to_given], device=self.device))
        return loaded


def _as_float32(tile: LazyMatrix) -> Array:
    return tile.dense().astype(np.float32)


class Batches:
    """Each iteration is an epoch of shuffled mini-batches. Only a bounded chunk of rows is held at any time."""

    def __init__(self, inputs: Inputs, rows: Array, *, size: int, rng: np.random.Generator) -> None:
        self._inputs = inputs
        self._rows = rows
        self._size = size
        self._rng = rng
        rows_per_chunk = max(size, _CHUNK_ENTRIES // inputs.entries_per_row)
        self._n_chunks = math.ceil(len(rows) / rows_per_chunk)
        self._only_chunk = inputs.load(rows) if self._n_chunks == 1 else None

    def __iter__(self) -> Iterator[list[Rows]]:
        for chunk in self._chunks():
            n_rows = len(chunk[0])
            n_batches = max(1, round(n_rows / self._size))
            for batch in np.array_split(self._rng.permutation(n_rows), n_batches):
                yield [rows[batch] for rows in chunk]

    def _chunks(self) -> Iterator[list[Rows]]:
        if self._only_chunk is not None:
            yield self._only_chunk
            return
        if all(matrix.source.in_memory for matrix in self._inputs.matrices):
            rows = self._rng.permutation(self._rows)
        else:
            rows = np.sort(self._rows)  # on disk, neighbouring rows are read together
        chunks = np.array_split(rows, self._n_chunks)
        for number in self._rng.permutation(self._n_chunks):
            yield self._inputs.load(chunks[number])
