"""What every CCA method says about itself, so that folds, tuning, tests and storage are written once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.training import TrainingSet
from omicsbridge._cca.encoders import Encoder, stored_fields
from omicsbridge._cca.grid import Axis, Search, Tunable, from_json, to_json
from omicsbridge._cca.outcome_model import OutcomeLink, Rule
from omicsbridge._cca.penalties.spreads import equivalent_shrinkage, typical_spread
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.types import Array
from omicsbridge._types import FeatureGroups, MissingInCCA, PerView

type Members = Mapping[str, Array]  # one view's groups: the positions of each one's features, by its name
type Columns = Mapping[str, Sequence[object] | Array]  # a table, by column

DEFAULT_COMPONENTS = 10


@dataclass(frozen=True)
class Context:
    """What a method may need to know of the call, to check its own arguments."""

    view_names: list[str]
    seed: int
    missing: MissingInCCA
    read_groups: Callable[[PerView[FeatureGroups]], tuple[Members | Literal["auto"], ...]]
    # For each view: from an argument's name and a labelled table, that table in the order of the features.
    in_feature_order: list[Callable[[str, object], object]]


@dataclass
class Solution:
    """What a method found on one training set."""

    method: Method  # as it was fitted: a refit repeats it
    encoders: Sequence[Encoder]  # one for each view
    values: Array  # each component's objective
    converged: bool | None = None  # None where the method has no test of convergence
    vanished: bool = False  # components are missing because of a penalty, not the rank
    factor_products: Sequence[Array] | None = None  # each factor times its coefficients, if the solver has that anyway
    details: Mapping[str, object] = field(default_factory=dict)  # for the result's `params`; nothing reads them back
    tables: Mapping[str, Columns] = field(default_factory=dict)  # for the result's `tables`
    search: Search | None = None  # the one that chose the method's penalties
    outcome: OutcomeLink | None = None  # of a supervised fit
    learn_rule: Callable[[], Rule] | None = None  # on request, as it may take folds of its own

    @property
    def coefficients(self) -> list[Array]:
        return [encoder.linear_map for encoder in self.encoders if encoder.linear_map is not None]

    @property
    def fixed_signs(self) -> bool:
        return self.method.fixes_signs

    def variates(self, matrices: Sequence[LazyMatrix]) -> list[Array]:
        """Of each view's adjusted matrix, at the solver's scale."""
        return [encoder.encode(matrix) for encoder, matrix in zip(self.encoders, matrices, strict=True)]

    def outcome_variates(self, aligned: AlignedViews) -> Array | None:
        return None if self.outcome is None else self.outcome.variates(aligned)


@dataclass(frozen=True)
class Method(ABC):
    """A method's checked settings, as fields. A per-view setting is a tuple, with a value for each view.

    A subclass must give `name`, `from_arguments` and `fit`. All else has a default that suits a dense linear method.
    """

    name: ClassVar[str]  # of its public function; also the default key of its results
    needs_only_covariances: ClassVar[bool] = True  # tall data are then reduced to those; its encoders must be linear
    nested: ClassVar[bool] = True  # its first components are the same however many are asked for
    selects_features: ClassVar[bool] = False
    fits_at_once: ClassVar[bool] = True  # several folds may run on threads; not if a fit has global state, or is large
    keeps_gaps: ClassVar[bool] = False  # it models missing values itself, and has `impute`
    tunables: ClassVar[tuple[Tunable, ...]] = ()
    searches_autos: ClassVar[bool] = False  # even a plain call searches `default_grid`

    by_name: ClassVar[dict[str, type[Method]]] = {}

    # What each view is divided by before the settings apply to it; empty where that is 1 for all.
    spreads: tuple[float, ...] = field(default=(), kw_only=True)

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Method.by_name[cls.name] = cls

    # Checking.

    @classmethod
    def from_arguments(cls, context: Context, /, *args: Any, **kwargs: Any) -> Self:
        """Check the keywords that are the public function's own, and give per-view ones a value for each view."""
        raise NotImplementedError(f"{cls.__name__} has no `from_arguments`.")

    def check(self, aligned: AlignedViews) -> None:  # noqa: B027
        """Refuse, before any long work, data that this method cannot fit."""

    def is_degenerate(self, n_free: int, widths: Sequence[int]) -> bool:
        """Whether a fit to so few samples would correlate perfectly whatever the data."""
        return False

    def most_components(self, aligned: AlignedViews) -> int:
        return min(aligned.n_free - 1, *aligned.n_varying)

    def default_components(self, aligned: AlignedViews) -> int:
        return DEFAULT_COMPONENTS

    # Fitting.

    def relative_views(self, n_views: int) -> Collection[int]:
        """The views for which the user has given no setting in the data's own units, and whose units would matter."""
        return ()

    def with_spreads(self, training: TrainingSet, on_grid: Collection[int] = ()) -> Self:
        """Measure those views once, if they are unscaled. The user's grid gives the shrinkage of those `on_grid`."""
        scale = training.aligned.scale
        measured = [view for view in self.relative_views(len(scale)) if not scale[view] and view not in on_grid]
        if not measured:
            return self
        spreads = [self.spread_of(training, view) if view in measured else 1.0 for view in range(len(scale))]
        return replace(self, spreads=tuple(spreads))

    def spread_of(self, training: TrainingSet, view: int) -> float:
        return typical_spread(training.covariances.sd[view])

    def spreads_of(self, n_views: int) -> tuple[float, ...]:
        return self.spreads or (1.0,) * n_views

    def resolved(self, training: TrainingSet) -> Self:
        """Settle each "auto". It runs once, on all samples, and the folds reuse its answer.

        So it must not look across views, or the choice would leak into the held-out correlations.
        """
        return self

    @abstractmethod
    def fit(self, training: TrainingSet, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        """Up to k components. `start` is a nearby solution; `rough` allows a looser tolerance, for folds."""

    @property
    def fixes_signs(self) -> bool:
        """Whether a constraint sets the components' signs, so that nothing may flip them."""
        return False

    # Tuning.

    def default_grid(self, aligned: AlignedViews) -> tuple[Axis, ...]:
        """An axis for each view and penalty that the user has left at "auto"."""
        return ()

    def trains_on_covariances(self, aligned: AlignedViews) -> bool:
        """Whether these views, if tall, are to be reduced to them."""
        return self.needs_only_covariances

    def fits_each_setting_anew(self, aligned: AlignedViews) -> bool:
        """Whether each setting of a search costs a whole iterative fit, so that the default one should try few."""
        return self.selects_features

    def check_search(self, search: Search) -> None:  # noqa: B027
        """Refuse a search that means nothing for this method."""

    def before_own_search(self) -> Self:
        """With what `fit` itself chose from the data left open again, so that a test repeats the choice."""
        return self

    def for_search(self) -> Self:
        """The method as a search over its penalties runs it, to the very end, so that it fits what was scored."""
        return self

    def for_scoring(self) -> Self:
        """The method as a search fits it to folds, where only a held-out correlation is wanted of it."""
        return self

    @classmethod
    def path(cls, candidates: Sequence[Self], training: TrainingSet, k: int) -> list[Solution]:
        """Fit neighbouring settings, each from the one before."""
        solutions = []
        previous = None
        for candidate in candidates:
            previous = candidate.fit(training, k, start=previous, rough=True)
            solutions.append(previous)
        return solutions

    def degrees_of_freedom(self, training: TrainingSet, solution: Solution) -> float:
        """Parameters spent on the first component, for information criteria."""
        return float(sum(np.count_nonzero(coefficients[:, 0]) for coefficients in solution.coefficients))

    # Using a fit.

    @property
    def is_classical(self) -> bool:
        """Whether it is plain CCA of two views, for which the classical tests hold."""
        return False

    @property
    def feature_groups(self) -> tuple[Members, ...] | None:
        """Each view's groups of features, if the method selects by group."""
        return None

    @property
    def shrinkage_for_prediction(self) -> Sequence[float] | None:
        """Each view's shrinkage, if predictions may draw on all its features; None to predict from the variates."""
        return None

    def impute(self, encoders: Sequence[Encoder], matrices: Sequence[LazyMatrix], target: int) -> Array:
        """For a method that `keeps_gaps`: one view's expected standardised values, given every observed entry."""
        raise NotImplementedError(f"{type(self).__name__} has no `impute`.")

    # Storing. Fields may be arrays, or numbers, text, None and tuples of those; mark any other as UNSTORED.

    def report(self) -> dict[str, Any]:
        """The settings in the data's own units, for a result's `params`."""
        settings = stored_fields(self)
        del settings["spreads"]
        if self.spreads and "shrinkage" in settings:
            settings["shrinkage"] = tuple(map(equivalent_shrinkage, settings["shrinkage"], self.spreads, strict=True))
        return settings

    def state(self) -> dict[str, Any]:
        stored = stored_fields(self)
        arrays = {name: value for name, value in stored.items() if isinstance(value, np.ndarray)}
        others = {name: value for name, value in stored.items() if name not in arrays}
        return {"name": self.name, "arrays": arrays, "settings": to_json(others)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(**state["arrays"], **from_json(state["settings"]))


def without_auto(values: Sequence[float | str]) -> tuple[float, ...]:
    """A per-view setting once `resolved`, or a search, has replaced each "auto" by a number."""
    return tuple(map(float, values))


def views_at_auto(values: Sequence[object]) -> list[int]:
    return [view for view, value in enumerate(values) if value == "auto"]
