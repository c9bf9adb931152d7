"""Differential expression by F test, with or without surrogate variables."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._containers.assay import is_anndata
from .._containers.features import Features
from .._containers.storage import commit, stored_keys
from .._containers.sva_slots import CORRECTED_LAYER, table_writes
from .._linalg.threads import serial_blas
from .._messages import warn
from .._results.adjusting import read_on_fit_scale
from .._results.stored import sva_result
from .._sva import ftest
from .._sva.expression import EXACT_FIT, basis_of, design_basis
from ._arguments import documented
from ._prepare_sva import designs


@documented
@serial_blas()
def f_test(
    data: Any,
    design: Any,
    null_design: Any = None,
    *,
    sv: Any = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    obs: pd.DataFrame | None = None,
    missing: str | None = None,
    key_added: str | None = None,
    inplace: bool = True,
) -> pd.DataFrame:
    """Test each feature for the design's terms beyond the null design's, with the surrogate variables in both.

    After `svaseq` the test is on that result's layer, size factors and natural logarithm, even with `sv=None`.

    Parameters
    ----------
    {{sva_data}}
    null_design
        The part of `design` that is not tested. By default, the intercept.
    sv
        An `SVAResult`, the key of a stored one, or `None` for no surrogate variables. By default, the stored one if
        there is one.
    layer
        By default, the SVA result's. Any other layer, or `"X"`, is tested as it is, unless it holds the counts.
    mask_var, obs, missing
        As for `sva`.
    key_added, inplace
        The table also goes in an AnnData's `varm[key_added or "f_test"]`, unless `inplace` is false.

    Returns
    -------
    A row for each feature: the effect of each tested column, `F`, `pvalue` and `qvalue` (Benjamini-Hochberg).
    Masked, constant and exactly fitted features are not tested, and get NaN.

    Examples
    --------
    >>> adata = ob.datasets.simulate_batches()
    >>> _ = ob.tl.sva(adata, "~ group")
    >>> list(ob.tl.f_test(adata, "~ group").columns)
    ['group[T.treated]', 'F', 'pvalue', 'qvalue']
    """
    given, stored = locals(), stored_keys(data, "sva")
    automatic = isinstance(sv, str) and sv == "auto" and sv not in stored
    if automatic and not stored and is_anndata(data) and "X_sva" in data.obsm:
        raise ValueError(
            "These data have `X_sva` but have lost the result in `uns`. "
            "Pass it as `sv`, run SVA again, or set `sv` to None."
        )
    if sv is None:  # the scale is still needed, and any stored result on counts gives it
        result = next((r for key in stored if (r := sva_result(data, key)).params["pseudocount"] is not None), None)
        result = result or (sva_result(data, stored[0]) if len(stored) == 1 else None)
    else:
        result = (sva_result(data) if stored else None) if automatic else sva_result(data, sv)
    if layer == CORRECTED_LAYER:
        warn(
            f"Tests on {layer!r} are too optimistic. "
            "Test the uncorrected values, with the surrogate variables in the model."
        )
    read = read_on_fit_scale(data, result, layer, mask_var, missing)
    full, null = designs(read.screened, given)
    factors = (
        np.zeros((len(full.matrix), 0)) if sv is None or result is None else result.sv.to_numpy()[read.result_rows]
    )
    bases = [basis_of(design_basis(model.matrix), factors) for model in (full, null)]
    if bases[0].shape[1] < full.matrix.shape[1] + factors.shape[1]:
        raise ValueError(
            "The surrogate variables are aliased with `design`. If it already lists them, set `sv` to None."
        )
    projection = read.data.project(bases[0])
    test = ftest.f_test(projection, *bases)
    tested = read.usable & (projection.residual_squares(bases[0]) > EXACT_FIT * read.data.sum_squares)
    shown = np.flatnonzero(full.outside(design_basis(null.matrix)))
    effects = projection.coefficients(np.hstack([full.matrix, factors]))[:, shown]
    pvalues = np.where(tested, test.pvalues, np.nan)
    values = np.column_stack([effects, np.where(tested, test.statistic, np.nan), pvalues, ftest.qvalues(pvalues)])
    features = Features.of(read.screened.assay)
    columns = [
        *(f"{name}_effect" if name in _STATISTICS else name for name in np.array(full.columns)[shown].tolist()),
        *_STATISTICS,
    ]
    table = pd.DataFrame(features.spread(values, np.nan), index=features.names, columns=columns)
    if inplace and is_anndata(data):
        commit(table_writes(data, key_added or "f_test", table))
    return table


_STATISTICS = ("F", "pvalue", "qvalue")
