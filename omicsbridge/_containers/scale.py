"""Tell counts from logs, and new samples on one scale from a fit on another, by their values alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._linalg.scan import Scan, first_outside, has_whole_totals
from .._linalg.types import Array
from .._linalg.view import View
from .._messages import warn

ScaleCheck: TypeAlias = bool | Literal["warn"]

_LARGEST_LOG = 32.0  # the base-2 logarithm of four billion
_LEAST_DISPERSION = 0.5  # variance over mean: Poisson counts have 1, and real ones more
_LEAST_TOP_VARIANCE = 2.0  # genotypes and indicators are whole numbers too, but stay below this
_WIDE_RANGE = 4.0  # abundances span orders of magnitude, where rounded or rescaled logs do not
_OTHER_MAGNITUDE = 8.0  # no tissue or batch moves most features this far


class WrongScaleError(ValueError):
    """Counts where logs are expected, or the reverse."""


@dataclass
class Profile:
    """What a matrix's features look like."""

    mean: Array
    variance: Array
    whole: bool

    @classmethod
    def of(cls, found: Scan) -> Profile:
        return cls(found.mean, found.sum_squares / np.maximum(found.count - 1, 1), found.has_whole_totals)

    @classmethod
    def of_moments(cls, mean: Array, variance: Array, n: int) -> Profile:
        return cls(mean, variance, has_whole_totals(mean, n))

    @property
    def magnitude(self) -> Array:
        return np.sqrt(self.mean**2 + self.variance)

    def select(self, features: Array) -> Profile:
        return Profile(self.mean[features], self.variance[features], self.whole)

    def suits_counts(self) -> bool:
        seen = self.mean > 0
        if not seen.any() or self.mean.min() < 0:
            return False
        mean = self.mean[seen]
        variance = self.variance[seen] if self.variance.any() else mean  # a lone sample shows no spread
        low, high, top = np.quantile(mean, [0.25, 0.95, 0.99], method="lower")
        wide, large = high > _WIDE_RANGE * low, top > _LARGEST_LOG
        if not ((wide or large) if self.whole else (wide and large)):
            return False
        dispersed = np.median(variance / mean) >= _LEAST_DISPERSION
        return bool(dispersed and np.quantile(variance, 0.99) > _LEAST_TOP_VARIANCE)


def are_counts(view: View, profile: Profile) -> bool:
    """Whole or fractional, such as a quantifier's estimates or TPM."""
    return profile.suits_counts() and first_outside(view, low=0) is None


def are_logs(view: View, profile: Profile) -> bool:
    return not profile.whole and first_outside(view, high=_LARGEST_LOG) is None


def expect_logs(view: View, found: Scan, check: ScaleCheck, remedy: str = "Use `svaseq`") -> None:
    if check and are_counts(view, Profile.of(found)):
        _object("These values look like counts, and this analysis is for logs.", remedy, check)


def expect_counts(view: View, found: Scan, check: ScaleCheck) -> None:
    if check and are_logs(view, Profile.of(found)):
        _object(
            f"These values look logged already: they are fractions, all below {_LARGEST_LOG:.0f}.", "Use `sva`", check
        )


def expect_fitted_scale(fitted: Profile, title: str, view: View, found: Scan) -> None:
    if difference := scale_difference(fitted, view, Profile.of(found), found.count > 0):
        _object(f"The new values of {title} {difference}.", "Transform them as the fitted ones were", True)


def expect_fitted_counts(fitted: Profile, title: str, view: View, found: Scan) -> None:
    """Counts may come at any depth, so only their kind is compared."""
    could_be_logs = not fitted.whole and fitted.mean.max() < _LARGEST_LOG
    if not could_be_logs and are_logs(view, Profile.of(found)):
        _object(f"The fit was made on counts, and the new values of {title} look logged already.", "Pass counts", True)


def scale_difference(fitted: Profile, view: View, new: Profile, observed: Array) -> str | None:
    """How other samples of the same features show that they are on another scale, if they do."""
    compared = observed & (fitted.variance > 0)
    ratios = new.magnitude[compared] / fitted.magnitude[compared]
    if len(ratios) and np.quantile(ratios, 0.75, method="lower") > _OTHER_MAGNITUDE:
        return "are far larger than the fitted ones, as counts are beside logs"
    # Only a feature that lies well away from zero can show that values are too small.
    ratios = ratios[(fitted.mean**2 > fitted.variance)[compared] & (ratios > 0)]
    if len(ratios) > 2 and np.quantile(ratios, 0.75) < 1 / _OTHER_MAGNITUDE:
        return "are far smaller than the fitted ones, as logs are beside counts"
    if new.whole and not fitted.whole and not fitted.suits_counts() and are_counts(view, new):
        return "look like counts, and the fitted ones do not"
    return None


def _object(finding: str, remedy: str, check: ScaleCheck) -> None:
    if check == "warn":
        warn(finding)
        return
    raise WrongScaleError(f"{finding} {remedy}. To take them as they are, set `check_scale` to False.")
