"""Plots of surrogate variable analysis."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import get, tl
from .._containers.design import Design
from .._containers.storage import stored_keys
from .._results.stored import rebuild, sva_result
from .._results.sva import NumSVResult, SVAResult
from ..tl._arguments import documented
from ._drawing import BLUE, GREY, ORANGE, axes, heatmap


@documented
def num_sv(data: Any, key: str | None = None, *, n: int | None = None, color: Any = BLUE, ax: Any = None) -> Any:
    """The residual's spectrum against that of permuted features. Filled points are the components kept.

    Parameters
    ----------
    data, key
        A `NumSVResult`, an `SVAResult` whose count was estimated, or an AnnData that stores either.
    n
        How many components to show. By default, those kept and ten more.
    {{plot_style}}

    Examples
    --------
    >>> ax = ob.pl.num_sv(ob.tl.num_sv(ob.datasets.simulate_batches(), "~ group"))
    """
    found = data
    if not isinstance(data, NumSVResult | SVAResult):
        found = rebuild(data, key, None if key else "num_sv" if stored_keys(data, "num_sv") else "sva")
    count = found if isinstance(found, NumSVResult) else getattr(found, "count", None)
    if count is None:
        raise ValueError("This result has no count of its own. Run ob.tl.num_sv.")
    observed, ax = count.observed[: n or count.n_sv + 10], axes(ax)
    at = np.arange(1, len(observed) + 1)
    if len(count.null):
        low, middle, high = np.quantile(count.null[:, : len(at)], [0.025, 0.5, 0.975], axis=0)
        ax.fill_between(at, low, high, color=ORANGE, alpha=0.25, linewidth=0)
        ax.plot(at, middle, color=ORANGE, label="permuted, with 95% range")
    ax.plot(at, observed, "o-", color=color, markerfacecolor="white", label="observed")
    ax.plot(at[: count.n_sv], observed[: count.n_sv], "o", color=color, label=f"{count.n_sv} kept")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="Component", ylabel="Share of residual variance", ylim=(0, None))
    ax.legend(frameon=False)
    return ax


@documented
def sv_associations(
    data: Any, sv: SVAResult | str | None = None, *, n: int = 20, color: Any = "Blues", ax: Any = None
) -> Any:
    """How much of each surrogate variable each `obs` column explains. A dot marks a Bonferroni-corrected p below 0.05.

    Parameters
    ----------
    data, sv
        As for `get.sv_associations`.
    n
        How many columns to show, the most strongly associated first.
    color
        A colour map.
    ax
        The axes to draw on. By default, new ones.

    Examples
    --------
    >>> adata = ob.datasets.bladder()
    >>> ax = ob.pl.sv_associations(adata, ob.tl.sva(adata, "~ cancer", method="irw"))
    """
    table = get.sv_associations(data, sv)
    if table.empty:
        raise ValueError("There is nothing to draw: no surrogate variable, or no `obs` column that varies.")
    order = table["column"].unique()[:n], sva_result(data, sv).sv.columns
    shares, pvalues = (
        table.pivot(index="column", columns="sv", values=name).loc[order] for name in ("r_squared", "pvalue")
    )
    ax = heatmap(ax, shares, "R²", cmap=color, vmin=0, vmax=1)
    ax.scatter(*np.nonzero(pvalues.to_numpy() < 0.05 / len(table))[::-1], s=12, color=ORANGE)
    return ax


@documented
def sv_pvalues(data: Any, sv: SVAResult | str | None = None, *, color: Any = BLUE, ax: Any = None) -> Any:
    """The design's p-values without and with the surrogate variables. Null features should lie flat.

    Parameters
    ----------
    data, sv
        The data, and an `SVAResult` or the key of a stored one. By default, the only stored one.
    {{plot_style}}

    Examples
    --------
    >>> adata = ob.datasets.simulate_batches()
    >>> ax = ob.pl.sv_pvalues(adata, ob.tl.sva(adata, "~ group"))
    """
    result, ax = sva_result(data, sv), axes(ax)
    design, null = result._design, result._design.select(result._in_null)
    null = null if null.matrix.shape[1] else Design.intercept(len(design.matrix))
    for label, shown, style in (
        ("without SVs", result._without_surrogates(), {"color": GREY}),
        ("with SVs", result, {"color": color, "histtype": "step", "linewidth": 1.8}),
    ):
        table = tl.f_test(data, design, null, sv=shown, inplace=False).dropna()
        found = f"{label}: {(table['qvalue'] <= 0.05).sum():,} at FDR 5%"
        ax.hist(table["pvalue"], bins=np.linspace(0, 1, 41), label=found, **style)
    ax.set(xlabel="p-value", ylabel="Features", xlim=(0, 1))
    ax.legend(frameon=False)
    return ax
