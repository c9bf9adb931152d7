"""Classical, shrunk and multi-view CCA.

Each view's weights w meet `w' ((1 - t) S + t I) w = 1`, for its covariance S and shrinkage t: t = 0 is classical CCA
(Hotelling 1936), and t = 1 is partial least squares.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, Self

import numpy as np

from omicsbridge._arguments import (
    check_choice,
    check_count,
    check_fraction,
    check_positive,
    choices_of,
    fractions_per_view,
)
from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.covariances import DIRECT_LIMIT
from omicsbridge._cca.data.links import all_linked, read_links
from omicsbridge._cca.data.tall import is_tall
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._cca.encoders import LinearEncoder
from omicsbridge._cca.grid import Axis, Tunable
from omicsbridge._cca.penalties.shrinkage import resolve_shrinkage
from omicsbridge._cca.penalties.spreads import objective_gain, variate_gains
from omicsbridge._cca.solvers.cholesky import is_lopsided
from omicsbridge._cca.solvers.closed_form import Directions, Objective, pairs_by_cholesky
from omicsbridge._cca.solvers.linear import solve_ridge
from omicsbridge._linalg.decompose import top_singular_of_each
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError, some
from omicsbridge._types import AutoFraction, Connections, PerView

from .base import Context, Method, Solution, views_at_auto, without_auto

type ObjectiveName = Literal["sumcor", "maxvar"]

SHRINKAGE = Tunable("shrinkage", check_fraction)
_SHRINKAGE_GRID = (0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 0.99)
# Squared, as in a Gram matrix, this ratio of spreads leaves the typical feature four of float64's sixteen digits.
_WIDEST_RATIO_OF_SPREADS = 1e6


def fits_anything(shrinkage: Sequence[AutoFraction], n_free: int, widths: Sequence[int]) -> bool:
    """Whether the unshrunk views have so many features that their variates can be made equal in any data."""
    unshrunk = [width for width, level in zip(widths, shrinkage, strict=True) if level == 0]
    one_spans_all = any(width >= n_free - 1 for width in unshrunk)
    two_must_meet = any(first + second >= n_free for first, second in combinations(unshrunk, 2))
    return one_spans_all or two_must_meet


def require_enough_samples(shrinkage: Sequence[AutoFraction], aligned: AlignedViews) -> None:
    if not fits_anything(shrinkage, aligned.n_free, aligned.n_varying):
        return
    after_covariates = f" ({aligned.n_free} after covariates)" if aligned.n_free < aligned.n else ""
    raise InputError(
        "perfect_correlation",
        "With no shrinkage, {n_features} features and {n} samples{after_covariates}, the correlations would be 1 "
        "whatever the data.",
        'set `shrinkage` to "auto" or above 0',
        "use fewer features",
        n_features=" + ".join(map(str, aligned.n_varying)),
        n=aligned.n,
        after_covariates=after_covariates,
    )


def solver_details(found: Directions) -> dict[str, object]:
    return {} if found.n_iter is None else {"n_iter": found.n_iter}


@dataclass(frozen=True)
class Ridge(Method):
    """What `PairCCA` and `GroupCCA` share."""

    tunables = (SHRINKAGE,)

    shrinkage: tuple[AutoFraction, ...]

    @property
    @abstractmethod
    def goal(self) -> Objective: ...

    def reported_scales(self) -> list[float]:
        """What each view's variates are multiplied by in the result."""
        return variate_gains(without_auto(self.shrinkage), self.spreads_of(len(self.shrinkage)))

    def relative_views(self, n_views: int) -> list[int]:
        return views_at_auto(self.shrinkage)

    def check(self, aligned: AlignedViews) -> None:
        require_enough_samples(self.shrinkage, aligned)

    def is_degenerate(self, n_free: int, widths: Sequence[int]) -> bool:
        return fits_anything(self.shrinkage, n_free, widths)

    def resolved(self, training: TrainingSet) -> Self:
        return replace(self, shrinkage=resolve_shrinkage(self.shrinkage, training.divided_by(self.spreads)))

    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        shrinkage = without_auto(self.shrinkage)
        training = training.divided_by(self.spreads)
        _require_comparable_spreads(training, shrinkage)
        found = solve_ridge(training.covariances, shrinkage, k, self.goal, rough=rough)

        scales = self.reported_scales()
        gains = np.divide(scales, self.spreads_of(len(scales)))
        encoders = [LinearEncoder(weights * gain) for weights, gain in zip(found.weights, gains, strict=True)]
        products = None
        if found.factor_products is not None:
            products = [part * scale for part, scale in zip(found.factor_products, scales, strict=True)]
        values = found.values * objective_gain(scales) if self.goal.is_pair else found.values
        return Solution(
            self, encoders, values, found.converged, factor_products=products, details=solver_details(found)
        )

    def default_grid(self, aligned: AlignedViews) -> tuple[Axis, ...]:
        return tuple(SHRINKAGE.axis([view], _SHRINKAGE_GRID) for view in views_at_auto(self.shrinkage))

    def fits_each_setting_anew(self, aligned: AlignedViews) -> bool:
        """Views that are too large to decompose share no work between shrinkages."""
        return not is_tall(aligned) and min(aligned.n, max(aligned.widths)) > DIRECT_LIMIT

    @classmethod
    def path(cls, candidates: Sequence[Self], training: TrainingSet, k: int) -> list[Solution]:
        """One decomposition of each view serves every shrinkage, and the small SVDs are solved as one batch."""
        covariances = training.divided_by(candidates[0].spreads).covariances
        levels = np.array([candidate.shrinkage for candidate in candidates])  # candidates x views
        if not (candidates[0].goal.is_pair and covariances.is_direct and levels.all()):
            return super().path(candidates, training, k)
        if is_lopsided(covariances):
            found = pairs_by_cholesky(covariances, levels.tolist(), k, candidates[0].goal)
            if all(found):
                pairs = zip(candidates, filter(None, found), strict=True)
                return [Solution(one, list(map(LinearEncoder, pair.weights)), pair.values) for one, pair in pairs]
        spectra = covariances.spectra(levels[0])
        k = min(k, *(len(spectrum.variances) for spectrum in spectra))
        if k == 0:
            return super().path(candidates, training, 1)

        # Shrinkage t whitens a principal component of variance v by 1 / sqrt((1 - t) v + t).
        gains = []
        for spectrum, t in zip(spectra, levels.T, strict=True):
            gains.append(1 / np.sqrt((1 - t[:, None]) * spectrum.variances + t[:, None]))
        cross = spectra[0].scores.T @ spectra[1].scores
        left, values, right = top_singular_of_each(cross, gains[0], gains[1], k)

        # Each view's weights for all candidates, side by side, come from one product.
        weights = []
        for spectrum, vectors, gain in zip(spectra, (left, right), gains, strict=True):
            on_components = np.hstack(list(vectors * gain[:, :, None]))
            weights.append(spectrum.coefficients(on_components))
        solutions = []
        for number, candidate in enumerate(candidates):
            own = slice(number * k, (number + 1) * k)
            solutions.append(Solution(candidate, [LinearEncoder(part[:, own]) for part in weights], values[number]))
        return solutions

    def degrees_of_freedom(self, training: TrainingSet, solution: Solution) -> float:
        """For each view, the trace of ridge regression's hat matrix: the sum of (1 - t) v / ((1 - t) v + t)."""
        if not training.covariances.is_direct:
            raise InputError(
                "no_information_criterion",
                "Views this large have no information criterion.",
                'set `criterion` to "cv"',
            )
        total = 0.0
        for view, t in enumerate(without_auto(self.shrinkage)):
            spectrum = training.divided_by(self.spreads).covariances.spectrum(view, t)
            trace = (1 - t) * spectrum.variances @ spectrum.gains(t) ** 2
            total += max(1.0, float(trace))  # even PLS spends one parameter
        return total

    @property
    def is_classical(self) -> bool:
        return len(self.shrinkage) == 2 and not any(self.shrinkage)

    @property
    def shrinkage_for_prediction(self) -> Sequence[float]:
        return without_auto(self.shrinkage)


