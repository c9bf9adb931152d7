"""F tests of nested linear models, for every feature at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._linalg.threads import thread_split
from .._linalg.types import Array
from .expression import Projection


@dataclass
class FTest:
    statistic: Array
    df1: int
    df2: int

    @property
    def pvalues(self) -> Array:
        parts = thread_split(lambda part: special.fdtrc(self.df1, self.df2, self.statistic[part]), len(self.statistic))
        return np.concatenate(parts)


def f_test(projection: Projection, full: Array, null: Array) -> FTest:
    """`full` and `null` are orthonormal bases within the projection's space."""
    df1, df2 = full.shape[1] - null.shape[1], len(full) - full.shape[1]
    if df1 < 1:
        raise ValueError(
            "Nothing is left to test: the null model and the surrogate variables span the whole design. "
            "Add a term of interest, or use fewer surrogate variables."
        )
    if df2 < 1:
        raise ValueError(f"The model has {full.shape[1]} columns for {len(full)} samples, which leaves no residual.")
    explained, residual = projection.squares_between(null, full), projection.residual_squares(full)
    statistic = np.divide(explained * (df2 / df1), residual, out=np.full(len(residual), np.inf), where=residual > 0)
    return FTest(statistic, df1, df2)


def qvalues(pvalues: Array) -> Array:
    """Benjamini-Hochberg, past any NaN. Importing scipy.stats for this would take longer than the whole test."""
    falling = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))][::-1]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[falling] = np.minimum.accumulate(pvalues[falling] * len(falling) / np.arange(len(falling), 0, -1))
    return adjusted
