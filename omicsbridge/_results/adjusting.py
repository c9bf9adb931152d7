"""Read data again on the scale of an SVA result, so that no later step runs on raw counts by accident."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._containers.assay import has_names, is_anndata, match_names
from .._containers.expressions import Screened, read_matrix, screen_matrix
from .._linalg.types import Array
from .._messages import some
from .._sva.expression import Expression
from .sva import SVAResult


@dataclass
class OnFitScale:
    screened: Screened
    data: Expression
    usable: Array
    result_rows: Array  # for each kept sample, its row in the result
    size_factors: Array | None


def read_on_fit_scale(
    data: Any, result: SVAResult | None, layer: str | None, mask_var: Any, missing: str | None
) -> OnFitScale:
    """A `layer` other than the result's own is taken as it is; "X" names `X`."""
    own_layer = result.params["layer"] if result is not None and is_anndata(data) else None
    layer = own_layer if layer is None else None if layer == "X" else layer
    study = read_matrix(data, layer, mask_var)
    if result is None:
        screened = screen_matrix(study, counts=False)
        return OnFitScale(screened, *screened.expression(missing or "auto", None, 1.0), screened.rows, None)
    by_name = study.named and has_names(result.sv.index)
    if not by_name and len(study.samples) != len(result.sv):
        raise ValueError(f"The data have {len(study.samples)} samples, and the surrogate variables {len(result.sv)}.")
    rows = match_names(study.samples, result.sv.index) if by_name else np.arange(len(result.sv))
    if (rows < 0).any():
        raise ValueError(
            f"The SVA result lacks the samples {some(study.samples[rows < 0])}. "
            "For new samples, use its `transform` or `correct`."
        )
    pseudocount = result.params["pseudocount"] if layer == own_layer else None
    fitted = ~np.isnan(result._design.matrix[rows, 0])
    screened = screen_matrix(study, counts=False, wanted=fitted)
    rows = rows[screened.rows]
    factors = None if pseudocount is None or result._size_factors is None else result._size_factors[rows]
    if factors is not None:
        _require_same_counts(screened, result)
    expression, usable = screened.expression(missing or result.params["missing"], factors, pseudocount or 1.0)
    return OnFitScale(screened, expression, usable, rows, factors)


def _require_same_counts(screened: Screened, result: SVAResult) -> None:
    """Logging counts that the user has since normalised in place would go unnoticed otherwise."""
    features, assay = result._features, screened.assay
    at = match_names(features.used_names, assay.used_features)
    if not (at >= 0).any():
        return
    now, then = screened.raw.mean[at[at >= 0]], np.asarray(result._raw_mean)[at >= 0]
    if len(screened.rows) == result.params["n_samples"]:
        changed = not np.allclose(now, then, rtol=1e-5)
    else:  # a subset's means differ, but not by as much as a logarithm shrinks the largest
        changed = now.max() < then.max() / 20 or now.min() < 0
    if changed:
        raise ValueError(
            "These values are no longer the counts that `svaseq` was run on. Restore them, or run it on a layer that "
            "keeps them; to use values as they are, name another `layer`."
        )
