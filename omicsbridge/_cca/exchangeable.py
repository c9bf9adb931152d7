"""Rows that can be permuted. Residuals cannot: regression has tied them together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._linalg.decompose import column_norms, orthonormal_basis, without
from .._linalg.threads import thread_map
from .._linalg.types import Array
from .._messages import progress

_ENTRIES_PER_BATCH = 2**19


@dataclass
class Exchangeable:
    """Maps data to one row fewer for each covariate, uncorrelated again and each still near its own sample.

    These are Theil's BLUS residuals, as in Winkler et al. (2020). Block means are kept out of the regression, since
    permuting within blocks leaves them in place.
    """

    covariates: Array
    blocks: Array | None

    def __post_init__(self) -> None:
        if self.blocks is not None:
            self.blocks = np.unique(self.blocks, return_inverse=True)[1]
        n = len(self.covariates)
        centred = self.covariates - self.covariates.mean(axis=0)
        centred = centred[:, column_norms(centred) > 1e-9]
        self._overall = orthonormal_basis(np.column_stack([np.ones(n), centred]))
        if self.blocks is None:
            self._within = self._overall if centred.shape[1] else self._overall[:, :0]
        else:
            left, values, _ = np.linalg.svd(self._overall - self._block_means(self._overall), full_matrices=False)
            self._within = left[:, values > 1e-7]
        size = self._within.shape[1]
        leverage_order = linalg.qr(self._within.T, mode="r", pivoting=True)[1] if size else np.arange(n)
        self._dropped, self.kept = leverage_order[:size], np.sort(leverage_order[size:])

    def _block_means(self, values: Array) -> Array:
        if self.blocks is None:
            return np.zeros((1, values.shape[1]))
        sums = np.zeros((self.blocks.max() + 1, values.shape[1]))
        np.add.at(sums, self.blocks, values)
        return (sums / np.bincount(self.blocks)[:, None])[self.blocks]

    def residuals(self, values: Array) -> Array:
        return without(self._overall, values)

    def reduce(self, values: Array) -> Array:
        residuals = self.residuals(values)
        if not len(self._dropped):
            return residuals
        between = np.broadcast_to(self._block_means(residuals), residuals.shape)
        within = without(self._within, residuals - between)
        left, sizes, right = np.linalg.svd(self._within[self._dropped])
        rows = within[self.kept] - self._within[self.kept] @ (right.T / (1 + sizes) @ left.T @ within[self._dropped])
        rows += between[self.kept]
        return rows if self.blocks is None else rows - rows.mean(axis=0)

    def permutations(self, rng: np.random.Generator, count: int) -> Array:
        n = len(self.kept)
        if self.blocks is None:
            return rng.permuted(np.tile(np.arange(n), (count, 1)), axis=1)
        blocks, orders = self.blocks[self.kept], np.empty((count, n), dtype=np.intp)
        orders[:, np.argsort(blocks, kind="stable")] = np.argsort(blocks + rng.random((count, n)) / 2, axis=1)
        return orders

    def pvalues(
        self, statistics: Callable[[Array], Array], n_movers: int, width: int, n_perms: int, seed: int
    ) -> tuple[Array, Array]:
        """The observed statistics, and p-values that never decrease.

        `statistics` maps orders (movers x permutations x rows) to permutations x components; large is extreme.
        Batches are seeded by their number, so the answer does not depend on the threads.
        """
        n = len(self.kept)
        if self.blocks is not None and np.bincount(self.blocks[self.kept]).max() < 2:
            raise ValueError("Every one of the `blocks` has a single sample, so nothing can be permuted.")
        observed = statistics(np.tile(np.arange(n), (n_movers, 1, 1)))[0]
        batch = max(1, _ENTRIES_PER_BATCH // (n * width))

        def exceeded(start: int) -> Array:
            rng, count = np.random.default_rng([seed, start]), min(batch, n_perms - start)
            null = statistics(np.array([self.permutations(rng, count) for _ in range(n_movers)]))
            return np.sum(null >= observed - 1e-9 * np.abs(observed) - 1e-13, axis=0)

        starts = range(0, n_perms, batch)
        counts = sum(progress((thread_map if len(starts) > 2 else map)(exceeded, starts), "Permuting", len(starts)))
        return observed, np.maximum.accumulate((np.asarray(counts) + 1) / (n_perms + 1))
