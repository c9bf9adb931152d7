"""Kernels between a view's samples and a set of landmark samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from omicsbridge._cca.encoders import Encoder
from omicsbridge._linalg.dense import Dense
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.scan import fourth_moments
from omicsbridge._linalg.slabs import map_tiles
from omicsbridge._linalg.threads import threaded_blas
from omicsbridge._linalg.types import Array

KERNELS = ("rbf", "polynomial", "linear", "precomputed")

# However wide the view: each tile reads all the landmarks, and its kernel has a column for each.
_DENSE_TILE_ROWS = 256
_SPARSE_TILE_ENTRIES = 2**21  # of the kernel, as such a tile is itself never formed
_SAME_VALUE = 1e-7  # relative; data that were saved as float32 still pass


def tile_rows(matrix: LazyMatrix, n_landmarks: int) -> int:
    if matrix.is_mostly_zeros:
        return max(_SPARSE_TILE_ENTRIES // max(n_landmarks, 1), _DENSE_TILE_ROWS)
    return _DENSE_TILE_ROWS


def squared_distances(products: Array, row_squares: Array, column_squares: Array) -> Array:
    """|x - l|^2 = |x|^2 + |l|^2 - 2 x'l, built in the array of the products."""
    products *= -2
    products += row_squares[:, None]
    products += column_squares
    return products


def products_with(tile: LazyMatrix, landmarks: Array) -> tuple[Array, Array]:
    """Each row's products with the landmarks, and with itself."""
    if tile.is_mostly_zeros:
        row_squares, _ = fourth_moments(tile)
        return tile.dot(landmarks.T), row_squares
    rows = tile.dense()
    return Dense(landmarks).dot(rows.T).T, np.einsum("ij,ij->i", rows, rows)


@dataclass
class KernelEncoder(Encoder):
    """variates = kernel(samples, landmarks) @ dual - offset"""

    kind: ClassVar[str] = "kernel"
    kernel: str
    gamma: float
    degree: int
    landmarks: Array  # standardised rows; for a precomputed kernel, the landmarks' columns
    dual: Array  # landmarks x components
    offset: Array  # centres the training samples' variates
    # Where the landmarks are only some of the samples: each one's kernel with itself, and what is used in its place.
    own_values: Array | None = None
    expected_own_values: Array | None = None

    def encode(self, matrix: LazyMatrix) -> Array:
        n_rows = tile_rows(matrix, len(self.landmarks))
        return np.asarray(map_tiles(self._encode_tile, matrix, 0, len(self.offset), least=n_rows, most=n_rows))

    def against_landmarks(self, tile: LazyMatrix) -> Array:
        """The kernel, samples x landmarks."""
        if self.kernel == "precomputed":
            # The values are the kernel as they were given, so the tile's centring and scaling are left off.
            columns = tile.along(1, self.landmarks)
            values = LazyMatrix(columns.source, columns.rows, columns.cols, fill=columns.fill).dense()
        else:
            values = self._computed(*products_with(tile, self.landmarks))
        if self.own_values is not None and self.expected_own_values is not None:
            margins = _SAME_VALUE * self.own_values
            is_landmark = (values > self.own_values - margins) & (values < self.own_values + margins)
            np.copyto(values, self.expected_own_values, where=is_landmark)
        return values

    def among_landmarks(self, landmarks: LazyMatrix) -> Array:
        """Their product with themselves is symmetric, which halves the work."""
        if self.kernel == "precomputed" or landmarks.is_mostly_zeros:
            return self.against_landmarks(landmarks)
        with threaded_blas(len(self.landmarks)):
            products = self.landmarks @ self.landmarks.T
        return self._computed(products, self._landmark_squares)

    @cached_property
    def _landmark_squares(self) -> Array:
        return np.einsum("ij,ij->i", self.landmarks, self.landmarks)

    def _computed(self, products: Array, row_squares: Array) -> Array:
        """exp(-gamma |x - l|^2) for "rbf", x'l for "linear", and (gamma x'l + 1)^degree for "polynomial"."""
        if self.kernel == "rbf":
            exponents = squared_distances(products, row_squares, self._landmark_squares)
            exponents *= -self.gamma
            return np.exp(exponents, out=exponents)
        if self.kernel == "linear":
            return products
        return (self.gamma * products + 1) ** self.degree

    def _encode_tile(self, tile: LazyMatrix) -> Array:
        return self.against_landmarks(tile) @ self.dual - self.offset
