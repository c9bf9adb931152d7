"""Results rebuilt from a container."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from .._containers.cca_slots import stored_heldout, stored_scores
from .._containers.fingerprint import OutdatedResultError
from .._containers.storage import stored_entry
from .._containers.sva_slots import feature_places
from .cca import CCAResult
from .num_sv import NumSVResult
from .sva import SVAResult


def rebuild(data: Any, key: str | None, kind: str | None = None) -> Any:
    key, entry = stored_entry(data, key, kind)
    entry = deepcopy(entry)
    if entry["kind"] == "cca":
        return CCAResult._from_state(entry, stored_scores(data, key, entry), key, stored_heldout(data, entry))
    if entry["kind"] == "num_sv":
        return NumSVResult._from_state(entry)
    return _stored_sva(data, key, entry)


def _stored_sva(adata: Any, key: str, entry: Mapping[str, Any]) -> SVAResult:
    mixed = OutdatedResultError(
        f"The SVA stored as {key!r} has lost a part, or holds samples of another fit, as after a concatenation. "
        "Run it again."
    )
    try:
        per_sample = {name: np.array(adata.obsm[str(slot)]) for name, slot in entry["obsm_keys"].items()}
        result = SVAResult._from_state(entry, per_sample, adata.obs_names)
    except KeyError as error:  # a merge keeps only the parts that agree
        raise mixed from error
    n_fitted = np.count_nonzero(~np.isnan(result._design.matrix[:, 0]))
    fingerprint = result._fingerprint
    if n_fitted > result.params["n_samples"] or (fingerprint.by_sample[:, 0] != fingerprint.fit_id).any():
        raise mixed
    result._places = feature_places(adata, key)
    return result


def cca_result(data: Any, fit: CCAResult | str | None = None) -> CCAResult:
    """`fit` if it is a result; otherwise the one that `data` is, or stores under that key."""
    return _resolve(data, fit, CCAResult, "cca")


def sva_result(data: Any, sv: SVAResult | str | None = None) -> SVAResult:
    return _resolve(data, sv, SVAResult, "sva")


def _resolve(data: Any, given: Any, kind: type, name: str) -> Any:
    if given is None and isinstance(data, kind):
        return data
    if isinstance(given, kind):
        return given
    if given is not None and not isinstance(given, str):
        raise TypeError(f"Expected a {kind.__name__} or the key of a stored one, not a {type(given).__name__}.")
    return rebuild(data, given, name)
