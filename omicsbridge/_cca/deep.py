"""Deep CCA (Andrew et al. 2013): a network for each view, then the linear solver on their outputs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from .._linalg.memory import require_memory
from .._linalg.types import Array
from .closed_form import Directions, Objective
from .cohort import Cohort
from .method import UNSTORED, Method, Solution, all_linked
from .networks import NetworkEncoder, require_torch
from .problem import Problem
from .ridge import solve_ridge
from .training import Training

_LEAST_OUTPUTS = 4


def correlate_outputs(outputs: list[Array], k: int) -> tuple[Directions, list[Array]]:
    """Linear CCA of the networks' outputs, and their means. A slight ridge covers outputs that have collapsed."""
    means = [part.mean(axis=0) for part in outputs]
    centred = np.hstack(outputs) - np.concatenate(means)
    problem = Problem.from_covariance(centred.T @ centred / (len(centred) - 1), [part.shape[1] for part in outputs])
    ridges = [1e-3 * float(sd @ sd) / len(sd) + 1e-30 for sd in problem.sd]
    return solve_ridge(
        problem, [r / (1 + r) for r in ridges], k, Objective(all_linked(len(outputs)), len(outputs) > 2)
    ), means


@dataclass(frozen=True)
class Deep(Method):
    linear: ClassVar[bool] = False
    nested: ClassVar[bool] = False
    hidden: tuple[int, ...]  # the layers' widths, the same for every view
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int
    validation: float
    device: str
    rng: int
    encoders: tuple[Any, ...] = field(metadata=UNSTORED)

    def check(self, cohort: Cohort) -> None:
        torch = require_torch()
        if self.device.startswith("cuda") and not torch.cuda.is_available():
            raise ValueError(f'`device` is {self.device!r}, but PyTorch finds no CUDA device. Use "cpu".')
        size = 4.0 * sum(cohort.widths) * (6 * max(self.hidden, default=16) + 3 * min(self.batch_size, cohort.n))
        require_memory(size, "Training the networks", "Lower `hidden` or `batch_size`, or select features.")

    def most_components(self, cohort: Cohort) -> int:
        return min(cohort.n_free - 1, *(self.hidden or cohort.n_varying))

    def fit(self, training: Training, k: int, *, start: Solution | None = None, rough: bool = False) -> Solution:
        from .network_training import train_networks

        inputs = [
            np.flatnonzero(sd > 0) if module is None else np.arange(len(sd))
            for sd, module in zip(training.problem.sd, self.encoders, strict=True)
        ]
        views = [view.along(1, kept) for view, kept in zip(training.views, inputs, strict=True)]
        modules, history = train_networks(views, training.cohort.unit_codes, max(k, _LEAST_OUTPUTS), self)
        encoders = []
        for kept, module, given, view in zip(inputs, modules, self.encoders, training.views, strict=True):
            arrays = {str(index): tensor.numpy().copy() for index, tensor in enumerate(module.state_dict().values())}
            encoder = NetworkEncoder(
                kept, arrays, given is None, np.zeros((0, 0)), np.zeros(0), None if given is None else module
            )
            width = encoder.outputs(view.along(0, slice(0, 2))).shape[1]
            encoders.append(replace(encoder, rotation=np.eye(width), offset=np.zeros(width)))
        found, means = correlate_outputs([e.encode(view) for e, view in zip(encoders, training.views, strict=True)], k)
        encoders = [
            replace(e, rotation=w, offset=mean @ w) for e, w, mean in zip(encoders, found.weights, means, strict=True)
        ]
        params = {**self.settings(), "n_epochs": len(history), "best_epoch": int(np.argmax(history)) + 1}
        return Solution(encoders, found.values, params, {"training": {"validation_score": history}})
