"""Where results go in a container, and how they are found again."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, MutableMapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from .._linalg.types import Array
from .._messages import not_found, some, warn
from .assay import Assay, is_anndata, is_mudata, match_names
from .study import Study, members_of

FORMAT_VERSION = 1
_OWN_LAYERS = "sva_corrected_layers"
_PART = "cca_part"
CORRECTED_LAYER = "sva_corrected"

Write = tuple[Any, str, str, Any]  # container, slot, key, value; a value of None removes the key


def holders_of(data: Any) -> list[Any]:
    """The objects whose `uns` holds results for `data`: none for plain matrices."""
    if is_anndata(data) or is_mudata(data):
        return [data]
    if isinstance(data, Mapping | list | tuple):
        return [member for member in (data.values() if isinstance(data, Mapping) else data) if is_anndata(member)]
    return []


def storable(name: str) -> str:
    return name.replace("/", "_")


def check_key(key: Any) -> str:
    if not isinstance(key, str) or "/" in key or key in ("", "."):
        raise ValueError(f"`key_added` must be text without a '/', which files cannot store; it is {key!r}.")
    return key


def keys_for(
    data: Any, default: str, key_added: str | None, inplace: bool, owners: Sequence[Any] = ()
) -> tuple[str, str] | None:
    """The `uns` and `obsm` keys, checked before any long work; None if nothing is to be stored."""
    if not inplace or not holders_of(data):
        return None
    key, embedding = (default, f"X_{default}") if key_added is None else (check_key(key_added), key_added)
    if is_mudata(data) and embedding in data.mod:
        raise ValueError(f"`key_added` is {key_added!r}, which MuData reserves for the modality. Choose another.")
    written = [data] if is_anndata(data) or is_mudata(data) else []
    for holder in written + [owner for owner in owners if owner is not None]:
        for other, entry in holder.uns.items():
            if other != key and is_result(entry) and f"obsm/{embedding}" in list(entry.get("slots", ())):
                raise ValueError(
                    f"The result {other!r} already uses `obsm[{embedding!r}]`. Choose another `key_added`."
                )
        if holder.is_view and holder.isbacked:
            raise ValueError("Results cannot be stored in a view of a backed file. Set `inplace` to False.")
        taken = key in holder.uns or (key_added is not None and embedding in holder.obsm)
        if taken and not is_result(holder.uns.get(key)):
            raise ValueError(
                f"{key!r} already holds something that is not an omicsbridge result. Choose another `key_added`."
            )
    return key, embedding


def is_result(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "format_version" in entry and "kind" in entry


def commit(writes: Sequence[Write]) -> None:
    """Make every write or none."""
    done = []
    with warnings.catch_warnings():
        # Writing to a view turns it into a copy, as in scanpy.
        warnings.filterwarnings("ignore", message=".*(initializing view as actual|Trying to modify attribute).*")
        try:
            for holder, slot, key, value in writes:
                done.append((holder, slot, key, getattr(holder, slot).get(key)))
                _put(holder, slot, key, value)
        except BaseException:
            for write in reversed(done):
                _put(*write)
            raise


def _put(holder: Any, slot: str, key: str, value: Any) -> None:
    if value is not None:
        getattr(holder, slot)[key] = value
    elif key in getattr(holder, slot):
        del getattr(holder, slot)[key]


def packed(value: Any) -> Any:
    """`value` in the types that h5ad, h5mu and zarr can write, sharing no memory with the result."""
    if isinstance(value, Mapping):
        return {key: packed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if any(item is None or isinstance(item, str) for item in value):
            return np.array(["" if item is None else str(item) for item in value], dtype=object)
        return np.array(value)
    if isinstance(value, pd.DataFrame):
        text = {name: object for name, dtype in value.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)}
        return value.astype(text).rename(columns=storable).set_axis(pd.Index(list(map(str, value.index)), dtype=object))
    return value.copy() if isinstance(value, np.ndarray) else value


def plain(value: Any) -> Any:
    """Parameters as Python's own types, alike before and after storage."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [None if isinstance(item, str) and not item else plain(item) for item in value]
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def stored_keys(data: Any, kind: str) -> list[str]:
    return [
        name
        for holder in holders_of(data)
        for name, entry in holder.uns.items()
        if is_result(entry) and entry["kind"] == kind
    ]


