"""Real data sets that the project may not redistribute, read in place from the folder in OMICSBRIDGE_DATA."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from scipy import io, sparse

FOLDER = Path(os.environ.get("OMICSBRIDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def available(study: str) -> bool:
    return (FOLDER / study).is_dir()


@cache
def read_table(study: str, name: str) -> pd.DataFrame:
    path = next((FOLDER / study).glob(f"{name}.csv*"))
    table = pd.read_csv(path, index_col=0, float_precision="round_trip")
    return table.set_axis(table.index.astype(str).rename(None))


def read_anndata(study: str, view: str) -> AnnData:
    matrix: Any
    if (path := FOLDER / study / f"{view}.mtx.gz").exists():
        matrix = sparse.csr_matrix(io.mmread(path))
        samples, features = (
            (FOLDER / study / f"{view}.{axis}.txt").read_text().splitlines() for axis in ("cells", "features")
        )
    else:
        table = read_table(study, view)
        matrix, samples, features = table.to_numpy(dtype=float, copy=True), list(table.index), list(table.columns)
    return AnnData(matrix, obs=read_table(study, "samples").loc[samples].copy(), var=pd.DataFrame(index=features))
