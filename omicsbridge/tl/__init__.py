"""Tools: each returns a result, and also stores it in an AnnData or MuData."""

from ._linear import cca, group_cca
from ._num_sv import num_sv
from ._sparse import group_sparse_cca, sparse_cca
from ._sva import sva
from ._tune import tune_cca

__all__ = ["cca", "group_cca", "group_sparse_cca", "num_sv", "sparse_cca", "sva", "tune_cca"]
