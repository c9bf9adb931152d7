"""Tools: each returns a result, and also stores it in an AnnData or MuData."""

from ._f_test import f_test
from ._linear import cca, group_cca
from ._num_sv import num_sv
from ._sparse import group_sparse_cca, sparse_cca
from ._sva import sva, svaseq
from ._tune import tune_cca

__all__ = ["cca", "f_test", "group_cca", "group_sparse_cca", "num_sv", "sparse_cca", "sva", "svaseq", "tune_cca"]
