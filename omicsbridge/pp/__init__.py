"""Preprocessing."""

from ._remove_sv import remove_sv

__all__ = ["remove_sv"]
