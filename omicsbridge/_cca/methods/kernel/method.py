"""Kernel CCA (Hardoon et al. 2004): the linear solver, on features whose products are the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy import linalg

from omicsbridge._arguments import check_choice, check_count, check_positive, fractions_per_view, is_auto, per_view
from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.links import all_linked
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._cca.encoders import Encoder, LinearEncoder
from omicsbridge._cca.grid import Axis, Search, Tunable
from omicsbridge._cca.methods.base import Context, Method, Solution, views_at_auto, without_auto
from omicsbridge._cca.methods.ridge import SHRINKAGE, require_enough_samples, solver_details
from omicsbridge._cca.penalties.shrinkage import resolve_shrinkage
from omicsbridge._cca.penalties.spreads import objective_gain, variate_gains
from omicsbridge._cca.solvers.closed_form import Objective
from omicsbridge._cca.solvers.linear import solve_ridge
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.memory import require_memory
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError
from omicsbridge._types import Auto, AutoFraction, PerView

from .encoder import KERNELS, KernelEncoder, products_with, squared_distances
from .features import FeatureSpace, feature_space

type KernelName = Literal["rbf", "polynomial", "poly", "linear", "precomputed"]

_GAMMA = Tunable("gamma", check_positive, stronger_when_smaller=True)  # a wider kernel is smoother
_SHRINKAGE_GRID = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_EXACT_UP_TO = 3000
_AUTO_LANDMARKS = 500
_WIDTH_SAMPLE = 500  # samples enough to tell a median distance
_RIDGE = 0.1  # times the kernel's total variance over the number of samples
_LEAST_VARIANCE = 1e-12  # of the kernel's mean diagonal; keeps the ridge positive for a constant kernel
_SAME_POINT = 1e-9  # of the largest squared distance: less is rounding error


@dataclass(frozen=True)
class Kernel(Method):
    name = "kernel_cca"
    needs_only_covariances = False
    fits_at_once = False
    tunables = (SHRINKAGE, _GAMMA)

    kernel: tuple[str, ...]
    gamma: tuple[float | Auto, ...]
    degree: tuple[int, ...]
    shrinkage: tuple[AutoFraction, ...]
    n_landmarks: int | Auto | None  # None for every sample
    rng: int

    @classmethod
    def from_arguments(
        cls,
        context: Context,
        /,
        *,
        kernel: PerView[KernelName],
        gamma: PerView[float | Auto | None],
        degree: PerView[int],
        shrinkage: PerView[AutoFraction],
        n_landmarks: int | Auto | None,
    ) -> Self:
        names = context.view_names
        if not (n_landmarks is None or is_auto(n_landmarks)):
            n_landmarks = check_count("n_landmarks", n_landmarks, least=2)
        return cls(
            kernel=tuple(map(_checked_kernel, per_view("kernel", kernel, names, default="rbf"))),
            gamma=tuple(map(_checked_gamma, per_view("gamma", gamma, names))),
            degree=tuple(check_count("degree", value) for value in per_view("degree", degree, names, default=3)),
            shrinkage=fractions_per_view("shrinkage", shrinkage, names),
            n_landmarks=n_landmarks,
            rng=context.seed,
        )

    def check(self, aligned: AlignedViews) -> None:
        for view, kernel in enumerate(self.kernel):
            if self.shrinkage[view] == 0 and kernel != "linear":
                raise InputError(
                    "perfect_correlation",
                    "With `shrinkage` 0 kernel CCA gives correlations of 1 whatever the data.",
                    "raise it",
                )
            if kernel == "precomputed":
                _require_whole_kernel(aligned, view)
        require_enough_samples(self.shrinkage, aligned)

        # The landmarks' values, and four matrices of landmarks x landmarks for each view, or for each pair of views.
        count = self._landmark_count(aligned.n)
        n_views = len(self.kernel)
        n_blocks = n_views if count == aligned.n else n_views**2
        require_memory(
            8.0 * count * (sum(aligned.widths) + 4 * count * n_blocks),
            "Kernel CCA with {count:,} landmarks",
            "lower `n_landmarks`",
            "reduce a view with `use_rep`",
            count=count,
        )

    def _landmark_count(self, n: int) -> int:
        if self.n_landmarks is None:
            return n
        if self.n_landmarks == "auto":
            return n if n <= _EXACT_UP_TO else _AUTO_LANDMARKS
        return min(n, self.n_landmarks)

    def most_components(self, aligned: AlignedViews) -> int:
        widths = [width for width, kernel in zip(aligned.n_varying, self.kernel, strict=True) if kernel == "linear"]
        return min(aligned.n_free - 1, self._landmark_count(aligned.n), *widths)

    def _random_rows(self, aligned: AlignedViews, count: int) -> Array:
        """Drawn by id, so that the order of the rows does not matter."""
        by_id = np.argsort(aligned.ids, kind="stable")
        drawn = np.random.default_rng(self.rng).permutation(aligned.n)[:count]
        return np.sort(by_id[drawn])

    def relative_views(self, n_views: int) -> list[int]:
        """The other kernels owe their scale to `gamma`, and not to the data."""
        return [view for view in views_at_auto(self.shrinkage) if self.kernel[view] in ("linear", "precomputed")]

    def spread_of(self, training: TrainingSet, view: int) -> float:
        if self.kernel[view] == "linear":
            return super().spread_of(training, view)
        sample = training.matrices[view].along(0, self._random_rows(training.aligned, _WIDTH_SAMPLE))
        unit_gamma = replace(self, gamma=(1.0,) * len(self.gamma))  # a precomputed kernel does not use it
        return float(np.sqrt(_total_variance(unit_gamma.encoder_on(view, sample).against_landmarks(sample))))

    def resolved(self, training: TrainingSet) -> Self:
        aligned = training.aligned
        rows = self._random_rows(aligned, _WIDTH_SAMPLE)
        samples = [matrix.along(0, rows) for matrix in training.matrices]

        gamma = list(self.gamma)
        for view in views_at_auto(gamma):
            gamma[view] = _typical_gamma(samples[view], self.kernel[view])
        with_gamma = replace(self, gamma=tuple(gamma))

        shrinkage = list(self.shrinkage)
        for view in views_at_auto(shrinkage):
            if self.kernel[view] != "linear":
                kernel = with_gamma.encoder_on(view, samples[view]).against_landmarks(samples[view])
                shrinkage[view] = _falling_shrinkage(kernel / self.spreads_of(len(gamma))[view] ** 2, aligned.n)
        # What is still "auto" has a linear kernel, and is settled as in linear CCA.
        levels = resolve_shrinkage(shrinkage, training.divided_by(self.spreads))
        return replace(with_gamma, shrinkage=levels, n_landmarks=self._landmark_count(aligned.n))

    def encoder_on(self, view: int, landmarks: LazyMatrix) -> KernelEncoder:
        """A view's kernel against these samples, with no weights yet."""
        kernel = self.kernel[view]
        return KernelEncoder(
            kernel=kernel,
            gamma=float(self.gamma[view]),
            degree=self.degree[view],
            landmarks=np.asarray(landmarks.rows) if kernel == "precomputed" else landmarks.dense(),
            dual=np.zeros((0, 0)),
            offset=np.zeros(0),
        )

    def space_of(self, training: TrainingSet) -> FeatureSpace:
        aligned = training.aligned
        rows = self._random_rows(aligned, self._landmark_count(aligned.n))
        space = feature_space(training, rows, self.encoder_on)
        if not self.spreads:
            return space
        return replace(space, covariances=space.covariances.divided_by(self.spreads))

    def solve_in(self, space: FeatureSpace, k: int, *, rough: bool) -> Solution:
        goal = Objective(all_linked(len(self.kernel)))
        found = solve_ridge(space.covariances, without_auto(self.shrinkage), k, goal, rough=rough)
        spreads = self.spreads_of(len(self.kernel))
        gains = variate_gains(without_auto(self.shrinkage), spreads)
        by_view = [part * (gain / spread) for part, gain, spread in zip(found.weights, gains, spreads, strict=True)]
        encoders: list[Encoder] = []
        for encoder, root, mean, weights in zip(space.encoders, space.roots, space.means, by_view, strict=True):
            dual = linalg.solve_triangular(root, weights, check_finite=False)  # weights on the landmarks
            if encoder.kernel == "linear" and encoder.own_values is None:
                encoders.append(LinearEncoder(encoder.landmarks.T @ dual))
            else:
                encoders.append(replace(encoder, dual=dual, offset=mean @ weights))
        values = found.values * objective_gain(gains)
        return Solution(self, encoders, values, found.converged, details=solver_details(found))

    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        return self.solve_in(self.space_of(training), k, rough=rough)

    def default_grid(self, aligned: AlignedViews) -> tuple[Axis, ...]:
        return tuple(SHRINKAGE.axis([view], _SHRINKAGE_GRID) for view in views_at_auto(self.shrinkage))

    def check_search(self, search: Search) -> None:
        if search.by_information:
            raise InputError(
                "no_information_criterion",
                "Kernel CCA has no information criterion.",
                'set `criterion` to "cv" or "permutation"',
            )

    @classmethod
    def path(cls, candidates: Sequence[Self], training: TrainingSet, k: int) -> list[Solution]:
        """Candidates that differ only in shrinkage share their kernels."""
        solutions = {}
        for gamma in dict.fromkeys(candidate.gamma for candidate in candidates):
            alike = [place for place, candidate in enumerate(candidates) if candidate.gamma == gamma]
            space = candidates[alike[0]].space_of(training)
            for place in alike:
                solutions[place] = candidates[place].solve_in(space, k, rough=True)
        return [solutions[place] for place in range(len(candidates))]


