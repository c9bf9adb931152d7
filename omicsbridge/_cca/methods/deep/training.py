"""Train one network for each view, in PyTorch. Imported only when deep CCA runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import combinations, compress, pairwise
from typing import Protocol

import numpy as np
import torch

from omicsbridge._cca.data.correlations import mean_correlation, pair_sums
from omicsbridge._linalg.lazy_matrix import LazyMatrix
from omicsbridge._linalg.types import Array
from omicsbridge._messages import InputError
from omicsbridge._progress import progress

from .batches import Batches, Inputs, Rows, split_rows
from .outputs import correlate_outputs
from .sparse_input import SparseLinear, suits_sparse_input
from .torch_state import seeded, standard_settings, using_threads
from .user_networks import copy_to_train

_LEAST_STEPS_PER_CHECK = 8
_MOST_STEPS_PER_CHECK = 200
_LEAST_GAIN = 2e-3  # for a check to count as progress; a share of the score, once that is above 1
_WEIGHT_DECAY = 0.1
_WIDEST_AT_FULL_RATE = 128  # inputs
_LARGEST_GRADIENT = 5.0  # the loss is quartic in the outputs, so one batch's gradient can be huge
_LEAST_WIDTH_FOR_THREADS = 1000  # smaller layers run faster on one thread
_DIVERGED = -np.inf  # the score of networks whose outputs are no longer finite


class TrainingSettings(Protocol):
    """What training reads of the method's settings."""

    @property
    def hidden(self) -> Sequence[int]:
        """The widths of the built-in network's hidden layers."""

    @property
    def epochs(self) -> int: ...

    @property
    def batch_size(self) -> int: ...

    @property
    def learning_rate(self) -> float: ...

    @property
    def patience(self) -> int:
        """How many checks in a row may show no progress."""

    @property
    def validation(self) -> float:
        """The share of the samples that is set aside for the checks."""

    @property
    def device(self) -> str: ...

    @property
    def rng(self) -> int: ...

    @property
    def encoders(self) -> Sequence[torch.nn.Module | None]:
        """For each view, the user's own network, or None for the built-in one."""


def train_networks(
    matrices: Sequence[LazyMatrix], units: Array, n_outputs: int, settings: TrainingSettings
) -> tuple[list[torch.nn.Module], list[float]]:
    """The networks at their best validation score, on the CPU, and that score at each check."""
    device = torch.device(settings.device)
    widths = [matrix.shape[1] for matrix in matrices]
    n_threads = torch.get_num_threads() if max(widths) >= _LEAST_WIDTH_FOR_THREADS else 1

    pairs = zip(matrices, settings.encoders, strict=True)
    inputs = Inputs(matrices, [given is None and suits_sparse_input(matrix) for matrix, given in pairs], device)

    rng = np.random.default_rng(settings.rng)
    rows = split_rows(units, inputs.entries_per_row, settings.validation, rng)

    with standard_settings(device.type):
        batches = Batches(inputs, rows.training, size=settings.batch_size, rng=rng)
        check = _Check(inputs, rows.rotation, rows.validation)
        with seeded(settings.rng, device), using_threads(n_threads):
            networks = _new_networks(widths, n_outputs, settings)
            with_sparse_input = list(compress(networks, inputs.stay_sparse))
            for network in with_sparse_input:
                network[0] = SparseLinear(network[0])
            check.require_equal_outputs(networks.to(device))
            history = _train_until_stalled(networks, batches, check, settings)
            for network in with_sparse_input:
                network[0] = network[0].as_linear()
        return list(networks.cpu().eval()), history


def _new_networks(widths: Sequence[int], n_outputs: int, settings: TrainingSettings) -> torch.nn.ModuleList:
    networks = torch.nn.ModuleList()
    for width, given in zip(widths, settings.encoders, strict=True):
        if given is None:
            networks.append(_perceptron([width, *settings.hidden, n_outputs]))
        else:
            networks.append(copy_to_train(given))
    return networks


def _perceptron(widths: Sequence[int]) -> torch.nn.Sequential:
    """Linear layers with SiLU between them. `NetworkEncoder` runs the same in NumPy."""
    layers = []
    for n_inputs, n_outputs in pairwise(widths):
        layers.append(torch.nn.Linear(n_inputs, n_outputs))
        layers.append(torch.nn.SiLU())
    return torch.nn.Sequential(*layers[:-1])


def _train_until_stalled(
    networks: torch.nn.ModuleList, batches: Batches, check: _Check, settings: TrainingSettings
) -> list[float]:
    """The score at each check. The networks are left with the weights of the best one."""
    history: list[float] = []
    best_weights = deepcopy(networks.state_dict())
    best_score = -np.inf
    score_to_beat = -np.inf
    n_stalled = 0
    for _ in progress(_train_between_checks(networks, batches, settings), "Training"):
        score = check.score(networks)
        history.append(score)
        if score > best_score:
            best_score = score
            best_weights = deepcopy(networks.state_dict())
        if score > score_to_beat:
            score_to_beat = score + _LEAST_GAIN * max(score, 1)
            n_stalled = 0
        else:
            n_stalled += 1
        if n_stalled >= settings.patience or score == _DIVERGED:
            break
    networks.load_state_dict(best_weights)
    return history


