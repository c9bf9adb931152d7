"""Wording shared by errors, warnings and progress bars."""

from __future__ import annotations

import contextlib
import difflib
import inspect
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
_OWN_FRAMES = (str(Path(__file__).parent) + os.sep, contextlib.__file__)


class OmicsbridgeWarning(UserWarning):
    """Something about the data or the fit that changes how to read the result."""


class _Bar(tqdm):
    monitor_interval = 0  # a monitor thread would outlive the call, and R forks


def warn(message: str) -> None:
    """Warn, pointing at the first caller outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_OWN_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, OmicsbridgeWarning, stacklevel=level)


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Show a bar once the loop has run for a few seconds."""
    return iter(_Bar(items, desc=label, total=total, delay=3, mininterval=0.5, leave=False))


def quoted(name: object) -> str:
    return repr(name) if type(name) is str else repr(str(name)) if isinstance(name, str) else str(name)


def some(names: Iterable[Any], most: int = 4) -> str:
    listed = list(names)
    shown = ", ".join(map(quoted, listed[:most]))
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"


def not_found(name: object, what: str, known: Iterable[Any]) -> ValueError:
    """The error for a misspelt name, with the nearest known one."""
    choices = [str(choice) for choice in known if choice is not None]
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    if nearest:
        hint = f"Did you mean {nearest[0]!r}?"
    else:
        hint = f"There are: {some(choices, 8)}." if choices else "There are none."
    return ValueError(f"No {what} named {quoted(name)}. {hint}")


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{argument}` must be one of {some(choices, 12)}, not {quoted(value)}.")


def check_count(argument: str, value: Any, least: int = 1) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < least:
        raise ValueError(f"`{argument}` must be a whole number of at least {least}, not {quoted(value)}.")
    return int(value)


def check_fraction(argument: str, value: Any, *, auto: bool = False) -> Any:
    if auto and isinstance(value, str) and value == "auto":
        return value
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        alternative = ' or "auto"' if auto else ""
        raise ValueError(f"`{argument}` must be a number from 0 to 1{alternative}, not {quoted(value)}.")
    return float(value)


def check_positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (0 < float(value) < float("inf") or (or_zero and value == 0))
    ):
        raise ValueError(f"`{name}` must be a positive number, not {quoted(value)}.")
    return float(value)
