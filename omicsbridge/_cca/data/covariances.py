"""What a linear solver needs: the views' covariances, as a matrix or as factors of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from omicsbridge._linalg.by_column import DenseByColumn, Factor, by_column_if_small
from omicsbridge._linalg.decompose import column_norms, eigen, reciprocal, square_root
from omicsbridge._linalg.lazy_matrix import Dense, Operator
from omicsbridge._linalg.moments import column_gram
from omicsbridge._linalg.threads import thread_map
from omicsbridge._linalg.types import Array

DIRECT_LIMIT = 2500  # the largest side that is decomposed in full
EIGENVALUE_ROUNDING = 1e-13  # an eigenvalue below this share of the largest cannot be told from zero
RANK_TOLERANCE = 1e-10  # the same for a singular value of a factor, which has not been squared
_MOST_TALL_ENTRIES = 2**25  # 256 MB: a tall factor's principal components take as much memory as a dense copy
_WELL_CONDITIONED = 1e-6  # below this ratio of least to largest variance, squaring has cost the least too many digits
_MIDDLING_SIZES = range(101, 1000)  # LAPACK gains little from threads here, so the views go side by side


def spans(widths: Sequence[int], start: int = 0) -> list[slice]:
    """Consecutive slices of these widths."""
    edges = np.cumsum([start, *widths]).tolist()
    return [slice(first, stop) for first, stop in pairwise(edges)]


def split(factor: Array, parts: Sequence[slice]) -> list[Operator]:
    """Each view's columns of a factor of the joint covariance."""
    return [Dense(np.ascontiguousarray(factor[:, part])) for part in parts]


@dataclass
class Spectrum:
    """A view's principal components at its numerical rank. Every shrinkage is a rescaling of them.

    With the factor F = U D V', `scores` is UD, `variances` is D^2 and `axes` is V.
    """

    factor: Operator
    scores: Array
    variances: Array
    axes: Array | None  # features x components; not formed for a wide view
    rescaling: Array | None = None  # what each of the view's features was multiplied by, to give `factor`

    def gains(self, shrinkage: float) -> Array:
        """What whitens each component: (1 - t) S + t I has the eigenvalues (1 - t) D^2 + t."""
        return 1 / np.sqrt((1 - shrinkage) * self.variances + shrinkage)

    def coefficients(self, components: Array) -> Array:
        """The feature weights whose scores are `self.scores @ components`."""
        if self.axes is None:
            # V = F'(UD) D^-2
            weights = self.factor.tdot(self.scores @ (components / self.variances[:, None]))
        else:
            weights = self.axes @ components
        if self.rescaling is None:
            return weights
        return weights * self.rescaling[:, None]


