"""Every public function through each interface, on a tiny input and a large, awkward one; and first calls."""

from __future__ import annotations

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import omicsbridge as ob
from omicsbridge.datasets._bundled import as_mudata

from .cca_workloads import linked_views
from .tables import print_columns, print_row


class Size(NamedTuple):
    n: int
    widths: tuple[int, int]
    n_covariates: int
    n_comps: int


TINY = Size(n=60, widths=(20, 8), n_covariates=1, n_comps=2)
LARGE = Size(n=12_000, widths=(1500, 120), n_covariates=30, n_comps=50)


def seconds(call: Callable[[], Any]) -> float:
    times = []
    while len(times) < 5 and sum(times) < 1:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def containers(large: bool) -> tuple[dict[str, tuple[Any, dict[str, Any]]], AnnData]:
    """Large is float32 CSC, masked, with 30 covariates and 50 components; in the MuData the views overlap in part."""
    n, widths, n_covariates, n_comps = LARGE if large else TINY
    x, y = linked_views(n, widths, 5, share=0.3)
    x = sparse.csc_matrix(np.maximum(x - 1, 0).astype(np.float32)) if large else x - x.min()
    obs = (
        pd.DataFrame(np.random.default_rng(0).standard_normal((n, n_covariates)))
        .add_prefix("c")
        .add_prefix("cell", axis=0)
    )
    names = list(obs)
    mask = np.arange(widths[0]) % 3 > 0
    adata = AnnData(x, obs.assign(group=np.arange(n) % 2), obsm={"protein": y})
    protein = AnnData(y, obs[[]])[np.random.default_rng(1).permutation(n)[: n - n // 10]].copy()
    shared = {"n_comps": n_comps, "mask_var": [mask, None]}
    return {
        "arrays": ([x, y], {"covariates": obs.to_numpy(), **shared}),
        "AnnData": (adata, {"views": ["X", "protein"], "covariates": names, **shared}),
        "MuData": (as_mudata({"rna": adata.copy(), "protein": protein}), {"covariates": names, **shared}),
    }, adata


def cca_calls(data: Any, options: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    few = {**options, "n_comps": 2}
    fit = ob.tl.cca(data, **options)
    selecting = ob.tl.sparse_cca(data, **few)
    given = options["covariates"] if isinstance(data, list) else None
    calls = {
        name: partial(getattr(ob.tl, name), data, **options) for name in ("cca", "group_cca", "sparse_cca", "tune_cca")
    }
    calls |= {
        f"{name}, no folds": partial(getattr(ob.tl, name), data, cv=None, **few)
        for name in ("group_sparse_cca", "kernel_cca", "deep_cca", "probabilistic_cca")
    }
    return calls | {
        "transform": lambda: fit.transform(data, given),
        "predict": lambda: fit.predict(data, fit.views[1], given),
        "cca_test": lambda: ob.tl.cca_test(data, fit),
        "cca_stability, 20": lambda: ob.tl.cca_stability(data, selecting, n_resamples=20),
        "cca_bootstrap, 20": lambda: ob.tl.cca_bootstrap(data, fit, n_resamples=20),
        "top_features": lambda: ob.get.top_features(fit),
    }


def sva_calls(data: Any, design: Any, null: Any) -> dict[str, Callable[[], Any]]:
    fit = ob.tl.svaseq(data, design, null, n_sv=5, check_scale=False)
    return {
        "num_sv": lambda: ob.tl.num_sv(data, design),
        "sva, 5 given": lambda: ob.tl.sva(data, design, null, n_sv=5, check_scale=False, inplace=False),
        "svaseq, 5 given": lambda: ob.tl.svaseq(data, design, null, n_sv=5, check_scale=False),
        "f_test": lambda: ob.tl.f_test(data, design, null, sv=fit),
        "remove_sv": lambda: ob.pp.remove_sv(data, fit),
        "correct": lambda: fit.correct(data),
    }


def python_table() -> None:
    columns = {}
    for size in ("tiny", "large"):
        inputs, adata = containers(size == "large")
        known = list(adata.obs.columns[:-1])
        designs = {"arrays": (adata.X, adata.obs.to_numpy(), adata.obs[known].to_numpy())}
        designs["AnnData"] = (adata, "~ group + " + " + ".join(known), known)
        for interface, (data, options) in inputs.items():
            calls = cca_calls(data, options)
            if interface in designs:
                calls |= sva_calls(*designs[interface])
            columns[f"{size} {interface}"] = {name: f"{seconds(call):.2g}" for name, call in calls.items()}
    table = pd.DataFrame(columns).fillna("")
    print_columns("seconds", *table)
    for name, row in table.iterrows():
        print_row(name, *row)


FIRST_CALLS = {
    "cca": "ob.tl.cca([x[:, :9], x[:, 9:20]])",
    "sparse_cca": "ob.tl.sparse_cca([x[:, :90], x[:, 90:200]], n_comps=1)",
    "group_sparse_cca": "ob.tl.group_sparse_cca([x[:, :90], x[:, 90:200]], n_comps=1, cv=None)",
    "sva with count": "ob.tl.sva(x, np.arange(40) % 2)",
    "sva with count and formula, then f_test": "ob.tl.sva(a, '~ g'); ob.tl.f_test(a, '~ g')",
}


def first_calls() -> None:
    compileall.compile_dir(Path(ob.__file__).parent, quiet=1)  # as pip does when it installs
    print_columns("beyond importing anndata", "very first", "later processes")
    for name, call in FIRST_CALLS.items():
        code = f"""import time, anndata, numpy as np
x = np.random.default_rng(0).standard_normal((40, 500)); x += x[:, :1]
a = anndata.AnnData(x); a.obs['g'] = np.arange(40) % 2
started = time.perf_counter()
import omicsbridge as ob
{call}
print(time.perf_counter() - started)"""
        with tempfile.TemporaryDirectory() as cache:
            run = partial(
                subprocess.check_output, [sys.executable, "-c", code], env={**os.environ, "NUMBA_CACHE_DIR": cache}
            )
            very_first = float(run())
            later = min(float(run()) for _ in range(3))
            print_row(name, f"{very_first:.2f}", f"{later:.2f}")


def from_r() -> None:
    subprocess.run(["Rscript", Path(__file__).with_name("from_r.R")], check=True)


PARTS = {part.__name__: part for part in (python_table, first_calls, from_r)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        PARTS[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
