"""Real data that ship with the package. `data/README.md` gives their sources and licence."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

_FOLDER = Path(__file__).parent / "data"


def _read(name: str) -> pd.DataFrame:
    table = pd.read_csv(_FOLDER / f"{name}.csv.gz", index_col=0).rename_axis(None)
    return table.astype({name: "category" for name in table if not pd.api.types.is_numeric_dtype(table[name])})


def as_anndata(table: pd.DataFrame, **parts: Any) -> AnnData:
    from anndata import AnnData

    names = {"obs": pd.DataFrame(index=table.index), "var": pd.DataFrame(index=table.columns)}
    return AnnData(np.array(table, dtype=float, order="C"), **(names | parts))


def as_mudata(modalities: dict[str, AnnData]) -> MuData:
    import warnings

    from mudata import MuData

    with warnings.catch_warnings():  # of coming changes to mudata, and of genes measured in several assays
        warnings.simplefilter("ignore")
        return MuData(modalities)


def miniacc(*, log: bool = True) -> MuData:
    """Five assays of 92 adrenocortical carcinomas from TCGA (Zheng et al. 2016; Artistic-2.0).

    The modalities are `rna`, `mirna`, `cnv`, `protein` and `mutations`. None covers every patient. Clinical
    columns are in `obs`, of the whole and of each modality.

    Parameters
    ----------
    log
        Whether `rna` and `mirna` hold `log2(x + 1)`. Their original values are in `layers["counts"]` either way.

    Examples
    --------
    >>> ob.datasets.miniacc()["rna"].shape
    (79, 198)
    """
    clinical, modalities = _read("miniacc_samples"), {}
    for name in ("rna", "mirna", "cnv", "protein", "mutations"):
        table = _read(f"miniacc_{name}")
        adata = modalities[name] = as_anndata(table, obs=clinical.loc[table.index].copy())
        if name in ("rna", "mirna"):
            adata.layers["counts"] = table.to_numpy(dtype=float, copy=True)
            adata.X = np.log2(adata.X + 1) if log else adata.X
    mdata = as_mudata(modalities)
    for column in clinical:
        mdata.obs[column] = clinical[column]
    return mdata


def bladder() -> AnnData:
    """Log expression of 57 bladder samples run in five batches (Dyrskjøt et al. 2004; Artistic-2.0).

    Every seventh probe of Bioconductor's `bladderbatch`. `obs` has `cancer`, `outcome` and `batch`.

    Examples
    --------
    >>> ob.datasets.bladder().shape
    (57, 3184)
    """
    return as_anndata(_read("bladder"), obs=_read("bladder_samples"))