def _checked_kernel(value: object) -> str:
    if isinstance(value, str) and value == "poly":  # scikit-learn's name
        return "polynomial"
    return check_choice("kernel", value, KERNELS)


def _checked_gamma(value: object) -> float | Auto:
    if value is None or is_auto(value):
        return "auto"
    return check_positive("gamma", value)


def _require_whole_kernel(aligned: AlignedViews, view: int) -> None:
    matrix = aligned.matrices[view]
    n_rows, n_columns = matrix.source.shape
    if not n_rows == n_columns == matrix.shape[1]:
        raise InputError(
            "not_a_kernel",
            "A precomputed kernel must be square and unmasked, a whole matrix and not a part of one, and view {view!r} "
            "uses {n_used} columns of {shape}.",
            view=aligned.names[view],
            n_used=matrix.shape[1],
            shape=str((n_rows, n_columns)),
        )
    if aligned.covariates.shape[1]:
        raise InputError(
            "covariates_with_kernel",
            "`covariates` cannot be regressed out of a precomputed kernel.",
            "remove them before computing it",
        )


def _typical_gamma(sample: LazyMatrix, kernel: str) -> float:
    """One over the median squared distance, or for a polynomial over the mean squared length."""
    if kernel in ("linear", "precomputed"):
        return 1.0
    products, squares = products_with(sample, sample.dense())
    if kernel == "polynomial":
        return len(squares) / (float(squares.sum()) or 1.0)
    distances = squared_distances(products, squares, squares)[np.triu_indices(len(squares), 1)]
    apart = distances[distances > _SAME_POINT * distances.max()]
    return 1 / float(np.median(apart)) if len(apart) else 1.0


def _total_variance(kernel: Array) -> float:
    """In feature space: mean K(x, x) - mean K(x, y)."""
    diagonal = np.diag(kernel).mean()
    least = _LEAST_VARIANCE * (abs(diagonal) or 1.0)
    return float(max(diagonal - kernel.mean(), least))


def _falling_shrinkage(kernel: Array, n: int) -> float:
    """A ridge in proportion to the variance in feature space, over n."""
    ridge = _RIDGE * _total_variance(kernel) / n
    return float(ridge / (1 + ridge))
