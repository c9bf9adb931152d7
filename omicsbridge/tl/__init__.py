"""Tools: each returns a result, and also stores it in an AnnData or MuData."""

from ._linear import cca
from ._num_sv import num_sv
from ._sva import sva

__all__ = ["cca", "num_sv", "sva"]