def stored_entry(data: Any, key: str | None, kind: str | None = None) -> tuple[str, Mapping[str, Any]]:
    """The result under `key`, or the only one of its kind."""
    results = {name: entry for holder in holders_of(data) for name, entry in holder.uns.items() if is_result(entry)}
    asked = {entry["kind"] for name, entry in results.items() if key in (None, name)}
    if kind in (None, "cca") and asked == {_PART}:
        raise ValueError("This modality holds only its part of a CCA. Pass the whole MuData.")
    results = {
        name: entry for name, entry in results.items() if kind in (None, entry["kind"]) and entry["kind"] != _PART
    }
    what = {"cca": "CCA result", "sva": "SVA result", "num_sv": "count of surrogate variables", None: "result"}[kind]
    if key is None:
        if len(results) != 1:
            raise ValueError(
                f"Several results are stored: {some(results, 8)}. Name the one to use."
                if results
                else f"No {what} is stored in these data. Run the method first, or pass its result."
            )
        key = next(iter(results))
    key = key if key in results else key.removeprefix("X_")
    if key not in results:
        raise not_found(key, f"stored {what}", results)
    require_known_format(repr(key), results[key])
    return key, results[key]


def require_known_format(title: str, entry: Mapping[str, Any]) -> None:
    if (version := int(entry["format_version"])) > FORMAT_VERSION:
        raise ValueError(f"{title} was stored in format {version}, by a newer omicsbridge. Upgrade to read it.")


def stored_matrix(holder: Any, key: str) -> Array:
    if key not in holder.obsm:
        raise ValueError(f"The stored result has lost its scores, `obsm[{key!r}]`. Run the method again.")
    return np.array(holder.obsm[key])


def cca_writes(
    study: Study,
    keys: tuple[str, str],
    state: dict[str, Any],
    scores: Sequence[Array],
    by_feature: Mapping[str, Sequence[Array | None]],
) -> list[Write]:
    data, (key, embedding) = study.data, keys
    owners = [id(assay.owner) for assay in study.assays]
    labels = [storable(name) for name in study.names]
    labels = labels if len(set(labels)) == len(labels) else [f"{label}_{index}" for index, label in enumerate(labels)]
    shared = [owners.count(owner) > 1 for owner in owners]
    writes: list[Write] = []
    entry = {"format_version": FORMAT_VERSION, **packed(state)}
    for index, assay in enumerate(study.assays):
        stored = entry["views"][str(index)]
        stored["scores_key"] = f"{embedding}_{labels[index]}" if shared[index] else embedding
        if assay.owner is None:
            stored["scores"] = scores[index].copy()
            samples = assay.samples
            stored["samples"] = (
                samples.to_numpy(copy=True) if samples.dtype.kind in "iu" else packed(list(map(str, samples)))
            )
        else:
            writes.append((assay.owner, "obsm", stored["scores_key"], scores[index].copy()))
        if assay.owner is None or assay.use_rep is not None:
            stored.update({name: packed(values[index]) for name, values in by_feature.items()})
    for name, values in by_feature.items():
        writes += _varm_writes(study.assays, labels, key, name, values)
    if is_anndata(data) or is_mudata(data):
        writes.append((data, "obsm", embedding, _joint_embedding(study, scores, embedding)))
    entry["slots"] = packed([f"{slot}/{name}" for _, slot, name, _ in writes])
    entry["fit"] = sha256(b"".join(part.tobytes() for part in (entry["singular_values"], scores[0][:100]))).hexdigest()[
        :16
    ]
    # A modality notes which fit its slots belong to, since it can also be fitted, and overwritten, on its own.
    note = {name: entry[name] for name in ("format_version", "fit", "slots")} | {"kind": _PART}
    entries = [(a.owner, note if is_mudata(data) else entry) for a in study.assays if a.owner is not None]
    entries += [(data, entry)] if is_mudata(data) else []
    stale = [write for holder, _ in entries for write in _stale(holder, key)]
    return [*stale, *writes, *((holder, "uns", key, dict(value)) for holder, value in entries)]


def _stale(holder: Any, key: str) -> list[Write]:
    """What an earlier result under this key wrote, which may be in modalities that this one does not use."""
    if not is_result(old := holder.uns.get(key)):
        return []
    members = [holder, *(m for m in (holder.mod.values() if is_mudata(holder) else ()) if _same_fit(m, key, old))]
    slots = [*(str(path).split("/", 1) for path in old.get("slots", ())), ("uns", key)]
    return [(member, slot, name, None) for member in members for slot, name in slots]


