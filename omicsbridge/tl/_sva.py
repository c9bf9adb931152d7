"""Surrogate variable analysis."""

from __future__ import annotations

from typing import Any

import pandas as pd

from .._results.sva import SVAResult
from ._arguments import documented
from ._run_sva import run_sva


@documented
def sva(
    data: Any,
    design: Any,
    null_design: Any = None,
    *,
    n_sv: Any = None,
    method: str = "robust",
    controls: Any = None,
    n_iter: int | None = None,
    tol: float | None = None,
    density_grid: str = "current",
    rng: Any = 0,
    n_top_features: int | None = None,
    layer: str | None = None,
    mask_var: Any = None,
    obs: pd.DataFrame | None = None,
    missing: str = "auto",
    key_added: str | None = None,
    inplace: bool = True,
) -> SVAResult:
    """Estimate hidden factors, such as batches, in log-scale data. They may correlate with the design.

    Parameters
    ----------
    {{sva_data}}
    null_design
        The part of `design` that is not of interest, such as known covariates. By default, the intercept.
    n_sv
        How many surrogate variables: a number, a result of `num_sv`, or `"leek"`. By default they are counted by
        permutation.
    method
        `"robust"` holds the false discovery rate when a factor is confounded with the design. `"irw"` and
        `"two_step"` are R's methods. `"supervised"` uses `controls`. `"residual"` takes the residual's leading
        vectors, and cannot find confounding.
    controls
        Features that the design does not affect: a `var` column, a mask, names, or a probability for each.
    n_iter, tol
        For `"irw"`: the number of steps (5, as in R); or, with `tol`, up to 200 until the subspace moves by less.
    density_grid
        `"current"` follows R from 4.4, and `"legacy"` earlier versions.
    rng
        The seed for the count's permutations.
    n_top_features
        Estimate from only this many features, the most variable (R's `vfilter`). All get loadings.
    {{sva_shared}}

    Returns
    -------
    An `SVAResult`. An AnnData also gets `obsm["X_sva"]`, `obsm["sva_design"]`, `varm["sva_loadings"]` and `uns["sva"]`.

    Examples
    --------
    >>> adata = ob.datasets.simulate_batches(n_factors=2)
    >>> ob.tl.sva(adata, "~ group").n_sv
    2
    >>> adata.obsm["X_sva"].shape
    (60, 2)
    """
    return run_sva(locals())