def _train_between_checks(
    networks: torch.nn.ModuleList, batches: Batches, settings: TrainingSettings
) -> Iterator[None]:
    """Pauses for a check after each epoch; less often if epochs are very short, and more often if very long."""
    parameters = list(networks.parameters())
    optimiser = torch.optim.AdamW(_with_rates(networks, settings), weight_decay=_WEIGHT_DECAY, fused=True)
    unchecked_steps = 0
    for _ in range(settings.epochs):
        for batch in batches:
            if unchecked_steps == 0:
                networks.train()  # a check leaves them in evaluation mode
            optimiser.zero_grad()
            outputs = [network(inputs) for network, inputs in zip(networks, batch, strict=True)]
            eckart_young_loss(outputs).backward()
            torch.nn.utils.clip_grad_norm_(parameters, _LARGEST_GRADIENT, foreach=True)
            optimiser.step()
            unchecked_steps += 1
            if unchecked_steps == _MOST_STEPS_PER_CHECK:
                unchecked_steps = 0
                yield
        if unchecked_steps >= _LEAST_STEPS_PER_CHECK:
            unchecked_steps = 0
            yield
    if unchecked_steps > 0:
        yield


def _with_rates(networks: torch.nn.ModuleList, settings: TrainingSettings) -> list[dict[str, object]]:
    """Adam moves every weight about as far, so a unit with more inputs would move further, and soon be saturated."""
    groups: list[dict[str, object]] = []
    for network, given in zip(networks, settings.encoders, strict=True):
        parameters = list(network.parameters())
        if given is None:
            first_weights = parameters.pop(0)
            n_inputs = first_weights.numel() // len(parameters[0])  # the layer's bias has a value for each unit
            share = min(_WIDEST_AT_FULL_RATE / n_inputs, 1)
            groups.append({"params": [first_weights], "lr": settings.learning_rate * share})
        groups.append({"params": parameters, "lr": settings.learning_rate})
    return groups


def eckart_young_loss(outputs: Sequence[torch.Tensor]) -> torch.Tensor:
    """|V|^2 - 2 trace(C), for the outputs' mean covariance V within a view and C between two (Chapman et al. 2024).

    It is least at the canonical subspace. It inverts nothing, so any batch gives a finite value.
    """
    root_df = max(len(outputs[0]) - 1, 1) ** 0.5
    centred = [(part - part.mean(dim=0)) / root_df for part in outputs]
    traces = [(first * second).sum() for first, second in combinations(centred, 2)]
    within: torch.Tensor = sum(part.T @ part for part in centred) / len(centred)
    return (within * within).sum() - 2 * sum(traces) / len(traces)


class _Check:
    """Judges the networks on the validation samples; or, without any, on training samples."""

    def __init__(self, inputs: Inputs, rotation_rows: Array, validation_rows: Array) -> None:
        self._rotation_inputs = inputs.load(rotation_rows)
        if len(validation_rows):
            self._validation_inputs = inputs.load(validation_rows)
        else:
            self._validation_inputs = self._rotation_inputs

    def require_equal_outputs(self, networks: torch.nn.ModuleList) -> None:
        outputs = _outputs(networks, self._validation_inputs)
        shapes = [part.shape for part in outputs]
        if outputs[0].ndim != 2 or len(set(shapes)) > 1:
            raise InputError(
                "unequal_encoder_outputs",
                "All `encoders` must give vectors of one length, at least `n_comps`; they give {shapes}.",
                shapes=str([shape[1:] for shape in shapes]),
            )

    def score(self, networks: torch.nn.ModuleList) -> float:
        """The sum of squared correlations that the training samples' linear CCA reaches on the validation samples."""
        training = _outputs(networks, self._rotation_inputs)
        validation = _outputs(networks, self._validation_inputs)
        if not all(np.isfinite(part).all() for part in training + validation):
            return _DIVERGED
        directions, _ = correlate_outputs(training, training[0].shape[1])
        if not len(directions.values):
            return 0.0
        variates = [part @ weights for part, weights in zip(validation, directions.weights, strict=True)]
        correlations = mean_correlation(pair_sums(variates))
        return float(np.square(np.maximum(correlations, 0)).sum())


def _outputs(networks: torch.nn.ModuleList, inputs: Sequence[Rows]) -> list[Array]:
    networks.eval()
    with torch.no_grad():
        tensors = [network(part) for network, part in zip(networks, inputs, strict=True)]
        return [tensor.cpu().numpy().astype(np.float64) for tensor in tensors]