@dataclass(frozen=True)
class PairCCA(Ridge):
    name = "cca"

    @classmethod
    def from_arguments(cls, context: Context, /, *, shrinkage: PerView[AutoFraction]) -> Self:
        names = context.view_names
        if len(names) != 2:
            raise InputError(
                "not_two_views",
                "`cca` takes two views, and there are {views}.",
                "name two",
                "use `group_cca`",
                views=some(names, 8),
            )
        return cls(fractions_per_view("shrinkage", shrinkage, names))

    @property
    def goal(self) -> Objective:
        return Objective(all_linked(2))

    def reported_scales(self) -> list[float]:
        """To the constraint `w' (S + lambda I) w = 1` of R's `rcc`, where lambda = t / (1 - t) is finite."""
        pairs = zip(without_auto(self.shrinkage), self.spreads_of(2), strict=True)
        return [np.sqrt(1 - t) if t < 1 else spread for t, spread in pairs]


@dataclass(frozen=True)
class GroupCCA(Ridge):
    name = "group_cca"

    objective: ObjectiveName
    connections: Array
    max_iter: int
    tol: float

    @classmethod
    def from_arguments(
        cls,
        context: Context,
        /,
        *,
        shrinkage: PerView[AutoFraction],
        objective: ObjectiveName,
        connections: Connections | None,
        max_iter: int,
        tol: float,
    ) -> Self:
        names = context.view_names
        check_choice("objective", objective, choices_of(ObjectiveName))
        links = read_links(connections, names)
        if objective == "maxvar" and not np.array_equal(links, all_linked(len(names))):
            raise InputError(
                "maxvar_with_connections",
                '`objective` "maxvar" links every view to one shared subspace, so it takes no `connections`.',
            )
        return cls(
            shrinkage=fractions_per_view("shrinkage", shrinkage, names),
            objective=objective,
            connections=links,
            max_iter=check_count("max_iter", max_iter),
            tol=check_positive("tol", tol, or_zero=True),
        )

    @property
    def goal(self) -> Objective:
        return Objective(self.connections, self.objective == "maxvar", self.max_iter, self.tol)


def _require_comparable_spreads(training: TrainingSet, shrinkage: Sequence[float]) -> None:
    covariances = training.covariances
    if covariances.joint is not None:  # there each feature keeps its own precision
        return
    for name, sd, t in zip(training.aligned.names, covariances.sd, shrinkage, strict=True):
        if t > 0 and sd.any() and sd.max() > _WIDEST_RATIO_OF_SPREADS * np.median(sd[sd > 0]):
            raise InputError(
                "feature_in_other_units",
                "In view {view!r} one feature's spread is over a million times the typical one's, so shrinkage on "
                "unscaled data would lose the others to rounding.",
                "rescale that feature",
                "turn `scale` on",
                view=name,
            )
