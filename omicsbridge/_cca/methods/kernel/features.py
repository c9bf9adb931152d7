"""Features whose products are a kernel: a pivoted Cholesky factor of the kernel among landmark samples (Nyström).

With K = R'R among the landmarks, a sample's features are its kernel against them times the inverse of R. With every
sample as a landmark they are the columns of R, and the fit is exact.

Among many features, a sample is far more like itself than like any other. Each landmark would then have a feature of
its own in every view, and those would correlate perfectly. So its kernel with itself is replaced by what the other
landmarks predict for it, which makes it a sample like the rest.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from omicsbridge._cca.data.covariances import Covariances, spans
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._linalg.decompose import pivoted_cholesky
from omicsbridge._linalg.lazy_matrix import Dense, LazyMatrix, Operator
from omicsbridge._linalg.slabs import sum_slabs
from omicsbridge._linalg.threads import thread_map
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError

from .encoder import KernelEncoder, tile_rows

_DECOMPOSED_UP_TO = 700  # beyond this the iterative solver is quicker, as kernels' spectra fall fast
# Pivots below these shares of the largest are dropped. Nyström inverts R, so it needs the larger.
_EXACT_PIVOT = 1e-12
_NYSTROM_PIVOT = 1e-9
_LEAST_OWN_SHARE = 1e-3  # of a landmark's kernel with itself; if the others predict all but this, it is left as it is
_MISMATCH = 1e-4  # far more than rounding, even of a kernel that was computed in float32


@dataclass
class FeatureSpace:
    encoders: list[KernelEncoder]  # with their landmarks, and no weights yet
    roots: list[Array]  # each view's R
    means: list[Array]
    covariances: Covariances


@dataclass
class _Factorised:
    encoder: KernelEncoder  # with only the landmarks that became pivots
    upper: Array  # rank x landmarks, in the order of the pivots
    order: Array


def feature_space(
    training: TrainingSet, landmark_rows: Array, make_encoder: Callable[[int, LazyMatrix], KernelEncoder]
) -> FeatureSpace:
    """`make_encoder` takes a view's position and its landmark samples."""
    exact = len(landmark_rows) == training.aligned.n

    def factorise(view: int) -> _Factorised:
        landmarks = training.matrices[view].along(0, landmark_rows)
        least_pivot = _EXACT_PIVOT if exact else _NYSTROM_PIVOT
        return _factorised(make_encoder(view, landmarks), landmarks, least_pivot, training.aligned.names[view])

    # A wide view's products can use every thread, and would otherwise leave the narrow views' threads idle.
    each = map if max(training.aligned.widths) > len(landmark_rows) else thread_map
    views = list(each(factorise, range(len(training.aligned.names))))
    encoders = [view.encoder for view in views]
    roots = [np.array(view.upper[:, : len(view.upper)]) for view in views]
    if exact:
        means, covariances = _of_the_landmarks(views)
    else:
        inverses = [linalg.solve_triangular(root, np.eye(len(root))) for root in roots]
        extent = 1 - (len(landmark_rows) / training.aligned.n) ** 2  # so that more landmarks lead to the exact fit
        encoders = [_with_landmarks_left_out(*pair, extent) for pair in zip(views, inverses, strict=True)]
        means, covariances = _of_all_samples(training, encoders, inverses)
    return FeatureSpace(encoders, roots, means, covariances)


def _factorised(encoder: KernelEncoder, landmarks: LazyMatrix, least_pivot: float, name: str) -> _Factorised:
    kernel = encoder.among_landmarks(landmarks)
    size = max(float(np.abs(np.diag(kernel)).max()), np.finfo(float).tiny)
    # The factorisation reads one triangle and overwrites it, so one product is kept to check it by.
    probe = np.cos(np.arange(len(kernel)))
    expected = kernel @ probe
    upper, order = pivoted_cholesky(kernel, size * least_pivot, overwrite=True)
    error = np.abs(upper.T @ (upper @ probe[order]) - expected[order]).max()
    if error > _MISMATCH * size * np.sqrt(len(probe)):
        raise InputError(
            "not_a_kernel",
            "The kernel of view {view!r} is not symmetric and positive semi-definite. Its columns must be the same "
            "samples as its rows, in the same order.",
            view=name,
        )
    pivots = order[: len(upper)]
    return _Factorised(replace(encoder, landmarks=encoder.landmarks[pivots]), upper, order)


def _of_the_landmarks(views: list[_Factorised]) -> tuple[list[Array], Covariances]:
    """The features' means and covariances, where every sample is a landmark. It overwrites the factors."""
    means = []
    spreads = []
    factors: list[Operator] = []
    for view in views:
        features = view.upper  # features x samples
        mean = features.mean(axis=1)
        features -= mean[:, None]
        features /= np.sqrt(features.shape[1] - 1)
        means.append(mean)
        spreads.append(np.sqrt(np.einsum("ij,ij->i", features, features)))
        factors.append(Dense(features.T[np.argsort(view.order)]))
    return means, Covariances(spreads, lambda: factors, direct_limit=_DECOMPOSED_UP_TO)


def _with_landmarks_left_out(view: _Factorised, inverse: Array, extent: float) -> KernelEncoder:
    """Of K_ii, the other landmarks predict all but 1 / (K^-1)_ii. That is nothing, for one that has a copy."""
    of_pivots, of_others = np.hsplit(view.upper, [len(view.upper)])
    own_values = np.square(of_pivots).sum(axis=0)
    # A landmark that is no pivot is a mixture of those that are, and tells of them to within the least pivot.
    from_others = np.square(inverse @ of_others).sum(axis=1) / (_NYSTROM_PIVOT * own_values.max(initial=0))
    unexpected = 1 / (np.square(inverse).sum(axis=1) + from_others)
    if (unexpected <= _LEAST_OWN_SHARE * own_values).all():
        return view.encoder
    return replace(view.encoder, own_values=own_values, expected_own_values=own_values - extent * unexpected)


def _of_all_samples(
    training: TrainingSet, encoders: list[KernelEncoder], inverses: list[Array]
) -> tuple[list[Array], Covariances]:
    """The features' means and covariances, in one pass that never holds all samples' features."""
    n = training.aligned.n
    moments = sum_slabs(partial(_feature_moments, encoders, inverses), training.matrices, 0, heavy=True)
    mean = moments[0, 1:] / n
    covariance = (moments[1:, 1:] - n * np.outer(mean, mean)) / (n - 1)
    widths = [len(inverse) for inverse in inverses]
    return [mean[part] for part in spans(widths)], Covariances.from_covariance(covariance, widths)


def _feature_moments(encoders: list[KernelEncoder], inverses: list[Array], *slabs: LazyMatrix) -> Array:
    """Sums of products of `[1, every view's features]`."""
    parts = spans([len(inverse) for inverse in inverses], start=1)
    size = parts[-1].stop
    total = np.zeros((size, size))
    widest_formed = max(slabs, key=lambda slab: (not slab.is_mostly_zeros, slab.shape[1]))
    for rows, _ in widest_formed.tiles(0, least=tile_rows(widest_formed, size), most=2048):
        features = np.ones((rows.stop - rows.start, size))
        for part, slab, encoder, inverse in zip(parts, slabs, encoders, inverses, strict=True):
            features[:, part] = encoder.against_landmarks(slab.along(0, rows)) @ inverse
        total += features.T @ features
    return total
