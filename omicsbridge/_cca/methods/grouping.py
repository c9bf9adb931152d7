"""What the methods that select groups of features share: settling, storing and ranking the groups."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from omicsbridge._cca.data.covariances import Covariances
from omicsbridge._cca.penalties.feature_groups import Groups, learn_groups
from omicsbridge._linalg.types import Array
from omicsbridge._types import Auto

from .base import Columns, Members


def settled_groups(given: Sequence[Members | Auto], covariances: Covariances, seed: int) -> tuple[Members, ...]:
    """Each view's groups, with those that were "auto" learnt."""
    groups = []
    for view, members in enumerate(given):
        sd = covariances.sd[view]
        if members == "auto":
            groups.append(learn_groups(covariances.factors[view], sd, seed))
        else:
            groups.append(_without_constant_features(members, sd > 0))
    return tuple(groups)


def _without_constant_features(members: Members, varies: Array) -> dict[str, Array]:
    kept = {name: positions[varies[positions]] for name, positions in members.items()}
    return {name: positions for name, positions in kept.items() if len(positions)}


def groups_state(groups: Sequence[Members]) -> dict[str, Any]:
    return {str(view): members_state(members) for view, members in enumerate(groups)}


def groups_from_state(state: Mapping[str, Any]) -> tuple[Members, ...]:
    return tuple(_members_from_state(state[str(view)]) for view in range(len(state)))


def members_state(members: Members) -> dict[str, Any]:
    """The groups' names are the user's text, so they are stored as values and not as keys."""
    return {
        "names": list(members),
        "sizes": np.array([len(positions) for positions in members.values()], dtype=int),
        "positions": np.concatenate([np.zeros(0, dtype=int), *members.values()]),
    }


def _members_from_state(state: Mapping[str, Any]) -> dict[str, Array]:
    *by_group, _ = np.split(state["positions"], np.cumsum(state["sizes"]))
    return dict(zip(map(str, state["names"]), by_group, strict=True))


class _Ranked(NamedTuple):
    view: str
    component: str
    group: str
    size: int
    n_selected: int
    norm: float
    rank: int


def group_tables(
    views: list[str], groups: list[Groups], coefficients: Sequence[Array], copies: Callable[[int, int], Array]
) -> dict[str, Columns]:
    """The named groups, ranked in each component; and their members. `copies` are of a view in a component."""
    ranking: list[_Ranked] = []
    for index, view in enumerate(views):
        own = groups[index]
        for component, weights in enumerate(coefficients[index].T):
            if own.names:
                ranking += _ranked(view, component, own, copies(index, component), weights)
    return {"groups": _as_columns(ranking, _Ranked._fields), "group_members": _members(views, groups)}


def _members(views: list[str], groups: list[Groups]) -> Columns:
    view_column: list[str] = []
    group_column: list[str] = []
    positions: list[int] = []
    for view, own in zip(views, groups, strict=True):
        n_in_named = own.edges[len(own.names)]
        view_column += [view] * n_in_named
        group_column += [own.names[group] for group in own.group_of[:n_in_named].tolist()]
        positions += own.members[:n_in_named].tolist()
    return {"view": view_column, "group": group_column, "position": positions}


def _ranked(view: str, component: int, groups: Groups, copies: Array, weights: Array) -> list[_Ranked]:
    # The penalty's copies sum to the weights, up to their scale.
    scale = np.linalg.norm(weights) / np.linalg.norm(np.bincount(groups.members, copies))
    norms = groups.norms(copies)[: len(groups.names)] * scale
    n_selected = np.add.reduceat(copies != 0, groups.edges[:-1])
    sizes = groups.sizes
    label = f"CC{component + 1}"
    return [
        _Ranked(view, label, groups.names[group], sizes[group], n_selected[group], norms[group], rank)
        for rank, group in enumerate(np.argsort(-norms, kind="stable"), start=1)
    ]


def _as_columns(rows: Sequence[tuple[object, ...]], names: Sequence[str]) -> Columns:
    return {name: [row[position] for row in rows] for position, name in enumerate(names)}
