"""Run a method: fit it, score it on held-out folds, and describe what it found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from .._linalg.decompose import leading_signs, reciprocal
from .._linalg.moments import pairwise_moments
from .._linalg.types import Array
from .._linalg.view import View
from .._messages import progress, warn
from .cohort import Adjustment, Cohort
from .folds import Fold, Folding
from .heldout import HeldOut
from .method import Encoder, Method, Solution
from .out_of_fold import OutOfFold
from .predictor import Predictor, learn_predictor
from .problem import spans
from .replicates import effective_size
from .training import Split, Training, train_with_folds

DEFAULT_COMPONENTS = 10


@dataclass
class ViewModel:
    """All that is needed to score new samples of one view, and to predict it from the others."""

    adjustment: Adjustment
    encoder: Encoder
    stretch: Array  # gives each variate its sign and unit variance
    structure: Array  # each feature's correlation with every view's variates: features x (views * k)
    position: int  # among the views

    def matrix(self, name: str) -> Any:
        """The "loadings", "weights" or "coefficients"; None for the last two where the method is not linear."""
        k = len(self.stretch)
        if name == "loadings":
            return self.structure[:, self.position * k : (self.position + 1) * k]
        if (linear := self.encoder.linear_map) is None:
            return None
        return (
            self.encoder.solved * np.sign(self.stretch)
            if name == "coefficients"
            else linear * self.adjustment.gain[:, None] * self.stretch
        )

    def variates(self, adjusted: View) -> Array:
        return self.encoder.encode(adjusted) * self.stretch


@dataclass
class Fit:
    models: list[ViewModel]
    score_correlation: Array  # between every view's variates: (views * k) squared
    values: Array
    heldout: Array | None
    params: dict[str, Any]
    tables: dict[str, Any]
    predictor: Predictor | None = None  # without one, views are predicted from the variates alone

    @property
    def k(self) -> int:
        return len(self.values)

    @property
    def spans(self) -> list[slice]:
        return spans([self.k] * len(self.models))

    @property
    def correlations(self) -> Array:
        n_views = len(self.models)
        blocks = self.score_correlation.reshape(n_views, self.k, n_views, self.k)
        pairs = np.einsum("ikjk->ijk", blocks)[np.triu_indices(n_views, 1)]
        return pairs[pairs.any(axis=1) | ~pairs.any()].mean(axis=0)  # views that share no sample have no correlation

    def mean_cross_loadings(self, index: int) -> Array:
        """Features x components: a view's correlations with the other views' variates."""
        by_view = self.models[index].structure.reshape(-1, len(self.models), self.k)
        return np.delete(by_view, index, axis=1).mean(axis=1)

    def variance_shares(self, index: int) -> Array:
        """Views x components: the share of one view's variance that each view's variates explain.

        A variate counts only for what it adds to its view's earlier ones, so the shares sum to their joint R squared.
        """
        model = self.models[index]
        variances = model.adjustment.scaled_sd**2
        beyond = [model.structure[:, part] @ _in_turn(self.score_correlation[part, part]) for part in self.spans]
        # Correlations taken over different samples, past gaps, can add up to more than a feature has.
        explained = np.minimum(np.cumsum(np.square(beyond), axis=2), 1)
        return variances @ np.diff(explained, axis=2, prepend=0) / variances.sum()


def _in_turn(correlation: Array) -> Array:
    """Column j mixes the variates into what variate j adds to the earlier ones, with unit variance (Gram-Schmidt)."""
    mixtures = np.eye(len(correlation))
    for at, column in enumerate(mixtures.T):
        column -= mixtures[:, :at] @ (correlation[at] @ mixtures[:, :at])
        variance = column @ correlation @ column
        column *= 1 / np.sqrt(variance) if variance > 1e-10 else 0
    return mixtures


def fit_cca(
    cohort: Cohort, method: Method, n_comps: Any, folding: Folding | None
) -> tuple[Fit, list[Array], list[Array] | None]:
    """The fit, and each view's scores for the cohort: as fitted, and from the folds that left them out."""
    for name, n_varying in zip(cohort.names, cohort.n_varying, strict=True):
        if not n_varying:
            raise ValueError(f"Every feature of view {name!r} is constant over the {cohort.n} fitted samples.")
    if cohort.n_free < 3:
        spent = cohort.n - cohort.n_free
        raise ValueError(
            f"CCA needs 3 samples more than the {spent} columns that `covariates` make, and has {cohort.n}."
        )
    method.check(cohort)
    most, asked = method.most_components(cohort), None if n_comps == "all" else n_comps
    k = most if n_comps == "all" else _components(asked, most)
    folds = _usable_folds(cohort, method, folding)
    training, splits = train_with_folds(cohort, folds, method.linear)
    for name, n_varying in zip(cohort.names, training.problem.n_varying, strict=True):
        if not n_varying:
            raise ValueError(f"The covariates explain all of view {name!r}, which leaves nothing to correlate.")
    method = method.resolved(training)
    solution = method.fit(training, k)
    k = _report(solution, k, asked)
    fit, scores = describe(training, solution)
    if not (folds and k):
        return fit, scores, None
    out_of_fold = OutOfFold(cohort, scores, [model.matrix("loadings") for model in fit.models])
    fit.heldout = _heldout(method, splits, folds, k, out_of_fold)
    heldout_scores = out_of_fold.scores()
    n_independent = cohort.n
    if cohort.units is not None:
        fit.params["n_independent"] = effective_size(heldout_scores, cohort.unit_codes)
        n_independent = int(np.median(fit.params["n_independent"]))
    if (shrinkage := method.shrinkage_for_prediction(solution)) is not None:
        maps = [weights * model.stretch for weights, model in zip(solution.coefficients, fit.models, strict=True)]
        fit.predictor = learn_predictor(training, maps, heldout_scores, shrinkage, n_independent)
    return fit, scores, heldout_scores


