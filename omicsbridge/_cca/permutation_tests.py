"""Permutation tests that stay valid beyond the first component, with covariates, and for fits that overfit."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from .._linalg.decompose import orthonormal_basis, reciprocal
from .._linalg.memory import require_memory
from .._linalg.types import Array
from .cohort import Cohort
from .exchangeable import Exchangeable
from .method import Method
from .training import Training, train_on

_LEAST_BLOCK_TO_SPLIT = 4
_LEAST_HELD_OUT = 5


def stepwise_test(
    training: Training, k: int, blocks: Array | None, n_perms: int, seed: int, *, roy: bool = False
) -> dict[str, Array]:
    """Classical CCA: Wilks' lambda for each component, with the earlier variates removed (Winkler et al. 2020)."""
    cohort = training.cohort
    require_memory(
        40.0 * cohort.n * sum(cohort.widths), "The permutation test", 'Set `method` to "wilks" or "heldout".'
    )
    rows = Exchangeable(cohort.covariates, blocks)
    spectra = training.problem.spectra([0.0, 0.0])
    whitened = [
        view.dot(s.coefficients(np.diag(s.gains(0.0)))) for view, s in zip(training.views, spectra, strict=True)
    ]
    fixed, moved = sorted(
        (orthonormal_basis(rows.reduce(view)) for view in whitened), key=lambda basis: -basis.shape[1]
    )
    left, _, right = np.linalg.svd(fixed.T @ moved)
    fixed, moved = np.ascontiguousarray((fixed @ left).T), moved @ right.T

    def statistics(orders: Array) -> Array:
        cross, columns = fixed @ moved.take(orders[0], axis=0), []
        for step in range(1 if roy else k):
            rest = cross[:, step:, step:]
            squares = rest.transpose(0, 2, 1) @ rest
            if roy:
                return np.linalg.eigvalsh(squares)[:, -1:]
            root = np.linalg.cholesky(np.eye(squares.shape[1]) * (1 + 1e-12) - squares)
            columns.append(-2 * np.log(np.einsum("bii->bi", root)).sum(axis=1))
        return np.column_stack(columns)

    observed, pvalues = rows.pvalues(statistics, 1, moved.shape[1], n_perms, seed)
    return {"statistic": observed if roy else np.exp(-observed), "pvalue": pvalues}


def heldout_test(
    cohort: Cohort, method: Method, k: int, blocks: Array | None, related: Array | None, n_perms: int, seed: int
) -> dict[str, Array]:
    """Any method: fit on half of the samples, and permute the other half's variates.

    A later pair of variates can correlate only because both echo an earlier link. So component j is judged by the
    smallest canonical correlation between the first j variates, which is zero unless there are j links.
    """
    rng = np.random.default_rng(seed)
    tested = (
        _half(cohort.ids, blocks, rng) if related is None else (rng.permutation(related.max() + 1) % 2 == 1)[related]
    )
    train, test = cohort.take(np.flatnonzero(~tested)), cohort.take(np.flatnonzero(tested))
    if min(train.n_free, test.n_free) < _LEAST_HELD_OUT:
        raise ValueError(f"This test fits on half of the samples and tests on the rest, and {cohort.n} are too few.")
    training = train_on(train, method.linear)
    solution = method.resolved(training).fit(
        training, min(k, method.most_components(train), test.n_free // 2), rough=True
    )
    found = len(solution.values)
    observed, pvalues = np.zeros(k), np.ones(k)
    if found:
        scores = [
            encoder.encode(view) for encoder, view in zip(solution.encoders, training.adjusted(test), strict=True)
        ]
        complete = ~np.isnan(np.hstack(scores)).any(axis=1)
        if complete.sum() < _LEAST_HELD_OUT + test.covariates.shape[1]:
            raise ValueError(f"Only {complete.sum()} held-out samples have every view, too few to test.")
        rows = Exchangeable(test.covariates[complete], None if blocks is None else blocks[tested][complete])
        reduced = [(rows.reduce if related is None else rows.residuals)(part[complete]) for part in scores]
        pairs = {
            pair: _weakest_links(*(reduced[view] for view in pair)) for pair in combinations(range(len(scores)), 2)
        }

        def statistics(orders: Array) -> Array:
            by_pair = [
                np.einsum("...nk,...nk->...k", first[orders[i - 1]] if i else first, second[orders[j - 1]])
                for (i, j), (first, second) in pairs.items()
            ]
            return np.mean(by_pair, axis=0)

        if related is None:
            observed[:found], pvalues[:found] = rows.pvalues(statistics, len(scores) - 1, found, n_perms, seed)
        else:
            products = np.mean([first * second for first, second in pairs.values()], axis=0)
            observed[:found], pvalues[:found] = _flip_groups(products, related[tested][complete], n_perms, rng)
    return {"statistic": observed, "pvalue": pvalues}


def _flip_groups(products: Array, groups: Array, n_perms: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Related samples cannot be permuted. Without a link, each group's sum of products is as likely of either sign."""
    names, codes = np.unique(groups, return_inverse=True)
    if len(names) < _LEAST_HELD_OUT:
        raise ValueError(
            f"The fit's `cv_groups` leave {len(names)} held-out groups, too few to test across. To test within them, "
            "pass them as `blocks`."
        )
    sums = np.column_stack([np.bincount(codes, column) for column in products.T])
    exceeded = sum(rng.choice([-1.0, 1.0], len(sums)) @ sums >= sums.sum(axis=0) - 1e-12 for _ in range(n_perms))
    return sums.sum(axis=0), np.maximum.accumulate((exceeded + 1) / (n_perms + 1))


def _half(ids: Array, blocks: Array | None, rng: np.random.Generator) -> Array:
    """A random half of each block; small blocks go whole to one side, so that they can still be permuted."""
    codes = np.zeros(len(ids), dtype=int) if blocks is None else blocks
    order = np.lexsort((rng.permutation(len(ids))[np.argsort(np.argsort(ids))], codes))
    tested = np.empty(len(ids), dtype=bool)
    tested[order] = np.arange(len(ids)) % 2 == 1
    sizes = np.bincount(codes)
    return np.where(sizes[codes] < _LEAST_BLOCK_TO_SPLIT, (rng.permutation(len(sizes)) % 2 == 1)[codes], tested)


def _weakest_links(first: Array, second: Array) -> tuple[Array, Array]:
    """Column j holds the last pair of canonical variates of the first j + 1 columns, oriented as in training."""
    bases = []
    for scores in (first, second):
        basis, triangle = np.linalg.qr(scores * reciprocal(np.linalg.norm(scores, axis=0)))
        bases.append(basis * np.sign(np.diag(triangle)) * (np.abs(np.diag(triangle)) > 1e-9))
    cross, links = bases[0].T @ bases[1], (np.empty_like(first), np.empty_like(second))
    for size in range(1, len(cross) + 1):
        left, _, right = np.linalg.svd(cross[:size, :size])
        links[0][:, size - 1] = bases[0][:, :size] @ left[:, -1] * np.sign(np.linalg.det(left @ right))
        links[1][:, size - 1] = bases[1][:, :size] @ right[-1]
    return links
