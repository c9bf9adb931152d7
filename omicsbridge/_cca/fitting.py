"""Run a method on aligned views: fit it, and score it on held-out folds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.folds import LEAST_SAMPLES, Fold, Folding
from omicsbridge._cca.data.replicates import effective_size
from omicsbridge._cca.data.training import MakeSplit, Split, TrainingSet, train_with_folds
from omicsbridge._cca.describing import describe
from omicsbridge._cca.methods.base import Method, Solution
from omicsbridge._cca.model import CCAModel
from omicsbridge._cca.predictor import Predictor, learn_predictor
from omicsbridge._cca.refitting import running
from omicsbridge._cca.selection.heldout import HeldOut
from omicsbridge._cca.selection.out_of_fold import OutOfFold
from omicsbridge._cca.selection.predictions import HeldOutPredictions
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError, warn
from omicsbridge._types import NComps


@dataclass(frozen=True)
class Fit:
    model: CCAModel
    solution: Solution
    scores: list[Array]  # for each view, the aligned samples x components
    heldout_scores: list[Array] | None = None  # the same, from the folds that left the samples out
    predictions: HeldOutPredictions | None = None  # of the outcome, if there is one


def fit_cca(aligned: AlignedViews, method: Method, n_comps: NComps, folding: Folding | None) -> Fit:
    _require_something_to_fit(aligned)
    method.check(aligned)
    k = _n_to_seek(n_comps, method.default_components(aligned), method.most_components(aligned))
    folds = [] if folding is None else _usable_folds(aligned, method, folding)

    training, splits = train_with_folds(aligned, folds, method.trains_on_covariances(aligned))
    _require_variance_beyond_covariates(training)
    method = method.with_spreads(training).resolved(training)
    if not folds:
        return _described(training, method.fit(training, k), k, n_comps)

    # The fit to all samples runs beside those of the folds, on the guess that it will find all k components.
    jobs = [lambda: _Solved(None, method.fit(training, k)), *_refits(method, splits, k)]
    with running(jobs, len(jobs), "Fitting", aligned, method) as fits:
        fit = _described(training, next(fits).solution, k, n_comps)
        n_found = fit.model.k
        scored = _scored(fit, aligned, folds, fits) if n_found == k else None
    if n_found == 0:
        return fit
    if scored is None:
        with running(_refits(method, splits, n_found), len(folds), "Held-out folds", aligned, method) as fits:
            scored = _scored(fit, aligned, folds, fits)
    return _with_heldout(fit, training, *scored)


class _Solved(NamedTuple):
    split: Split | None  # None for the fit to all samples
    solution: Solution


def _refits(method: Method, splits: list[MakeSplit], k: int) -> list[Callable[[], _Solved]]:
    def refit(make_split: MakeSplit) -> _Solved:
        split = make_split()
        return _Solved(split, method.fit(split.train, k, rough=True))

    return [partial(refit, make_split) for make_split in splits]


def _described(training: TrainingSet, solution: Solution, k: int, n_comps: NComps) -> Fit:
    is_linear = len(solution.coefficients) == len(solution.encoders)
    needs_linear = solution.method.needs_only_covariances
    assert is_linear or not needs_linear, "nonlinear encoders need `needs_only_covariances = False`"
    _report_shortfall(solution, k, n_comps)
    model, scores = describe(training, solution)
    if model.outcome is not None and solution.learn_rule is not None:
        model = replace(model, outcome=replace(model.outcome, rule=solution.learn_rule()))
    return Fit(model, solution, scores)


def _require_something_to_fit(aligned: AlignedViews) -> None:
    for name, n_varying in zip(aligned.names, aligned.n_varying, strict=True):
        if not n_varying:
            raise InputError(
                "constant_view",
                "Every feature of view {view!r} is constant over the {n} fitted samples.",
                view=name,
                n=aligned.n,
            )
    if aligned.n_free < LEAST_SAMPLES:
        n_columns = aligned.covariates.shape[1]
        raise InputError(
            "too_few_samples",
            "CCA needs {least} samples{beyond}, and has {n}.",
            least=LEAST_SAMPLES,
            beyond=f" more than the {n_columns} columns of covariates" if n_columns else "",
            n=aligned.n,
        )


def _require_variance_beyond_covariates(training: TrainingSet) -> None:
    for name, n_varying in zip(training.aligned.names, training.covariances.n_varying, strict=True):
        if not n_varying:
            raise InputError(
                "view_explained_away",
                "The covariates explain all of view {view!r}, which leaves nothing to correlate.",
                view=name,
            )


def _n_to_seek(n_comps: NComps, usual: int, most: int) -> int:
    if n_comps is None:
        return min(usual, most)
    if n_comps == "all":
        return most
    if n_comps > most:
        raise _beyond_the_rank(n_comps, most)
    return n_comps


def _beyond_the_rank(asked: int, most: int) -> InputError:
    return InputError(
        "too_many_components",
        "`n_comps` is {asked}, but the rank of these data allows at most {most}.",
        asked=asked,
        most=most,
    )


def _usable_folds(aligned: AlignedViews, method: Method, folding: Folding) -> list[Fold]:
    folds = folding.split(aligned.ids)
    n_free = min(fold.n_train for fold in folds) - aligned.covariates.shape[1]
    if n_free < LEAST_SAMPLES or method.is_degenerate(n_free, aligned.n_varying):
        warn(
            "folds_too_small",
            "No held-out correlations: a training fold has too few samples for this fit.",
            "raise `cv` or `shrinkage`",
        )
        return []
    return folds


def _report_shortfall(solution: Solution, k: int, n_comps: NComps) -> None:
    """The numerical rank is known only now. Falling short of it matters if the user named a number, or none is left."""
    n_found = len(solution.values)
    if n_found < k and solution.vanished:
        warn(
            "component_vanished",
            "The penalty left no feature in component {component}, so the result has {n_found} of {k}.",
            "weaken it for more",
            component=n_found + 1,
            n_found=n_found,
            k=k,
        )
    elif n_found < k and isinstance(n_comps, int):
        raise _beyond_the_rank(n_comps, n_found)
    elif n_found == 0:
        raise InputError("nothing_in_common", "No component exists: nothing covaries beyond any `covariates`.")
    if solution.converged is not None and not solution.converged:
        warn(
            "not_converged",
            "The solver stopped before it converged.",
            "raise `max_iter` if the method has it",
            "lower `n_comps`",
        )


def _scored(
    fit: Fit, aligned: AlignedViews, folds: list[Fold], refits: Iterator[_Solved]
) -> tuple[HeldOut, OutOfFold, HeldOutPredictions | None]:
    """Score the samples that each refit left out."""
    out_of_fold = OutOfFold(aligned, fit.scores, [view.loadings for view in fit.model.models])
    heldout = HeldOut([len(fold.test) for fold in folds], fit.model.k)
    predictions = None if aligned.outcome is None else HeldOutPredictions(aligned.outcome, len(aligned.names))
    for (split, refit), fold in zip(refits, folds, strict=True):
        assert split is not None
        tested = out_of_fold.add(split, refit, fold)
        heldout.add(heldout.measure(split, [refit], tested))
        if predictions is not None:
            predictions.add(split, refit, fold)
    return heldout, out_of_fold, predictions


def _with_heldout(
    fit: Fit, training: TrainingSet, heldout: HeldOut, out_of_fold: OutOfFold, predictions: HeldOutPredictions | None
) -> Fit:
    aligned = training.aligned
    correlations, _ = heldout.correlations()  # a row for each solution of a fold, and there was one
    heldout_scores = out_of_fold.scores()

    n_independent = None
    if aligned.units is not None:
        n_independent = effective_size(heldout_scores, aligned.unit_codes)
    model = replace(
        fit.model,
        heldout_correlations=correlations[0],
        n_independent=n_independent,
        predictor=_predictor(fit, training, heldout_scores, n_independent),
    )
    if model.outcome is not None and predictions is not None:
        model = replace(model, outcome=replace(model.outcome, heldout_score=predictions.score()))
    return replace(fit, model=model, heldout_scores=heldout_scores, predictions=predictions)


def _predictor(
    fit: Fit, training: TrainingSet, heldout_scores: list[Array], n_independent: Array | None
) -> Predictor | None:
    shrinkage = fit.solution.method.shrinkage_for_prediction
    if shrinkage is None:
        return None
    pairs = zip(fit.solution.coefficients, fit.model.models, strict=True)
    variate_maps = [coefficients * view.stretch for coefficients, view in pairs]
    n = training.aligned.n if n_independent is None else int(np.median(n_independent))
    return learn_predictor(training, variate_maps, heldout_scores, shrinkage, n)