class Covariances:
    """Factors F with `F[i].T @ F[j]` the covariance of views i and j.

    For wide data the factors are the standardised views. Tall data are replaced by a square root of their
    covariance, so that every solver is written once, against factors, and none depends on the number of samples.
    """

    def __init__(
        self,
        sd: Sequence[Array],
        make_factors: Callable[[], list[Operator]],
        joint: Array | None = None,
        *,
        ill_conditioned: bool = False,
        rank_tolerance: float = RANK_TOLERANCE,
        direct_limit: int = DIRECT_LIMIT,
    ) -> None:
        self.sd = list(sd)  # of each view's features; zero for a constant one
        self.joint = joint  # the covariance of all the views' features, where it has been formed
        self.spans = spans([len(part) for part in sd])  # each view's rows and columns in `joint`
        self.ill_conditioned = ill_conditioned  # `joint` has lost digits that the factors keep
        self.rank_tolerance = rank_tolerance
        self.direct_limit = direct_limit
        self._make_factors = make_factors  # called on first use, as some solvers need only `joint`
        self._spectra: dict[tuple[int, bool], Spectrum] = {}  # by view, and by whether it was standardised
        self._grams: dict[int, Array] = {}

    @classmethod
    def from_covariance(cls, covariance: Array, widths: Sequence[int]) -> Covariances:
        sd = np.sqrt(np.maximum(np.diag(covariance), 0))
        parts = spans(widths)

        def make_factors() -> list[Operator]:
            return split(square_root(covariance), parts)

        return cls([sd[part] for part in parts], make_factors, joint=covariance)

    @classmethod
    def from_rows(cls, centred: Sequence[Array]) -> Covariances:
        """Of a method's own features: for each view, samples x features with means of zero."""
        factors: list[Operator] = [Dense(rows / np.sqrt(len(rows) - 1)) for rows in centred]
        return cls([column_norms(factor.dense()) for factor in factors], lambda: factors)

    @property
    def factors_are_samples(self) -> bool:
        """Whether a factor has a row for each sample, and is not a square root of `joint`."""
        return self.joint is None

    def divided_by(self, spreads: Sequence[float]) -> Covariances:
        """Of the views, each divided by one number."""
        gains = [np.full(len(sd), 1 / spread) for sd, spread in zip(self.sd, spreads, strict=True)]
        joint = None
        if self.joint is not None:
            gain = np.concatenate(gains)
            joint = self.joint * gain
            joint *= gain[:, None]

        def make_factors() -> list[Operator]:
            return [factor.scaled(gain) for factor, gain in zip(self.factors, gains, strict=True)]

        divided = Covariances(
            sd=[sd * gain for sd, gain in zip(self.sd, gains, strict=True)],
            make_factors=make_factors,
            joint=joint,
            ill_conditioned=self.ill_conditioned,
            rank_tolerance=self.rank_tolerance,
            direct_limit=self.direct_limit,
        )
        for index, gram in self._grams.items():
            divided.know_gram(index, gram / spreads[index] ** 2)
        return divided

    def know_gram(self, index: int, gram: Array) -> None:
        """Save `short_gram` from reading the view."""
        self._grams[index] = gram

    @cached_property
    def factors(self) -> list[Operator]:
        return self._make_factors()

    @cached_property
    def factors_by_column(self) -> list[Factor]:
        """The factors in the form that is cheapest for a solver that multiplies by them many times."""
        return list(map(by_column_if_small, self.factors))

    @property
    def samples_by_column(self) -> list[Factor] | None:
        """`factors_by_column`, if a solver has made them and they have a row for each sample."""
        return vars(self).get("factors_by_column") if self.factors_are_samples else None

    @property
    def n_varying(self) -> list[int]:
        return [int(np.count_nonzero(sd)) for sd in self.sd]

    def is_small(self, index: int) -> bool:
        """Whether a view can be decomposed in full."""
        if self.joint is not None:
            return True
        n_rows, width = self.factors[index].shape
        if min(n_rows, width) > self.direct_limit:
            return False
        return n_rows <= width or n_rows * width <= _MOST_TALL_ENTRIES

    @property
    def is_direct(self) -> bool:
        """Whether the closed form can be used."""
        return all(self.is_small(index) for index in range(len(self.sd)))

    def short_gram(self, index: int) -> Array:
        """The view's covariance, or its samples' Gram matrix if that is smaller. They share their spectrum."""
        if self.joint is not None:
            part = self.spans[index]
            return self.joint[part, part]
        if index not in self._grams:
            self._grams[index] = self._make_short_gram(index)
        return self._grams[index]

    def _make_short_gram(self, index: int) -> Array:
        factor = self.factors[index]
        if not _is_wide(factor):
            return column_gram(factor)
        held = None if self.samples_by_column is None else self.samples_by_column[index]
        return held.gram_of_rows() if isinstance(held, DenseByColumn) else factor.gram(0)

    def spectra(self, shrinkage: Sequence[float]) -> list[Spectrum]:
        """Every view's `spectrum`."""

        def of_view(index: int) -> Spectrum:
            return self.spectrum(index, shrinkage[index])

        indices = range(len(shrinkage))
        largest = max(len(self.short_gram(index)) for index in range(len(self.sd)))
        if self._spectra or largest not in _MIDDLING_SIZES or not all(shrinkage):
            return [of_view(index) for index in indices]
        _ = self.factors  # made now, so that the threads do not each make them
        return list(thread_map(of_view, indices))

    def spectrum(self, index: int, shrinkage: float) -> Spectrum:
        sd = self.sd[index]
        # Without shrinkage the answer does not depend on the features' scales, so the best-conditioned ones are used.
        standardise = shrinkage == 0 and not np.allclose(sd[sd > 0], 1)
        if (index, standardise) not in self._spectra:
            self._spectra[index, standardise] = self._decompose(index, standardise)
        return self._spectra[index, standardise]

    def _decompose(self, index: int, standardise: bool) -> Spectrum:
        factor = self.factors[index]
        by_samples = self.joint is None and _is_wide(factor)
        if standardise:
            rescaling = reciprocal(self.sd[index])
            factor = factor.scaled(rescaling)
            gram = factor.gram(0 if by_samples else 1)
        else:
            rescaling = None
            gram = self.short_gram(index)

        if by_samples:
            axes = None
            variances, scores = _principal_scores(gram)
        else:
            variances, axes = self._principal_axes(factor, gram, live=self.sd[index] > 0)
            scores = factor.dot(axes)
        return Spectrum(factor=factor, scores=scores, variances=variances, axes=axes, rescaling=rescaling)

    def _principal_axes(self, factor: Operator, covariance: Array, live: Array) -> tuple[Array, Array]:
        """D^2 and V, from F'F = V D^2 V'. Only the `live` features have weight."""
        if not live.all():
            covariance = covariance[np.ix_(live, live)]
        variances, vectors = eigen(covariance)
        if len(variances) and variances[0] < variances[-1] * _WELL_CONDITIONED:
            _, values, right = np.linalg.svd(factor.dense()[:, live], full_matrices=False)
            kept = values > values[0] * self.rank_tolerance
            variances = values[kept] ** 2
            vectors = right[kept].T
        axes = np.zeros((len(live), len(variances)))
        axes[live] = vectors
        return variances, axes

    def score_variances(self, index: int, coefficients: Array) -> Array:
        """w'Sw for each column w of `coefficients`."""
        if self.joint is not None and not self.ill_conditioned:
            return np.einsum("pk,pk->k", coefficients, self.short_gram(index) @ coefficients)
        return np.square(self.factors[index].dot(coefficients)).sum(axis=0)


def _is_wide(factor: Operator) -> bool:
    n_rows, width = factor.shape
    return width > n_rows


def _principal_scores(gram: Array) -> tuple[Array, Array]:
    """D^2 and UD, from FF' = U D^2 U'."""
    variances, vectors = eigen(gram)
    kept = variances > variances[-1] * EIGENVALUE_ROUNDING
    return variances[kept], vectors[:, kept] * np.sqrt(variances[kept])
