"""False discovery proportion and power of the F test at BH 5%, after each way of estimating surrogate variables."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import omicsbridge as ob

from .real_data import available, read_table

Case = tuple[Any, Any, Any, Any, int | None]  # data, group, which features changed, true factors, given k


def simulated(seed: int, k: int = 3, **settings: Any) -> Case:
    adata = ob.datasets.simulate_batches(60, 5000, rng=seed, **settings)
    return (
        adata.X,
        (adata.obs["group"] == "treated").to_numpy(),
        adata.var["changed"].to_numpy(),
        adata.obsm["true_factors"],
        k,
    )


def spiked(seed: int, follows: float) -> Case:
    """Real log2 CPM from two studies, with a made-up group that equals the study with this probability."""
    counts, rng = read_table("hapmap_rnaseq", "counts"), np.random.default_rng(seed)
    study = pd.factorize(read_table("hapmap_rnaseq", "samples").loc[counts.index, "study"])[0]
    kept = counts.loc[:, (counts > 0).mean() > 0.3].to_numpy()
    values = np.log2((kept + 0.5) / (kept.sum(axis=1, keepdims=True) + 1) * 1e6)
    group = np.where(rng.random(len(study)) < follows, study, 1 - study)
    changed = rng.random(values.shape[1]) < 0.1
    return values + np.outer(group, changed * rng.normal(0, 0.5, len(changed))), group, changed, study[:, None], None


CASES: dict[str, Callable[[int], Case]] = {
    "factor uncorrelated with group": simulated,
    "correlation 0.8": partial(simulated, confounding=0.8),
    "correlation 0.5, factors load on all features": partial(simulated, confounding=0.5, share_loaded=1),
    "uncorrelated, 60% of features changed, k = 6": partial(simulated, share_changed=0.6, k=6),
    "spike-in, group follows batch 75%": partial(spiked, follows=0.75),
    "spike-in, 90%": partial(spiked, follows=0.9),
}


def discoveries(values: Any, group: Any, changed: Any, factors: Any) -> tuple[float, float]:
    """Tested by plain least squares, apart from the package's own F test."""
    design = np.column_stack([group, np.ones(len(group)), factors]).astype(float)
    effects, squares, *_ = np.linalg.lstsq(design, values, rcond=None)
    df = len(design) - design.shape[1]
    t = effects[0] / np.sqrt(squares / df * np.linalg.inv(design.T @ design)[0, 0])
    found = stats.false_discovery_control(2 * stats.t.sf(np.abs(t), df)) <= 0.05
    return (found & ~changed).sum() / max(found.sum(), 1), found[changed].mean()


NULLS: dict[str, Callable[[np.random.Generator, Any], Any]] = {
    "noise 1.3 to 1": lambda rng, group: rng.normal(size=(len(group), 2000)) * np.where(group, 1.3, 1),
    "noise 3 to 1": lambda rng, group: rng.normal(size=(len(group), 2000)) * np.where(group, 3, 1),
    "a noise level for each sample": lambda rng, group: (
        rng.normal(size=(len(group), 2000)) * rng.lognormal(0, 0.4, group.shape)
    ),
    "depth 3 to 1, typical count 150": lambda rng, group: rng.poisson(
        rng.lognormal(5, 1, 2000) * np.where(group, 3, 1)
    ),
    "depth 3 to 1, typical count 20": lambda rng, group: rng.poisson(rng.lognormal(3, 1, 2000) * np.where(group, 3, 1)),
}


def print_nulls(seeds: range) -> None:
    """No factor and no effect, in two groups of ten."""
    group = np.arange(20) % 2
    print("\n| case | count of 0, be | count of 0, default | p < 0.05 |\n|---|---|---|---|")
    for name, make in NULLS.items():
        tool, rows = ob.tl.svaseq if name.startswith("depth") else ob.tl.sva, []
        for seed in seeds:
            values = make(np.random.default_rng(seed), group[:, None])
            fit, by_permutation = tool(values, group), tool(values, group, n_sv="be", method="residual")
            small = ob.tl.f_test(values, group, sv=fit)["pvalue"] < 0.05
            rows.append([by_permutation.n_sv == 0, fit.n_sv == 0, small.mean()])
        print("| {} | {:.0%} | {:.0%} | {:.1%} |".format(name, *np.mean(rows, axis=0)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    warnings.simplefilter("ignore", ob.OmicsbridgeWarning)
    print("| case | irw | auto | auto, strict | true factors known |\n|---|---|---|---|---|")
    for name, make in CASES.items():
        if name.startswith("spike-in") and not available("hapmap_rnaseq"):
            print(f"| {name} | skipped: needs hapmap_rnaseq | | | |")
            continue
        rows = []
        for seed in seeds:
            values, group, changed, truth, k = make(seed)
            auto = ob.tl.sva(values, group, n_sv=k)
            irw = ob.tl.sva(values, group, n_sv=auto.n_sv, method="irw")
            estimates = irw.sv, auto.sv, auto.sv_strict, truth
            rows.append([discoveries(values, group, changed, factors) for factors in estimates])
        print(
            f"| {name} | " + " | ".join(f"{fdp:.3f} / {power:.3f}" for fdp, power in np.mean(rows, axis=0)) + " |",
            flush=True,
        )
    print_nulls(range(arguments.first_seed, arguments.first_seed + 5 * arguments.seeds))


if __name__ == "__main__":
    main()
