"""Canonical correlation and surrogate variable analysis for AnnData, MuData and arrays."""

from . import datasets, get, pl, pp, r, tl
from ._messages import OmicsbridgeWarning
from ._results.cca import CCAResult
from ._results.num_sv import NumSVResult
from ._results.sva import SVAResult
from ._version import __version__

__all__ = [
    "CCAResult",
    "NumSVResult",
    "OmicsbridgeWarning",
    "SVAResult",
    "__version__",
    "datasets",
    "get",
    "pl",
    "pp",
    "r",
    "tl",
]
