"""Read, estimate and write: the path that `sva` and `svaseq` take."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._containers.assay import Assay
from .._containers.design import INTERCEPT, Design
from .._containers.features import Features
from .._containers.storage import commit, keys_for, plain
from .._containers.sva_slots import sva_writes
from .._linalg.decompose import leading_signs
from .._linalg.threads import serial_blas
from .._linalg.types import Array
from .._messages import check_choice, check_count, warn
from .._results.sva import Frozen, NumSVResult, SVAResult, sv_frame
from .._sva import estimators
from .._sva.estimators import Surrogates, share_explained
from .._sva.expression import basis_of
from .._sva.local_fdr import DENSITY_GRIDS
from ._arguments import seed_of
from ._num_sv import LEAST_RESIDUAL_DF, count_factors
from ._prepare_sva import Prepared, prepare

METHODS = ("robust", "irw", "two_step", "supervised", "residual")
_HIGH_CONFOUNDING = 0.5
_LARGE_JOB = 2e10  # multiplications in one Gram matrix; beyond this the null spectrum hardly varies


@serial_blas()
def run_sva(given: Mapping[str, Any]) -> SVAResult:
    """`given` holds the public function's arguments by name."""
    method = given["method"]
    check_choice("method", method, METHODS)
    check_choice("density_grid", given["density_grid"], DENSITY_GRIDS)
    if method == "robust" and given["controls"] is not None:
        method = "supervised"
    if (method == "supervised") != (given["controls"] is not None):
        raise ValueError('`controls` and `method` "supervised" go together: give both, or neither.')
    keys = keys_for(given["data"], "sva", given["key_added"], given["inplace"])
    prepared, seed = prepare(given), seed_of(given["rng"])
    if not prepared.models.tested.shape[1]:
        if method == "irw":
            raise ValueError(
                '`method` "irw" weights features by their link to a term of interest, and `design` has no term beyond '
                '`null_design`. Add one, or use "robust", which then gives the residual factors.'
            )
        method = "residual" if method == "robust" else method
    controls = None if method != "supervised" else control_weights(prepared.screened.assay, given["controls"])
    count, k = _how_many(prepared, given["n_sv"], seed)
    found = _estimate(prepared, method, k, controls, given)
    shown = {
        name: given.get(name) for name in ("missing", "density_grid", "n_top_features", "pseudocount", "normalize")
    }
    params = {
        "method": method,
        "n_sv": found.sv.shape[1],
        "n_sv_asked": k,
        "rng": seed,
        **shown,
        **prepared.params,
        **found.params,
    }
    params["whole_counts"] = prepared.size_factors is not None and prepared.screened.raw.has_whole_totals
    result = _result(prepared, found, count, plain(params))
    if not params.get("converged", True):
        warn(f"The surrogate variables were still moving after {params['n_iter']} steps. Raise `n_iter` or `tol`.")
    _warn_if_confounded(result, prepared)
    if keys is not None:
        commit(sva_writes(given["data"], keys, result._state(), result._per_sample(), result.loadings.to_numpy()))
    return result


def control_weights(assay: Assay, controls: Any) -> Array:
    values = assay.var_column(controls) if isinstance(controls, str) else controls
    if isinstance(values, set | frozenset) or np.asarray(values).dtype.kind not in "fiu":
        weights = assay.feature_mask("controls", values).astype(float)
    else:
        values = assay.per_feature("controls", values, 0) if isinstance(values, pd.Series) else values
        weights = np.asarray(values, dtype=float)
        if weights.shape != (len(assay.features),) or not ((weights >= 0) & (weights <= 1)).all():
            raise ValueError(
                f"Numeric `controls` must be a probability for each of the {len(assay.features)} features."
            )
    return weights if assay.used is None else weights[assay.used]


def _how_many(prepared: Prepared, n_sv: Any, seed: int) -> tuple[NumSVResult | None, int]:
    count = n_sv if isinstance(n_sv, NumSVResult) else None
    if n_sv is None or isinstance(n_sv, str):
        check_choice("n_sv", n_sv or "be", ("be", "leek"))
        n, p = prepared.data.shape[0], int(prepared.chosen.sum())
        count = count_factors(prepared, n_sv or "be", 20 if n * p * min(n, p) > _LARGE_JOB else 100, 0.05, seed)
    k = check_count("n_sv", n_sv if count is None else count.n_sv, least=0)
    if k and prepared.df - k < LEAST_RESIDUAL_DF:
        raise ValueError(
            f"`n_sv` is {k}, but {prepared.data.shape[0]} samples and {prepared.models.full.shape[1]} design columns "
            f"allow at most {max(prepared.df - LEAST_RESIDUAL_DF, 0)}: "
            f"{LEAST_RESIDUAL_DF} residual degrees of freedom must remain."
        )
    if k >= (n_features := prepared.chosen.sum()):
        raise ValueError(f"`n_sv` is {k}, but the {n_features} features that vary allow at most {n_features - 1}.")
    return count, k


