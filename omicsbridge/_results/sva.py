"""The results of counting and of estimating surrogate variables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._containers.assay import Assay
from .._containers.design import Design
from .._containers.expressions import require_counts
from .._containers.features import Features
from .._containers.screening import screen
from .._containers.storage import plain
from .._linalg.slabs import map_tiles
from .._linalg.types import Array
from .._linalg.view import View
from .._messages import warn
from .._sva.size_factors import DepthReference
from .scoring import apply_to_rows


@dataclass(repr=False, eq=False)
class NumSVResult:
    """How many surrogate variables the data support.

    Attributes
    ----------
    n_sv
        The count.
    observed
        Each residual component's share of the variance.
    null
        The same after each permutation: permutations x components. It has no rows for `method="leek"`.
    pvalues
        For each component, the chance of so large a share by permutation; they never decrease.
    params
        The settings used.
    """

    n_sv: int
    observed: Array
    null: Array
    pvalues: Array
    params: dict[str, Any]

    def __index__(self) -> int:
        return self.n_sv

    def __repr__(self) -> str:
        return f"NumSVResult: n_sv = {self.n_sv} (method {self.params['method']!r})"

    def _state(self) -> dict[str, Any]:
        return {"kind": "num_sv", **vars(self)}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> NumSVResult:
        return cls(int(state["n_sv"]), state["observed"], state["null"], state["pvalues"], plain(state["params"]))


@dataclass
class Frozen:
    """The fixed linear map from one sample to its surrogate variables, over the used features."""

    mean: Array
    projection: Array
    loadings: Array

    def surrogates(self, view: View) -> Array:
        return replace(view, center=self.mean).dot(self.projection)

    def corrected(self, tile: View) -> Array:
        values = replace(tile, fill=None).dense()
        return values - np.nan_to_num(values - self.mean) @ self.projection @ self.loadings.T


@dataclass(repr=False, eq=False)
class SVAResult:
    """Estimated surrogate variables.

    Attributes
    ----------
    sv
        Samples x surrogate variables, each of unit length.
    n_sv
        How many there are; it may be 0.
    loadings
        Features x surrogate variables: their coefficients in the model that also holds the design.
    pprob_gam, pprob_b
        Each feature's probability of following the surrogate variables, and of following the design; or `None`
        where the method has no such step.
    confounding
        The share of each design term that the surrogate variables explain.
    size_factors
        Each sample's size factor after `svaseq`, or `None`.
    count
        The `NumSVResult` behind `n_sv`, where that was estimated.
    params
        The settings used.
    """

    sv: pd.DataFrame
    confounding: pd.Series
    params: dict[str, Any]
    count: NumSVResult | None
    _features: Features
    _frozen: Frozen
    _probabilities: dict[str, Array | None]
    _design: Design
    _in_null: Array  # which of the design's columns the null design spans
    _depth: DepthReference | None
    _size_factors: Array | None
    _raw_mean: Array | None  # of counts, to notice when they have been changed

    @property
    def n_sv(self) -> int:
        return self.sv.shape[1]

    @cached_property
    def loadings(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._features.spread(self._frozen.loadings), index=self._features.names, columns=self.sv.columns
        )

    @property
    def pprob_gam(self) -> pd.Series | None:
        return self._probability("pprob_gam")

    @property
    def pprob_b(self) -> pd.Series | None:
        return self._probability("pprob_b")

    @property
    def size_factors(self) -> pd.Series | None:
        return None if self._size_factors is None else pd.Series(self._size_factors, self.sv.index, name="size_factor")

    def _probability(self, name: str) -> pd.Series | None:
        values = self._probabilities[name]
        return None if values is None else pd.Series(self._features.spread(values), self._features.names, name=name)

    def _logged(self, assay: Assay) -> View:
        """New samples, through the fit's own normalisation and logarithm."""
        view = replace(assay.view, fill=self._frozen.mean)
        if self.params["pseudocount"] is None:
            return view
        require_counts(assay)
        found = screen(assay)
        if (
            self.params["whole_counts"]
            and not found.has_whole_totals
            and found.mean.max() < np.asarray(self._raw_mean).max() / 2
        ):
            raise ValueError("The fit was made on counts, and the new samples look logged already. Pass their counts.")
        factors = np.ones(view.shape[0]) if self._depth is None else self._depth.size_factors(assay.view)
        return replace(view, size_factors=np.nan_to_num(factors, nan=1.0), pseudocount=self.params["pseudocount"])

    def _warn_if_inexact(self) -> None:
        if not self.params.get("exact_transform", True):
            warn(
                "With more samples than features, residual factors depend on the design, which new samples lack. "
                'These are their best linear estimates; method "robust" has an exact projection.'
            )

    def transform(self, new: Any) -> Any:
        """Frozen SVA: the surrogate variables of new samples, each projected alone. No design is needed.

        Features are matched by name. Returns a DataFrame, or a lazy dask array for dask input.
        """
        self._warn_if_inexact()
        assay, announce = self._features.read(new), self.params["missing"] == "auto"
        values = apply_to_rows(
            assay, self._logged(assay), self._frozen.surrogates, self.n_sv, lazy=True, announce_gaps=announce
        )
        return (
            pd.DataFrame(values, index=assay.samples, columns=self.sv.columns)
            if isinstance(values, np.ndarray)
            else values
        )

    def correct(self, new: Any) -> Any:
        """New samples with their surrogate variables' effects removed, on the fit's (log) scale.

        Returns a DataFrame over the fitted features, or a lazy dask array for dask input. NaN stays NaN.
        """
        self._warn_if_inexact()
        assay = self._features.read(new)
        screen(assay)
        values = map_tiles(self._frozen.corrected, self._logged(assay), 0, len(self._frozen.mean))
        formed = isinstance(values, np.ndarray)
        return (
            pd.DataFrame(values, index=assay.samples, columns=self._features.used_names, copy=False)
            if formed
            else values
        )

    def __repr__(self) -> str:
        lines = [
            f"SVAResult: {self.n_sv} surrogate variables (method {self.params['method']!r}) from "
            f"{self.params['n_samples']} samples and {self.params['n_features']} features"
        ]
        if self.n_sv and len(self.confounding):
            shares = ", ".join(f"{term} {share:.0%}" for term, share in self.confounding.items())
            lines.append(f"Share of each design term that they explain: {shares}")
        return "\n".join(lines)

    def _without_surrogates(self) -> SVAResult:
        """The same scale and design, for a comparison."""
        return replace(self, sv=self.sv.iloc[:, :0])

    def _per_sample(self) -> dict[str, Array]:
        factors = {} if self._size_factors is None else {"size_factors": self._size_factors[:, None]}
        return {"sv": self.sv.to_numpy(), "design": self._design.matrix, **factors}

    def _state(self) -> dict[str, Any]:
        """Everything that does not have a row for each sample."""
        return {
            "kind": "sva",
            "params": self.params,
            "features": self._features.state(),
            "frozen": vars(self._frozen),
            **self._probabilities,
            "confounding": {"terms": list(self.confounding.index), "shares": self.confounding.to_numpy()},
            "design": {"columns": self._design.columns, "terms": self._design.terms, "in_null": self._in_null},
            "depth": None if self._depth is None else asdict(self._depth),
            "raw_mean": self._raw_mean,
            "count": None if self.count is None else self.count._state(),
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any], per_sample: Mapping[str, Array], samples: pd.Index) -> SVAResult:
        design, confounding = state["design"], state["confounding"]
        return cls(
            sv_frame(per_sample["sv"], samples),
            pd.Series(confounding["shares"], index=list(confounding["terms"]), name="confounding", dtype=float),
            plain(state["params"]),
            None if state["count"] is None else NumSVResult._from_state(state["count"]),
            Features.from_state(state["features"]),
            Frozen(**state["frozen"]),
            {name: state[name] for name in ("pprob_gam", "pprob_b")},
            Design(per_sample["design"], list(design["columns"]), list(design["terms"])),
            np.asarray(design["in_null"], dtype=bool),
            None if state["depth"] is None else DepthReference(**state["depth"]),
            per_sample["size_factors"][:, 0] if "size_factors" in per_sample else None,
            state["raw_mean"],
        )


def sv_frame(values: Array, samples: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(values, index=samples, columns=[f"SV{index + 1}" for index in range(values.shape[1])])
