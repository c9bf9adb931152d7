"""How far to shrink each view's covariance S, to (1 - t) S + t I, when the user leaves it to us."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from omicsbridge._cca.data.training import TrainingSet, is_cheaper_as_rows
from omicsbridge._linalg.by_column import Factor
from omicsbridge._linalg.decompose import without
from omicsbridge._linalg.leading import orthonormalised
from omicsbridge._linalg.scan import fourth_moments
from omicsbridge._linalg.types import Array
from omicsbridge._types import AutoFraction

SAMPLES_PER_FEATURE = 10  # from here up, "auto" is classical CCA
_LEAST_INTENSITY = 1e-4  # above zero, so that a wide view's shrunk covariance can be inverted
_UNCORRELATED = 1e-12  # of the diagonal's sum of squares: off-diagonal entries with less than this are rounding
_PROBES = 32  # random vectors that find the leading directions, and as many again that measure the rest


def resolve_shrinkage(settings: Sequence[AutoFraction], training: TrainingSet) -> tuple[float, ...]:
    """Each view's t: the number that was given, or one for "auto"."""
    plentiful = training.aligned.n >= SAMPLES_PER_FEATURE * sum(training.covariances.n_varying)
    shrinkage = []
    for index, setting in enumerate(settings):
        if setting != "auto":
            shrinkage.append(setting)
        elif plentiful:
            shrinkage.append(0.0)
        else:
            shrinkage.append(analytic_intensity(training, index))
    return tuple(shrinkage)


def analytic_intensity(training: TrainingSet, index: int) -> float:
    """One view's t, from the intensity of Schäfer and Strimmer (2005).

    That is `sum of Var(s_ab) / sum of s_ab^2` over the off-diagonal entries of S. With k running over the samples,
    Var(s_ab) = n / (n - 1)^3 * (sum of x_ka^2 x_kb^2 - (n - 1)^2 / n * s_ab^2).
    """
    n = training.aligned.n
    variances = training.covariances.sd[index] ** 2
    if np.count_nonzero(variances) < 2:
        return 0.0

    row_squares, fourth_powers = fourth_moments(training.matrices[index])
    squared_products = row_squares @ row_squares - fourth_powers  # the sum of x_ka^2 x_kb^2 over k and a != b
    diagonal_squares = variances @ variances
    off_diagonal_squares = _off_diagonal_squares(training, index)
    noise = n / (n - 1) ** 3 * (squared_products - (n - 1) ** 2 / n * off_diagonal_squares)
    if off_diagonal_squares > _UNCORRELATED * diagonal_squares:
        intensity = float(np.clip(noise / off_diagonal_squares, _LEAST_INTENSITY, 1))
    else:
        intensity = 1.0

    # Unscaled data shrink towards a typical variance v, so that their scale does not matter. Weighting v by variance
    # keeps a crowd of barely expressed features from setting it. With the intensity a, the t returned makes
    # (1 - t) S + t I a multiple of (1 - a) S + a v I.
    ridge = intensity * diagonal_squares / variances.sum()
    return float(ridge / (ridge + (1 - intensity)))


def _off_diagonal_squares(training: TrainingSet, index: int) -> float:
    covariances = training.covariances
    variances = covariances.sd[index] ** 2
    # Tall views that stay rows get the answer that a dense copy of them would.
    if not covariances.is_small(index) and not is_cheaper_as_rows(training.aligned):
        return _probed_off_diagonal_squares(covariances.factors_by_column[index], variances)
    all_squares = np.square(covariances.short_gram(index)).sum()
    return float(all_squares - variances @ variances)


def _probed_off_diagonal_squares(factor: Factor, variances: Array) -> float:
    """trace(A^2), for an A = S - diag(S) that is too large to form (Hutch++: Meyer et al. 2021).

    A's leading directions are taken exactly. Outside them, |Az|^2 for random signs z has the rest as its mean.
    """

    def off_diagonal(vectors: Array) -> Array:
        return factor.tdot(factor.dot(vectors)) - variances[:, None] * vectors

    signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(2, len(variances), _PROBES))
    leading = orthonormalised(off_diagonal(off_diagonal(signs[0])))
    probes = without(leading, signs[1])
    exact = np.square(off_diagonal(leading)).sum()
    estimated = np.square(off_diagonal(probes)).sum() / _PROBES
    return float(exact + estimated)