def _same_fit(holder: Any, key: str, entry: Mapping[str, Any]) -> bool:
    return is_result(own := holder.uns.get(key)) and own.get("fit") == entry.get("fit")


def _varm_writes(
    assays: Sequence[Assay], labels: Sequence[str], key: str, name: str, values: Sequence[Array | None]
) -> list[Write]:
    """Views that divide one AnnData's features share a matrix; views that repeat them each get their own."""
    with_var = [i for i, assay in enumerate(assays) if assay.owner is not None and assay.use_rep is None]
    writes: dict[tuple[int, str], Write] = {}
    for index in with_var:
        assay, matrix = assays[index], values[index]
        if matrix is None:
            continue
        repeats = assay.var_rows is None and sum(assays[i].owner is assay.owner for i in with_var) > 1
        slot = f"{key}_{labels[index]}_{name}" if repeats else f"{key}_{name}"
        blank = (assay.owner, "varm", slot, np.zeros((assay.owner.n_vars, matrix.shape[1])))
        writes.setdefault((id(assay.owner), slot), blank)[3][
            slice(None) if assay.var_rows is None else assay.var_rows
        ] = matrix
    return list(writes.values())


def _joint_embedding(study: Study, scores: Sequence[Array], embedding: str) -> Array:
    joint, names = study.joint(scores), study.data.obs_names
    if not names.equals(study.samples):
        joint = np.vstack([joint, np.full((1, joint.shape[1]), np.nan)])[match_names(names, study.samples)]
    if n_absent := int(np.isnan(joint[:, :1]).sum()):
        name = "mdata" if is_mudata(study.data) else "adata"
        warn(
            f"{n_absent} samples have none of these views, so their rows of obsm[{embedding!r}] are NaN. Before "
            f"sc.pp.neighbors, run: {name} = {name}[~np.isnan({name}.obsm[{embedding!r}][:, 0])].copy()"
        )
    return joint


def _index_of(names: Array) -> pd.Index:
    return (
        pd.RangeIndex(len(names))
        if names.dtype.kind in "iu" and (names == np.arange(len(names))).all()
        else pd.Index(names)
    )


def stored_scores(data: Any, key: str, entry: Mapping[str, Any]) -> list[pd.DataFrame]:
    """Each view's scores, for the samples that the container now holds."""
    frames = []
    for index in range(len(entry["views"])):
        stored = entry["views"][str(index)]
        view = str(stored["features"]["view"])
        if "scores" in stored:
            frames.append(pd.DataFrame(np.array(stored["scores"]), index=_index_of(stored["samples"])))
            continue
        holder = data if is_anndata(data) else members_of(data).get(view)
        if holder is None or (is_anndata(data) and not entry["params"]["one_anndata"]):
            raise ValueError(f"The stored result needs all its views, and these data lack {view!r} or hold only one.")
        if not _same_fit(holder, key, entry):
            raise ValueError(f"View {view!r} now holds a different fit under {key!r}. Run the method again.")
        frames.append(pd.DataFrame(stored_matrix(holder, str(stored["scores_key"])), index=holder.obs_names))
    return frames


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
    return [*_stale(adata, key), *writes, (adata, "uns", key, entry)]


def uns_writes(data: Any, key: str, state: dict[str, Any]) -> list[Write]:
    return [*_stale(data, key), (data, "uns", key, {"format_version": FORMAT_VERSION, **packed(state)})]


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


def is_stored(data: Any, key: str, singular_values: Array) -> bool:
    entries = [holder.uns[key] for holder in holders_of(data) if is_result(holder.uns.get(key))]
    return bool(entries) and all(np.array_equal(entry.get("singular_values"), singular_values) for entry in entries)


def store_table(data: Any, key: str, name: str, table: pd.DataFrame) -> None:
    """Add a follow-up's table to the fit that it describes."""
    entries: list[tuple[Any, MutableMapping[str, Any]]] = [(h, h.uns[key]) for h in holders_of(data) if key in h.uns]
    commit([(h, "uns", key, {**entry, "tables": {**entry["tables"], name: packed(table)}}) for h, entry in entries])
