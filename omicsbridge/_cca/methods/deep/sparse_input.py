"""A first layer that reads sparse rows as they are stored. Imported only when deep CCA runs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse

from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.types import Array

_LEAST_WIDTH = 500  # a narrower view costs less than the layers after the first


def suits_sparse_input(matrix: LazyMatrix) -> bool:
    return matrix.is_mostly_zeros and matrix.shape[1] >= _LEAST_WIDTH


@dataclass(frozen=True)
class SparseRows:
    """values - terms @ effects: standardised rows, with their centring and covariates kept apart."""

    values: sparse.csr_array
    terms: torch.Tensor
    effects: sparse.csr_array  # full, but multiplied together with the values

    @classmethod
    def of(cls, matrix: LazyMatrix, device: torch.device) -> SparseRows:
        gains = matrix.gains()
        values = sparse.csr_array(matrix.values()) @ sparse.diags_array(gains)
        terms, effects = matrix.subtracted()
        return cls(
            values=values.astype(np.float32),
            terms=torch.as_tensor(terms, dtype=torch.float32, device=device),
            effects=sparse.csr_array(effects * gains, dtype=np.float32),
        )

    def __len__(self) -> int:
        return len(self.terms)

    def __getitem__(self, rows: Array) -> SparseRows:
        return replace(self, values=self.values[rows], terms=self.terms[rows])


def _product(matrix: sparse.csr_array, right: torch.Tensor) -> torch.Tensor:
    stored = (matrix.indices, matrix.indptr, matrix.data)
    columns, starts, values = (torch.as_tensor(part, device=right.device) for part in stored)
    return torch.nn.functional.embedding_bag(
        columns, right, starts, mode="sum", per_sample_weights=values, include_last_offset=True
    )


class _SparseProduct(torch.autograd.Function):
    """Its gradient is one more such product, which is several times quicker than PyTorch's own."""

    @staticmethod
    def forward(ctx: Any, matrix: sparse.csr_array, right: torch.Tensor) -> torch.Tensor:
        ctx.matrix = matrix
        return _product(matrix, right.detach())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor]:
        return None, _product(ctx.matrix.T.tocsr(), gradient.contiguous())


class SparseLinear(torch.nn.Module):
    """Stands in for a linear layer during training. It holds each feature's weights together."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.by_feature = torch.nn.Parameter(layer.weight.detach().T.contiguous())
        self.bias = layer.bias

    def forward(self, rows: SparseRows) -> torch.Tensor:
        products = _SparseProduct.apply(sparse.vstack([rows.values, rows.effects]), self.by_feature)
        of_values, of_effects = products.tensor_split([len(rows)])
        return of_values - rows.terms @ of_effects + self.bias

    def as_linear(self) -> torch.nn.Linear:
        layer = torch.nn.Linear(*self.by_feature.shape, device="meta")
        layer.weight = torch.nn.Parameter(self.by_feature.detach().T)
        layer.bias = self.bias
        return layer