def _components(asked: int | None, most: int) -> int:
    if asked is not None and asked > most:
        raise ValueError(f"`n_comps` is {asked}, but the rank of these data allows at most {most}.")
    return min(DEFAULT_COMPONENTS, most) if asked is None else asked


def _usable_folds(cohort: Cohort, method: Method, folding: Folding | None) -> list[Fold]:
    if folding is None:
        return []
    folds = folding.split(cohort.ids)
    n_free = min(len(train) for train, _ in folds) - (cohort.n - cohort.n_free)
    if n_free < 3 or method.is_degenerate(n_free, cohort.n_varying):
        warn("No held-out correlations: a training fold has too few samples for this fit. Raise `cv` or `shrinkage`.")
        return []
    return folds


def _report(solution: Solution, k: int, asked: int | None) -> int:
    found = len(solution.values)
    if found < k and solution.vanished:
        warn(
            f"The penalty left no feature in component {found + 1}, so the result has "
            f"{found} of {k}. Weaken it for more."
        )
    elif found < k:
        _components(asked or int(found == 0) or None, found)
    if not solution.params.get("converged", True):
        warn("The solver stopped before it converged. Raise `max_iter` if the method has it, or lower `n_comps`.")
    return found


def _heldout(method: Method, splits: Iterator[Split], folds: list[Fold], k: int, out_of_fold: OutOfFold) -> Array:
    heldout = HeldOut([len(test) for _, test in folds], k)
    for split, (train, test) in progress(zip(splits, folds, strict=True), "Held-out folds", len(folds)):
        solution = method.fit(split.train, k, rough=True)
        heldout.add(split, [solution], out_of_fold.add(split, solution, train, test))
    return heldout.correlations()[0][0]


def describe(training: Training, solution: Solution) -> tuple[Fit, list[Array]]:
    cohort, k = training.cohort, len(solution.values)
    if solution.scores is not None and training.problem.covariance is None:
        raw = [scores * np.sqrt(cohort.n - 1) for scores in solution.scores]
    else:
        pairs = zip(solution.encoders, training.views, strict=True)
        raw = [encoder.encode(view) if k else np.zeros((cohort.n, 0)) for encoder, view in pairs]
    stacked, parts = np.hstack(raw), spans([k] * len(raw))
    if cohort.gaps == "filled":
        covariance = stacked.T @ stacked / (cohort.n - 1)
        stretch = reciprocal(np.sqrt(np.diag(covariance)))
        correlation = np.clip(covariance * stretch * stretch[:, None], -1, 1)
        structures = [s * stretch for s in _feature_covariances(training, solution, stacked)]
    else:
        stretch, variates = reciprocal(np.nanstd(stacked, axis=0, ddof=1)), [View.of(stacked)]
        correlation = pairwise_moments(variates, variates)[1]
        structures = [pairwise_moments([replace(view, fill=None)], variates)[1] for view in training.views]
    signs = np.tile(
        np.ones(k) if any(solution.params.get("nonnegative", ())) else leading_signs(structures[0][:, :k]), len(raw)
    )
    stretch = stretch * signs
    models = [
        ViewModel(adjustment, solution.encoders[i], stretch[parts[i]], structures[i] * signs, i)
        for i, adjustment in enumerate(training.adjustments)
    ]
    constant = tuple(int(np.sum(adjustment.sd == 0)) for adjustment in training.adjustments)
    params = {**solution.params, "n_comps": k, "n_samples": cohort.n, "n_constant": constant}
    fit = Fit(models, correlation * signs * signs[:, None], solution.values, None, params, solution.tables)
    return fit, [np.multiply(scores, model.stretch, out=scores) for scores, model in zip(raw, models, strict=True)]


def _feature_covariances(training: Training, solution: Solution, scores: Array) -> list[Array]:
    """Each standardised feature's covariance with every variate."""
    problem = training.problem
    if problem.covariance is not None:
        joint = problem.covariance @ block_diag(*solution.coefficients)
        products = [joint[part] for part in problem.spans]
    else:
        shares = scores / (len(scores) - 1)
        products = [view.tdot(shares) if shares.size else np.zeros((view.shape[1], 0)) for view in training.views]
    return [part * reciprocal(sd)[:, None] for part, sd in zip(products, problem.sd, strict=True)]
