"""SVA's methods on real studies: real contrasts, the same with labels permuted, and confounded batches."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import omicsbridge as ob

from .panel_studies import CONFOUNDED, OTHER_REAL, REAL, Contrast, contrast, permuted
from .tables import print_header, print_row

METHODS = ("unadjusted", "batch known", "irw", "robust", "auto")


def pvalues(study: Contrast, factors: Any) -> Any:
    """The group's t test by plain least squares, apart from the package's own F test."""
    design = np.column_stack([study.group, np.ones(len(study.group)), factors]).astype(float)
    inverse = np.linalg.pinv(design)
    residuals = study.values - design @ (inverse @ study.values)
    df = len(design) - design.shape[1]
    t = inverse[0] @ study.values / np.sqrt(np.square(residuals).sum(axis=0) / df * (inverse[0] @ inverse[0]))
    return 2 * stats.t.sf(np.abs(t), df)


def discovered(pvalues: Any) -> Any:
    return stats.false_discovery_control(pvalues) <= 0.05


def by_method(study: Contrast) -> tuple[dict[str, Any], ob.SVAResult]:
    """Each method's p-values, at the default's count, and the default's fit. A method that refuses is left out."""
    fit = ob.tl.sva(study.values, study.group)
    factors = {"unadjusted": np.zeros((len(study.group), 0)), "robust": fit.sv_strict, "auto": fit.sv}
    if study.batch is not None:
        factors["batch known"] = pd.get_dummies(study.batch, drop_first=True)
    with suppress(ValueError):
        factors["irw"] = ob.tl.sva(study.values, study.group, n_sv=fit.n_sv, method="irw").sv
    return {method: pvalues(study, columns) for method, columns in factors.items()}, fit


def scored(studies: Iterable[Contrast], score: Callable[[Contrast, Any], tuple[float, float]]) -> pd.DataFrame:
    """A row for each study and method: its two scores, and whether the default found batches."""
    rows = []
    for study in studies:
        found, fit = by_method(study)
        rows += [(method, *score(study, values), fit.batches is not None) for method, values in found.items()]
    return pd.DataFrame(rows, columns=["method", "first", "second", "batches"])


def null_rates(_: Contrast, pvalues: Any) -> tuple[float, float]:
    return discovered(pvalues).any(), np.mean(pvalues < 0.05)


def errors_and_power(study: Contrast, pvalues: Any) -> tuple[float, float]:
    found = discovered(pvalues)
    return (found & ~study.changed).sum() / max(found.sum(), 1), found[study.changed].mean()


def print_means(name: str, scores: pd.DataFrame) -> None:
    means = scores.astype({"first": float}).groupby("method").mean()
    cells = {method: f"{row['first']:.3f} / {row['second']:.3f}" for method, row in means.iterrows()}
    print_row(name, *(cells.get(method, "") for method in METHODS), f"{means.loc['auto', 'batches']:.0%}")


def at_hand(table: dict[str, tuple[Any, ...]]) -> dict[str, Contrast]:
    studies = {}
    for name, arguments in table.items():
        try:
            studies[name] = contrast(*arguments)
        except ImportError as error:
            print(f"Skipped {name}: {error}")
    return studies


def print_real_contrasts(table: dict[str, tuple[Any, ...]]) -> None:
    studies = at_hand(table)
    print_header("Features at BH 5%", "study", "SVs", *METHODS, "batches")
    for name, study in studies.items():
        found, fit = by_method(study)
        counts = {"irw": "refuses"} | {method: f"{discovered(values).sum():,}" for method, values in found.items()}
        print_row(name, fit.n_sv, *(counts.get(method, "") for method in METHODS), fit.params["n_batches"] or "")


def print_permuted(seeds: range) -> None:
    studies, pooled = at_hand(REAL), []
    print_header("Labels permuted: runs with a discovery / p < 0.05", "study", *METHODS, "runs with batches")
    for name, study in studies.items():
        pooled.append(scored((permuted(study, seed) for seed in seeds), null_rates))
        print_means(name, pooled[-1])
    print_means("pooled", pd.concat(pooled))


def print_confounded(seeds: range) -> None:
    print_header("Confounded batches: false discovery proportion / power", "batch", *METHODS, "runs with batches")
    for name, (make, levels) in CONFOUNDED.items():
        for level in levels:
            try:
                print_means(f"{name}, {level}", scored((make(level, seed) for seed in seeds), errors_and_power))
            except ImportError as error:
                print_row(name, f"skipped: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["real", "permuted", "confounded"], help="or other")
    parser.add_argument("--seeds", type=int, default=20, help="five times as many for the permuted labels")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    first = arguments.first_seed
    warnings.simplefilter("ignore", ob.OmicsbridgeWarning)
    printers = {
        "real": lambda: print_real_contrasts(REAL),
        "other": lambda: print_real_contrasts(OTHER_REAL),
        "permuted": lambda: print_permuted(range(first, first + 5 * arguments.seeds)),
        "confounded": lambda: print_confounded(range(first, first + arguments.seeds)),
    }
    for table in arguments.tables:
        printers[table]()


if __name__ == "__main__":
    main()
