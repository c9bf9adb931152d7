"""Plots of results. Each returns its matplotlib axes, and matplotlib is loaded on first use."""

from ._cca import correlations, stability, tuning, variates
from ._features import correlation_circle, cross_correlation, loadings, weights
from ._sva import num_sv, sv_associations, sv_batches, sv_pvalues
from ._validation import validation

__all__ = [
    "correlation_circle",
    "correlations",
    "cross_correlation",
    "loadings",
    "num_sv",
    "stability",
    "sv_associations",
    "sv_batches",
    "sv_pvalues",
    "tuning",
    "validation",
    "variates",
    "weights",
]
