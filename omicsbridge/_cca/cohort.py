"""The samples that a method is given, and how each view is standardised."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._linalg.decompose import reciprocal
from .._linalg.scan import Scan, scan
from .._linalg.slabs import sum_slabs
from .._linalg.types import Array
from .._linalg.view import View

EXPLAINED_AWAY = 1e-11  # a feature with less than this share of its variance left counts as constant


@dataclass
class Cohort:
    """Views with their rows aligned, before any centring."""

    names: list[str]
    views: list[View]
    covariates: Array  # samples x covariates; it may have no column
    scale: list[bool]
    ids: Array  # each sample's place in the order by which folds are dealt
    gaps: Literal["filled", "pairwise", "kept"] = "filled"
    known_scans: list[Scan] | None = None
    units: Array | None = None  # a code that related samples share: cells of one donor, or copies of one sample

    @property
    def n(self) -> int:
        return len(self.ids)

    @property
    def n_free(self) -> int:
        """The sample size once covariates have taken their degrees of freedom."""
        return self.n - self.covariates.shape[1]

    @property
    def unit_codes(self) -> Array:
        """From 0, with each sample a unit of its own where none are related."""
        return np.unique(self.ids if self.units is None else self.units, return_inverse=True)[1]

    @property
    def widths(self) -> list[int]:
        return [view.shape[1] for view in self.views]

    @property
    def scans(self) -> list[Scan]:
        if self.known_scans is None:
            self.known_scans = [scan(self.observed(view)) for view in self.views]
        return self.known_scans

    @property
    def n_varying(self) -> list[int]:
        return [int(found.varies.sum()) for found in self.scans]

    def observed(self, view: View) -> View:
        """The view as its statistics should see it."""
        return view if self.gaps == "filled" else replace(view, fill=None)

    def take(self, rows: Array) -> Cohort:
        views = [view.along(0, rows) for view in self.views]
        units = None if self.units is None else self.units[rows]
        return replace(
            self, views=views, covariates=self.covariates[rows], ids=self.ids[rows], known_scans=None, units=units
        )


@dataclass
class Adjustment:
    """What a view's training samples teach about centring, covariates and scale."""

    center: Array
    slopes: Array  # covariates x features
    sd: Array  # after covariates; zero for a constant feature
    gain: Array

    @classmethod
    def learnt(cls, center: Array, slopes: Array, variance: Array, varies: Array, scale: bool) -> Adjustment:
        sd = np.sqrt(np.where(varies, variance, 0.0))
        return cls(center, slopes, sd, reciprocal(sd) if scale else varies.astype(float))

    @property
    def scaled_sd(self) -> Array:
        return self.sd * self.gain

    def apply_to_new(self, view: View, covariates: Array) -> View:
        return self.apply(view.filled(self.center, covariates, self.slopes), covariates)

    def apply(self, view: View, covariates: Array) -> View:
        if not len(self.slopes):
            return replace(view, center=self.center, gain=self.gain)
        return replace(view, center=self.center, basis=covariates, slopes=self.slopes, gain=self.gain)


def adjustment_from_rows(cohort: Cohort, index: int) -> Adjustment:
    view, found, covariates = cohort.views[index], cohort.scans[index], cohort.covariates
    center, slopes, left = found.mean, np.zeros((0, view.shape[1])), found.sum_squares
    if covariates.shape[1] and cohort.gaps != "filled":
        center, slopes, left = regress_observed(view, covariates, found)
    elif covariates.shape[1]:
        mean = covariates.mean(axis=0)
        centred = covariates - mean
        products = replace(view, center=found.mean).tdot(centred).T
        slopes = np.linalg.pinv(centred.T @ centred, rcond=1e-10, hermitian=True) @ products
        center, left = center - mean @ slopes, left - np.einsum("cp,cp->p", slopes, products)
    varies = found.varies & (left > EXPLAINED_AWAY * found.sum_squares)
    return Adjustment.learnt(center, slopes, left / np.maximum(found.count - 1, 1), varies, cohort.scale[index])


def regress_observed(view: View, covariates: Array, found: Scan) -> tuple[Array, Array, Array]:
    """Regress each feature on the covariates over its own observed samples."""
    lead = np.column_stack([np.ones(len(covariates)), covariates])
    size = lead.shape[1]

    def on_slab(slab: View, rows: Array) -> Array:
        sums = np.zeros((slab.shape[1], size * size + size))
        for part, tile in slab.tiles(0, least=64):
            values, z = tile.dense(), rows[part]
            sums[:, size:] += ~np.isnan(values).T @ (z[:, :, None] * z[:, None, :]).reshape(len(z), -1)
            sums[:, :size] += np.nan_to_num(values).T @ z
        return sums

    sums = sum_slabs(on_slab, [replace(view, fill=None, center=found.mean)], 0, lead)
    inverse = np.linalg.pinv(sums[:, size:].reshape(-1, size, size), rcond=1e-10, hermitian=True)
    fitted = np.einsum("pab,pb->ap", inverse, sums[:, :size])
    return found.mean + fitted[0], fitted[1:], found.sum_squares - np.einsum("ap,pa->p", fitted, sums[:, :size])
