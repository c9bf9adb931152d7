"""How many surrogate variables there are."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._containers.scale import ScaleCheck
from .._containers.storage import commit, keys_for, plain
from .._containers.sva_slots import uns_writes
from .._linalg.threads import serial_blas
from .._messages import check_choice, check_count, check_fraction, quoted, warn
from .._results.num_sv import NumSVResult
from .._sva.leek import leek_count
from .._sva.parallel_analysis import is_a_stray_sample, parallel_analysis, shares
from ._arguments import documented, seed_of
from ._prepare_sva import Prepared, prepare

COUNT_METHODS = ("flip", "be", "leek")
LEAST_RESIDUAL_DF = 2


@documented
@serial_blas()
def num_sv(
    data: Any,
    design: Any,
    *,
    method: str = "flip",
    n_perms: int = 100,
    alpha: float = 0.05,
    rng: Any = 0,
    n_top_features: int | None = None,
    layer: str | None = None,
    mask_var: Any = None,
    obs: pd.DataFrame | None = None,
    missing: str = "auto",
    check_scale: ScaleCheck = True,
    key_added: str | None = None,
    inplace: bool = True,
) -> NumSVResult:
    """Count the hidden factors that the design leaves in the data.

    Parameters
    ----------
    {{sva_data}}
    method
        `"flip"` compares the residual's spectrum with that after flipping signs at random, which allows for samples
        that differ in noise or depth. `"be"` is R's: it permutes each feature, and counts noisy samples as factors.
        `"leek"` is the asymptotic count as R computes it; it depends on the data's units and on the features' order.
    n_perms, alpha, rng
        For `"flip"` and `"be"`: the number of random draws, the level at which a component is kept, and the seed.
    n_top_features
        Use only this many features, the most variable (R's `vfilter`).
    {{sva_shared}}

    Returns
    -------
    A `NumSVResult`, which an AnnData also gets in `uns["num_sv"]`.

    Examples
    --------
    >>> adata = ob.datasets.simulate_batches(n_factors=3)
    >>> ob.tl.num_sv(adata, "~ group").n_sv
    3
    """
    given = locals()
    keys = keys_for(data, "num_sv", key_added, inplace)
    result = count_factors(prepare(given), method, n_perms, alpha, seed_of(rng))
    if keys is not None:
        commit(uns_writes(data, keys[0], result._state()))
    return result


def r_level(n_perms: int) -> float:
    """The `alpha` at which we keep what R does: components that at most a tenth of the permutations reach."""
    return (n_perms // 10 + 1) / (n_perms + 1)


def count_factors(prepared: Prepared, method: str, n_perms: int, alpha: float, seed: int) -> NumSVResult:
    check_choice("method", method, COUNT_METHODS)
    data, model = prepared.chosen_data, prepared.models.full
    params = {"method": method, **prepared.params}
    _warn_if_dominated(prepared)
    if method == "leek":
        n_sv = leek_count(data, model)
        observed = shares(data.residual_gram(model), min(data.shape[1], prepared.df))
        null, pvalues = np.zeros((0, len(observed))), np.zeros(0)
    else:
        n_perms, alpha = check_count("n_perms", n_perms), check_fraction("alpha", alpha)
        if 1 / (n_perms + 1) > alpha:
            raise ValueError(f"With `n_perms` {n_perms} no p-value can reach `alpha` {alpha}. Raise either.")
        spectra = parallel_analysis(data, model, n_perms, seed, flip=method == "flip")
        observed, null, pvalues = spectra.observed, spectra.null, spectra.pvalues
        n_sv = int(np.sum(pvalues <= alpha))
        if method == "flip" and n_sv < min(prepared.df - LEAST_RESIDUAL_DF, data.shape[1] - 1):
            n_sv += is_a_stray_sample(data, model, n_sv)
        params |= {"n_perms": n_perms, "alpha": alpha, "rng": seed}
    if n_sv > (most := max(prepared.df - LEAST_RESIDUAL_DF, 0)):
        warn(f"The count of {n_sv} was capped at {most}, to leave {LEAST_RESIDUAL_DF} residual degrees of freedom.")
        n_sv = most
    return NumSVResult(n_sv, observed, null, pvalues, plain(params))


def _warn_if_dominated(prepared: Prepared) -> None:
    squares = prepared.residual_squares * prepared.chosen
    if prepared.chosen.sum() >= 50 and squares.max() > squares.sum() / 2:
        name = prepared.screened.assay.used_features[squares.argmax()]
        warn(
            f"Feature {quoted(name)} holds {squares.max() / squares.sum():.0%} of the residual variance, which can "
            "hide factors from the count. Put the features on one scale; for raw counts, use `svaseq`."
        )
