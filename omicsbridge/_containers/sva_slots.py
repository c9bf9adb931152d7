"""Where SVA, its count, its F test and its correction go in an AnnData."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .._linalg.types import Array
from .storage import (
    FORMAT_VERSION,
    Write,
    check_key,
    packed,
    stale_writes,
    storable,
)

_OWN_LAYERS = "sva_corrected_layers"


CORRECTED_LAYER = "sva_corrected"


def sva_writes(
    adata: Any, keys: tuple[str, str], state: dict[str, Any], per_sample: Mapping[str, Array], loadings: Array
) -> list[Write]:
    """Whatever has a row for each sample goes in `obsm`, so that it follows subsetting."""
    key, embedding = keys
    names = {name: embedding if name == "sv" else f"{key}_{name}" for name in per_sample}
    writes: list[Write] = [(adata, "obsm", names[name], values.copy()) for name, values in per_sample.items()]
    writes.append((adata, "varm", f"{key}_loadings", loadings.copy()))
    slots = [f"{slot}/{name}" for _, slot, name, _ in writes]
    entry = {"format_version": FORMAT_VERSION, **packed({**state, "obsm_keys": names, "slots": slots})}
    return [*stale_writes(adata, key), *writes, (adata, "uns", key, entry)]


def uns_writes(data: Any, key: str, state: dict[str, Any]) -> list[Write]:
    return [*stale_writes(data, key), (data, "uns", key, {"format_version": FORMAT_VERSION, **packed(state)})]


def table_writes(adata: Any, key: str, table: pd.DataFrame) -> list[Write]:
    if check_key(key) in adata.varm and "qvalue" not in getattr(adata.varm[key], "columns", ()):
        raise ValueError(f"`varm[{key!r}]` already holds something else. Choose another `key_added`.")
    return [(adata, "varm", key, table.rename(columns=storable).set_axis(adata.var_names))]


def layer_notes(adata: Any, key: str) -> list[Write]:
    """Refuse to replace a layer that we did not write. Those under a user's key are noted, so that a rerun may."""
    ours = list(adata.uns.get(_OWN_LAYERS, ()))
    if check_key(key) in (CORRECTED_LAYER, *ours):
        return []
    if key in adata.layers:
        raise ValueError(f"The layer {key!r} already holds something else. Choose another `key_added`.")
    return [(adata, "uns", _OWN_LAYERS, packed([*ours, key]))]
