"""Results and tables from a container."""

from ._result import result

__all__ = ["result"]
