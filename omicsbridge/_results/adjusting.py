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
    """A `layer` other than the result's own is taken as it is, unless it holds the same counts; "X" names `X`."""
    own_layer = result.params["layer"] if result is not None and is_anndata(data) else None
    layer = own_layer if layer is None else None if layer == "X" else layer
    study = read_matrix(data, layer, mask_var)
    if result is None:
        screened = screen_matrix(study, counts=False)
        return OnFitScale(screened, *screened.expression(missing or "auto"), screened.rows, None)
    by_name = study.named and has_names(result.sv.index)
    if not by_name and len(study.samples) != len(result.sv):
        raise ValueError(f"The data have {len(study.samples)} samples, and the surrogate variables {len(result.sv)}.")
    rows = match_names(study.samples, result.sv.index) if by_name else np.arange(len(result.sv))
    if (rows < 0).any():
        raise ValueError(
            f"The SVA result lacks the samples {some(study.samples[rows < 0])}. "
            "For new samples, use its `transform` or `correct`."
        )
    screened = screen_matrix(study, counts=False, wanted=~np.isnan(result._design.matrix[rows, 0]))
    rows, factors = rows[screened.rows], None
    if result._size_factors is not None and _are_the_counts(screened, result, expected=layer == own_layer):
        factors = result._size_factors[rows]
    expression, usable = screened.expression(missing or result.params["missing"], factors, result.params["pseudocount"])
    return OnFitScale(screened, expression, usable, rows, factors)


def _are_the_counts(screened: Screened, result: SVAResult, *, expected: bool) -> bool:
    """Users move counts to a layer and normalise in place. Neither raw nor twice-logged values may be tested."""
    at = match_names(result._features.used_names, screened.assay.used_features)
    if not (at >= 0).any():
        return expected
    now, then = screened.raw.mean[at[at >= 0]], np.asarray(result._raw_mean)[at >= 0]
    if len(screened.rows) == result.params["n_samples"]:
        same = bool(np.allclose(now, then, rtol=1e-5))
    elif result.params["whole_counts"]:
        same = screened.raw.has_whole_totals and now.min() >= 0
    else:  # a subset's means differ, but not by as much as a logarithm or a rescaling makes them
        same = 1 / 4 < now.max() / then.max() < 4 and now.min() >= 0
    if expected and not same:
        raise ValueError(
            "These values are no longer the counts that `svaseq` was run on. Name the `layer` that holds them, or one "
            "with values to use as they are."
        )
    return same