def _estimate(prepared: Prepared, method: str, k: int, controls: Array | None, given: Mapping[str, Any]) -> Surrogates:
    data, models, grid = prepared.data.select(prepared.chosen), prepared.models, given["density_grid"]
    if k == 0:
        nothing = np.zeros(data.shape[1])
        return Surrogates(np.zeros((data.shape[0], 0)), np.zeros((data.shape[1], 0)), nothing, nothing)
    if controls is not None:
        return estimators.supervised(data, k, controls[prepared.chosen])
    if method == "irw":
        n_iter = (5 if given["tol"] is None else 200) if given["n_iter"] is None else given["n_iter"]
        return estimators.reweighted(data, models, k, check_count("n_iter", n_iter), given["tol"], grid)
    if method == "residual":
        return estimators.residual(data, models, k)
    return (estimators.two_step if method == "two_step" else estimators.robust)(data, models, k, grid)


def _result(prepared: Prepared, found: Surrogates, count: NumSVResult | None, params: dict[str, Any]) -> SVAResult:
    screened, design, chosen = prepared.screened, prepared.design, prepared.chosen

    def for_all(values: Array) -> Array:
        out = np.zeros((len(chosen), *values.shape[1:]))
        out[chosen] = values
        return out

    coefficients = prepared.data.project(prepared.models.full, found.sv).coefficients(
        np.hstack([prepared.models.full, found.sv])
    )
    loadings = coefficients[:, prepared.models.full.shape[1] :] * prepared.usable[:, None]
    signs = leading_signs(loadings)
    sv, in_null = found.sv * signs, ~design.outside(prepared.models.null)
    probabilities = {"pprob_gam": found.pprob_gam, "pprob_b": found.pprob_b}
    return SVAResult(
        sv_frame(screened.spread(sv), screened.study.samples),
        _confounding(design, in_null, sv, prepared.models.null),
        params,
        count,
        Features.of(screened.assay),
        Frozen(prepared.data.mean, for_all(found.projection * signs), loadings * signs + 0.0),
        {name: None if values is None else for_all(values) for name, values in probabilities.items()},
        Design(screened.spread(design.matrix), design.columns, design.terms),
        in_null,
        prepared.depth,
        None if prepared.size_factors is None else screened.spread(prepared.size_factors),
        None if prepared.size_factors is None else screened.raw.mean,
    )


def _confounding(design: Design, in_null: Array, sv: Array, null: Array) -> pd.Series:
    """A term of interest is measured beyond the null design, and a term of the null design on its own."""
    ones, terms = np.ones((len(sv), 1)), np.array(design.terms, dtype=object)
    shares = {}
    for term in dict.fromkeys(design.terms):
        columns = design.matrix[:, terms == term]
        if term != INTERCEPT and np.ptp(columns, axis=0).any():
            shares[term] = share_explained(
                columns, sv, basis_of(ones) if in_null[terms == term].all() else basis_of(ones, null)
            )
    return pd.Series(shares, name="confounding", dtype=float)


def _warn_if_confounded(result: SVAResult, prepared: Prepared) -> None:
    by_chance = result.n_sv / (prepared.data.shape[0] - prepared.models.null.shape[1])
    tested = result.confounding[result.confounding.index.isin(prepared.design.select(~result._in_null).terms)]
    high = tested[tested - by_chance > _HIGH_CONFOUNDING * (1 - by_chance)]
    if len(high):
        shares = " and ".join(f"{share:.0%} of {term!r}" for term, share in high.items())
        warn(
            f"The surrogate variables explain {shares}. A hidden factor tracks the design, and the data cannot tell "
            "whether it is technical or biological; if it is biological, adjusting for it removes real effects. "
            "Features known not to respond can settle it, through `controls`."
            + (
                ' `method` "irw" takes less from the design, at the risk of false discoveries.'
                * (result.params["method"] != "irw")
            )
        )
