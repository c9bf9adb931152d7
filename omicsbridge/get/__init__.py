"""Results and tables from a container."""

from ._result import result
from ._top_features import top_features

__all__ = ["result", "top_features"]
