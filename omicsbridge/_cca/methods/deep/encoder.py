"""Trained networks, stored as arrays. The built-in one runs on NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import expit

from omicsbridge._cca.encoders import UNSTORED, Encoder
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.slabs import map_tiles
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError, MissingPackageError

if TYPE_CHECKING:
    from torch.nn import Module


_BUILT_IN_TILE_ROWS = 2048  # its first layer is a product, for which a tile is not formed
_OWN_TILE_ROWS = 16


def require_torch() -> ModuleType:
    try:
        import torch
    except ImportError as error:
        raise MissingPackageError(
            "torch_missing", "Deep CCA needs PyTorch.", "run: pip install torch (it is the extra `deep`)"
        ) from error
    return torch


@dataclass
class NetworkEncoder(Encoder):
    """A network's outputs, then the linear CCA of those: variates = outputs @ rotation - offset."""

    kind: ClassVar[str] = "network"
    inputs: Array  # the features that it reads
    parameters: dict[str, Array]  # under "0", "1" and so on, in the order of the network's `state_dict`
    built_in: bool
    rotation: Array
    offset: Array
    module: Module | None = field(default=None, metadata=UNSTORED)  # the user's own network

    def encode(self, matrix: LazyMatrix) -> Array:
        least = _BUILT_IN_TILE_ROWS if self.built_in else _OWN_TILE_ROWS
        return np.asarray(map_tiles(self._encode_tile, matrix, 0, len(self.offset), least=least))

    def outputs(self, tile: LazyMatrix) -> Array:
        read = tile.along(1, self.inputs)
        if self.built_in:
            return self._by_numpy(read)
        return self._by_torch(read.dense())

    def attach(self, module: Module) -> None:
        """Load the stored weights into a copy of the user's module."""
        require_torch()
        from .user_networks import copy_with_weights

        self.module = copy_with_weights(module, self._arrays())

    def _encode_tile(self, tile: LazyMatrix) -> Array:
        return self.outputs(tile) @ self.rotation - self.offset

    def _arrays(self) -> list[Array]:
        """In their order, which a file does not keep."""
        return [self.parameters[str(index)] for index in range(len(self.parameters))]

    def _by_numpy(self, tile: LazyMatrix) -> Array:
        """Linear layers, with SiLU(x) = x / (1 + exp(-x)) between them."""
        arrays = self._arrays()
        weights = arrays[::2]
        biases = arrays[1::2]
        values = tile.dot(weights[0].T.astype(float)) + biases[0]
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            activations = values * expit(values)
            values = activations @ weight.T + bias
        return values

    def _by_torch(self, values: Array) -> Array:
        if self.module is None:
            raise InputError(
                "encoder_not_attached",
                "This fit used your own encoder, whose weights are stored but whose code is not.",
                "pass modules of the same architecture to `get.result`, as `encoders=...`",
            )
        from .user_networks import run

        return run(self.module, values)
