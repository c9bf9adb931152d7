from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._containers.annotations import sample_table
from .._containers.assay import is_anndata
from .._containers.design import Design, code_columns, require_independent
from .._containers.storage import commit
from .._containers.sva_slots import CORRECTED_LAYER, layer_notes
from .._linalg.slabs import map_tiles
from .._linalg.threads import serial_blas
from .._linalg.view import View
from .._results.adjusting import read_on_fit_scale
from .._results.stored import sva_result
from .._results.sva import SVAResult
from .._sva.expression import design_basis


@serial_blas()
def remove_sv(
    adata: Any,
    sv: SVAResult | str | None = None,
    *,
    covariates: Any = None,
    layer: str | None = None,
    key_added: str | None = None,
    inplace: bool = True,
) -> Any:
    """Remove the surrogate variables' effects and keep the design's, for plots and clustering.

    Do not test on the corrected values: that ignores the degrees of freedom spent, and overstates significance. Test
    with the surrogate variables in the model, through `tl.f_test` or `get.design`. This equals limma's
    `removeBatchEffect`. For ComBat, see `scanpy.pp.combat` or inmoose.

    Parameters
    ----------
    adata
        An AnnData, or a matrix with samples in rows.
    sv
        An `SVAResult` or the key of a stored one. By default, the only stored one.
    covariates
        Known nuisances to remove as well, such as batch: `obs` columns, a table or an array.
    layer
        By default, the SVA result's, on its log scale after `svaseq`. Any other layer, or `"X"`, is taken as it is.
    key_added
        The layer to write, in place of `"sva_corrected"`.
    inplace
        Whether to write the layer.

    Returns
    -------
    `None` after writing `layers["sva_corrected"]`; otherwise the corrected matrix. It is dense, lazy for dask input,
    and float32 where the input is. NaN stays NaN.

    Examples
    --------
    >>> adata = ob.datasets.simulate_batches()
    >>> _ = ob.tl.sva(adata, "~ group")
    >>> ob.pp.remove_sv(adata)
    >>> bool(adata.layers["sva_corrected"].var() < adata.X.var())
    True
    """
    result, key = sva_result(adata, sv), key_added or CORRECTED_LAYER
    notes = layer_notes(adata, key) if inplace and is_anndata(adata) else []
    if inplace and key in (layer, result.params["layer"]):
        raise ValueError(f"Writing to {key!r} would overwrite the values being corrected. Choose another `key_added`.")
    read = read_on_fit_scale(adata, result, layer, None, "mean")
    study, rows, names = read.screened.study, read.screened.rows, list(result.sv.columns)
    design = Design(result._design.matrix[read.result_rows], result._design.columns, result._design.terms)
    unwanted = Design(result.sv.to_numpy()[read.result_rows], names, names)
    if covariates is not None:
        known = code_columns(
            sample_table(study, "covariates", covariates).iloc[rows], study.samples[rows], sum_to_zero=True
        )
        # A covariate that the design also lists moves from what is kept to what is removed.
        repeated = ~design.outside(design_basis(Design.intercept(len(rows)).beside(known).matrix))
        listed = np.array([any(name in term for name in known.terms) for term in design.terms])
        design = design.select(~(repeated & (listed | result._in_null)) | (np.ptp(design.matrix, axis=0) == 0))
        unwanted = known.beside(unwanted)
    model = design.independent().beside(unwanted)
    require_independent("covariates", model)
    slopes = read.data.project(design_basis(model.matrix)).coefficients(model.matrix)[
        :, model.matrix.shape[1] - unwanted.matrix.shape[1] :
    ]
    assay = read.screened.assay
    factors = None if read.size_factors is None else np.nan_to_num(read.screened.spread(read.size_factors), nan=1.0)
    basis = np.nan_to_num(read.screened.spread(unwanted.matrix))
    view = replace(
        assay.view, size_factors=factors, pseudocount=read.data.view.pseudocount, basis=basis, slopes=slopes.T
    )
    dtype = np.float32 if view.source.dtype == np.float32 else np.float64
    corrected = map_tiles(partial(_formed, dtype), view, view.best_axis, view.shape[1 - view.best_axis], dtype)
    if inplace and is_anndata(adata):
        return commit([(adata, "layers", key, corrected), *notes])
    return (
        pd.DataFrame(corrected, index=assay.samples, columns=assay.features)
        if isinstance(adata, pd.DataFrame)
        else corrected
    )


def _formed(dtype: Any, tile: View) -> Any:
    return tile.dense().astype(dtype, copy=False)
