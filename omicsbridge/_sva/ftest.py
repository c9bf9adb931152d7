"""F tests of nested linear models, for every feature at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._linalg.types import Array
from .expression import Projection


@dataclass
class FTest:
    statistic: Array
    df1: int
    df2: int

    @property
    def pvalues(self) -> Array:
        return special.fdtrc(self.df1, self.df2, self.statistic)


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
