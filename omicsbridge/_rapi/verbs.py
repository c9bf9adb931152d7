"""The engine's own functions, for R's Bioconductor-style verbs. R puts the names on what comes back."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import pp, tl
from .._containers.assay import has_names
from .._containers.scale import WrongScaleError
from .._messages import not_found
from .._results.cca import CCAResult
from .._results.sva import SVAResult
from .marshalling import freeze, thaw

_CONTAINER_ONLY = ("data", "views", "fit", "layer", "use_rep", "split_by", "key_added", "inplace", "obs", "options")


def _tool(method: str) -> Callable[..., Any]:
    """Any `tl` function whose name ends in "cca", with or without that ending."""
    names = [name for name in tl.__all__ if name.endswith("cca") and name != "tune_cca"]
    for name in (method, f"{method}_cca"):
        if name in names:
            return getattr(tl, name)
    raise not_found(method, "`method`", names)


def _checked(options: Any, *tools: Callable[..., Any]) -> dict[str, Any]:
    known = [name for tool in tools for name in inspect.signature(tool).parameters if name not in _CONTAINER_ONLY]
    for name in options or ():
        if name not in known:
            raise not_found(name, "argument", known)
    return dict(options or {})


def _by_view(value: Any, views: Collection[str]) -> Any:
    """R's named vector is a setting for each view if its names are views; otherwise it is about features or samples."""
    if isinstance(value, pd.Series) and has_names(value.index) and set(value.index) <= set(views):
        return value.to_dict()
    return {key: _by_view(item, views) for key, item in value.items()} if isinstance(value, Mapping) else value


def _as_lists(value: Any, except_under: Collection[str]) -> Any:
    """R cannot tell one value from a list of one."""
    if not isinstance(value, Mapping):
        return value
    return {
        key: [item] if np.isscalar(item) and key not in except_under else _as_lists(item, ())
        for key, item in value.items()
    }


def fit_cca(views: dict[str, Any], method: str, options: Any, tune: bool) -> dict[str, Any]:
    tool = _tool(method)
    options = _by_view(_checked(options, tool, *[tl.tune_cca] * tune), views)
    options |= {
        name: _as_lists(options[name], views if name == "groups" else ())
        for name in ("groups", "grid")
        if name in options
    }
    fit = tl.tune_cca(views, method=tool, **options) if tune else tool(views, **options)
    matrices = {
        name: {view: frame.to_numpy() for view, frame in getattr(fit, name).items()}
        for name in ("scores", "weights", "coefficients", "loadings")
    }
    aligned = all(frame.index.equals(fit.embedding.index) for frame in fit.scores.values())
    return {
        "correlations": fit.correlations,
        "heldout_correlations": fit.heldout_correlations,
        "singular_values": fit.singular_values,
        **matrices,
        "heldout_scores": None if fit._heldout is None else dict(zip(fit.views, fit._heldout, strict=True)),
        "embedding": fit.embedding.to_numpy(),
        "samples": None if aligned else list(map(str, fit.embedding.index)),
        "summary": fit.summary(),
        "params": fit.params,
        "tables": {name: table for name, table in fit.tables.items() if name != "group_members"},
        "model": freeze(fit._state()),
    }


def apply_cca(model: bytearray, views: dict[str, Any], covariates: Any, target: str | None, check_scale: bool) -> Any:
    fit = CCAResult._from_state(thaw(model), [])
    if target is None:
        return {
            view: frame.to_numpy() for view, frame in fit.transform(views, covariates, check_scale=check_scale).items()
        }
    predicted = fit.predict(views, target, covariates, check_scale=check_scale)
    return {"values": predicted.to_numpy().T, **_names_of(predicted)}


def _names_of(frame: pd.DataFrame) -> dict[str, Any]:
    axes = {"samples": frame.index, "features": frame.columns}
    return {name: None if isinstance(index, pd.RangeIndex) else list(map(str, index)) for name, index in axes.items()}


def follow_up(tool: str, model: bytearray, views: dict[str, Any], options: Any) -> Any:
    func, fit = getattr(tl, tool), CCAResult._from_state(thaw(model), [])
    options = _checked(options, func, *[tl.cca_test] * (func is tl.cca_n_comps))
    for features in fit._features:
        features.names = features.names if features.named else pd.RangeIndex(1, len(features.names) + 1)
    return func({view: views[view] for view in fit.views if view in views}, fit, **options)


def fit_sva(
    data: Any, design: Any, null_design: Any, counts: bool | None, named_counts: bool, options: Any
) -> dict[str, Any]:
    """Unless `counts` says, the values decide. The assay's name only settles which is tried first."""

    def run(on_counts: bool) -> SVAResult:
        tool: Any = tl.svaseq if on_counts else tl.sva
        return tool(data, design, null_design, **_checked(options, tool))

    if counts is None and {"normalize", "pseudocount"} & set(options or ()):
        counts = True
    try:
        fit = run(named_counts if counts is None else counts)
    except WrongScaleError:
        if counts is not None:
            raise
        fit = run(not named_counts)
    optional = {name: getattr(fit, name) for name in ("sv_strict", "pprob_gam", "pprob_b", "size_factors")}
    return {
        "sv": fit.sv.to_numpy(),
        "loadings": fit.loadings.to_numpy(),
        **{name: None if values is None else values.to_numpy() for name, values in optional.items()},
        "clusters": fit._clusters,
        "confounding": fit.confounding.to_dict(),
        "params": fit.params,
        "description": fit._description(),
        "model": freeze({**fit._state(), "per_sample": fit._per_sample()}),
    }


def _thawed_sva(model: bytearray, samples: list[str] | None = None) -> SVAResult:
    state = thaw(model)
    index = pd.RangeIndex(len(state["per_sample"]["sv"])) if samples is None else pd.Index(samples, dtype=object)
    return SVAResult._from_state(state, state["per_sample"], index)


def apply_sva(model: bytearray, data: Any, corrected: bool, check_scale: bool) -> Any:
    fit = _thawed_sva(model)
    if not corrected:
        return fit.transform(data, check_scale=check_scale).to_numpy()
    values = fit.correct(data, check_scale=check_scale)
    return {"values": values.to_numpy().T, **_names_of(values)}


def remove_sv(model: bytearray, samples: list[str] | None, data: Any, options: dict[str, Any]) -> Any:
    return pp.remove_sv(data, _thawed_sva(model, samples), inplace=False, **options).T
