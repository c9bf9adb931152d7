"""All that the R package calls. Plain arrays go in and come out, and rpy2 is never imported."""

from __future__ import annotations

import warnings
from typing import Any

from .._linalg.threads import serial_blas
from .._messages import OmicsbridgeWarning
from . import drop_ins, verbs
from .marshalling import from_r, to_r


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run an entry point. Errors and warnings come back as text, for R to signal in its own terms."""
    answer: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught, serial_blas():
        warnings.simplefilter("always", OmicsbridgeWarning)
        try:
            answer["value"] = to_r((getattr(verbs, name, None) or getattr(drop_ins, name))(**from_r(arguments)))
        except (ValueError, TypeError, MemoryError, ImportError, OSError) as error:
            answer["error"] = str(error)
    return {**answer, "warnings": [str(w.message) for w in caught if issubclass(w.category, OmicsbridgeWarning)]}
