"""CCA for nonlinear links, and for many missing values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from omicsbridge._cca.methods.deep.method import Deep
from omicsbridge._cca.methods.kernel.method import Kernel, KernelName
from omicsbridge._cca.methods.probabilistic.method import Probabilistic
from omicsbridge._docstrings import documented
from omicsbridge._results.cca.result import CCAResult
from omicsbridge._types import (
    Auto,
    AutoFraction,
    FeatureMask,
    Folds,
    MissingInCCA,
    NComps,
    PerView,
    SampleLabels,
    SampleTable,
    Seed,
    ViewNames,
    Views,
)
from omicsbridge._workflows.cca.fit import run_cca
from omicsbridge._workflows.cca.options import FitOptions, ReadOptions
from omicsbridge._workflows.cca.tools import tool_of
from omicsbridge._workflows.options import StoreOptions

if TYPE_CHECKING:
    from torch.nn import Module


@documented
@tool_of(Kernel)
def kernel_cca(
    data: Views,
    views: ViewNames | None = None,
    *,
    kernel: PerView[KernelName] = "rbf",
    gamma: PerView[float | Auto | None] = "auto",
    degree: PerView[int] = 3,
    shrinkage: PerView[AutoFraction] = "auto",
    n_landmarks: int | Auto | None = "auto",
    n_comps: NComps = None,
    layer: PerView[str | None] = None,
    use_rep: PerView[str | None] = None,
    split_by: str | None = None,
    mask_var: PerView[FeatureMask | None] = None,
    covariates: SampleTable | None = None,
    scale: PerView[bool] = True,
    missing: MissingInCCA = "auto",
    cv: Folds | None = 5,
    cv_groups: SampleLabels | None = None,
    rng: Seed = 0,
    key_added: str | None = None,
    inplace: bool = True,
) -> CCAResult:
    """Kernel CCA of two or more views. `loadings` says which features go with each component.

    Parameters
    ----------
    {{cca_data}}
    kernel
        `"rbf"`, `exp(-gamma |x - y|^2)`; `"polynomial"`, `(gamma x'y + 1)^degree`; `"linear"`; or `"precomputed"`,
        where the view is a samples x samples kernel and new samples are rows against the same columns.
    gamma, degree
        By default, `gamma` is one over the median squared distance, or for a polynomial the mean squared length.
    shrinkage
        As in `cca`, in the kernel's feature space; it must be above 0. `"auto"` is a ridge that falls with the number
        of samples.
    n_landmarks
        How many samples the kernel is approximated from (Nyström), with memory linear in the rest; `None` is exact.
        `"auto"` is exact up to 3,000 samples, and takes 500 beyond.
    {{cca_shared}}

    Returns
    -------
    {{cca_returns}} The stored result holds the landmark samples' standardised values.

    Examples
    --------
    >>> mdata = ob.datasets.simulate_nonlinear()
    >>> bool(ob.tl.kernel_cca(mdata, n_comps=1).heldout_correlations[0] > 0.85)
    True
    """
    return run_cca(
        data,
        partial(
            Kernel.from_arguments,
            kernel=kernel,
            gamma=gamma,
            degree=degree,
            shrinkage=shrinkage,
            n_landmarks=n_landmarks,
        ),
        ReadOptions(views, layer, use_rep, split_by, mask_var, covariates, scale, missing),
        FitOptions(n_comps, cv, cv_groups, rng),
        StoreOptions(key_added, inplace),
    )


@documented
@tool_of(Deep)
def deep_cca(
    data: Views,
    views: ViewNames | None = None,
    *,
    hidden: Sequence[int] = (128, 64),
    epochs: int = 500,
    batch_size: int = 256,
    learning_rate: float = 0.01,
    patience: int = 15,
    validation: float = 0.15,
    device: str = "cpu",
    encoders: PerView[Module | None] = None,
    n_comps: NComps = None,
    layer: PerView[str | None] = None,
    use_rep: PerView[str | None] = None,
    split_by: str | None = None,
    mask_var: PerView[FeatureMask | None] = None,
    covariates: SampleTable | None = None,
    scale: PerView[bool] = True,
    missing: MissingInCCA = "auto",
    cv: Folds | None = 5,
    cv_groups: SampleLabels | None = None,
    rng: Seed = 0,
    key_added: str | None = None,
    inplace: bool = True,
) -> CCAResult:
    """Deep CCA of two or more views. It needs PyTorch. `loadings` says which features go with each component.

    Each held-out fold trains its own networks, so `cv=None` is about five times quicker.

    Parameters
    ----------
    {{cca_data}}
    hidden
        The widths of the built-in networks' hidden layers.
    epochs, batch_size, learning_rate
        The most passes over the data, the samples in each step, and AdamW's rate. In a built-in network's first layer
        the rate falls in proportion to a view's features beyond 128.
    patience, validation
        Training stops after `patience` checks without a gain on this share of the samples, kept aside.
    device
        Where to train: `"cpu"` or `"cuda"`. Results always come back to the CPU.
    encoders
        Your own `torch.nn.Module` for any view, mapping its standardised features to `max(n_comps, 4)` outputs (or to
        any common number, if every view has one). They are copied, not changed.
    {{cca_shared}}

    Returns
    -------
    {{cca_returns}} The networks are stored as arrays, and the built-in ones score new samples without PyTorch.

    Examples
    --------
    >>> mdata = ob.datasets.simulate_nonlinear()
    >>> bool(ob.tl.deep_cca(mdata, n_comps=1, cv=None).correlations[0] > 0.85)
    True
    """
    return run_cca(
        data,
        partial(
            Deep.from_arguments,
            hidden=hidden,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            patience=patience,
            validation=validation,
            device=device,
            encoders=encoders,
        ),
        ReadOptions(views, layer, use_rep, split_by, mask_var, covariates, scale, missing),
        FitOptions(n_comps, cv, cv_groups, rng),
        StoreOptions(key_added, inplace),
    )


@documented
@tool_of(Probabilistic)
def probabilistic_cca(
    data: Views,
    views: ViewNames | None = None,
    *,
    noise_rank: PerView[int | Auto] = "auto",
    max_iter: int = 1000,
    tol: float = 1e-05,
    n_comps: NComps = None,
    layer: PerView[str | None] = None,
    use_rep: PerView[str | None] = None,
    split_by: str | None = None,
    mask_var: PerView[FeatureMask | None] = None,
    covariates: SampleTable | None = None,
    scale: PerView[bool] = True,
    missing: MissingInCCA = "auto",
    cv: Folds | None = 5,
    cv_groups: SampleLabels | None = None,
    rng: Seed = 0,
    key_added: str | None = None,
    inplace: bool = True,
) -> CCAResult:
    """Probabilistic CCA of two or more views, using every observed entry.

    Samples may lack any entries or whole views, and NaN is modelled, not filled. `embedding` has every sample, and
    `predict` imputes a view from all that was observed, its own entries included.

    Parameters
    ----------
    {{cca_data}}
    noise_rank
        How many private factors describe a view's own covariance. `"auto"` leaves it unconstrained for tall data
        without scattered gaps, and otherwise takes up to 10.
    max_iter, tol
        The most EM steps, and the gain in log-likelihood per observed entry at which to stop.
    {{cca_shared}}

    Returns
    -------
    {{cca_returns}} `tables["training"]` has the log-likelihood at each step, with the log-prior if the noise is
    constrained.

    Examples
    --------
    >>> mdata = ob.datasets.simulate_views()
    >>> mdata["x"].X[::2, :12] = float("nan")
    >>> fit = ob.tl.probabilistic_cca(mdata, n_comps=2)
    >>> bool(fit.predict(mdata, "x").notna().all(axis=None))
    True
    """
    return run_cca(
        data,
        partial(Probabilistic.from_arguments, noise_rank=noise_rank, max_iter=max_iter, tol=tol),
        ReadOptions(views, layer, use_rep, split_by, mask_var, covariates, scale, missing),
        FitOptions(n_comps, cv, cv_groups, rng),
        StoreOptions(key_added, inplace),
    )
