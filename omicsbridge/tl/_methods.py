"""Each CCA function's own keywords, checked and turned into a method. A result's `params` rebuild it too."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._cca.closed_form import Objective
from .._cca.method import Method, all_linked
from .._cca.ridge import Ridge
from .._containers.study import Study, per_view
from .._messages import check_fraction, some

Settings = Mapping[str, Any]


def _fractions(study: Study, settings: Settings, name: str) -> tuple[Any, ...]:
    return tuple(
        check_fraction(name, value, auto=True) for value in per_view(name, settings[name], study.names, "auto")
    )


def _cca(study: Study, settings: Settings) -> Method:
    if len(study.names) != 2:
        raise ValueError(f"`cca` takes two views, and there are {some(study.names, 8)}. Name two, or use `group_cca`.")
    return Ridge(_fractions(study, settings, "shrinkage"), Objective(all_linked(2)), additive=True)


BUILDERS: dict[str, Callable[[Study, Settings], Method]] = {"cca": _cca}
