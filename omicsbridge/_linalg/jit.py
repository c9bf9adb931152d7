"""How every numba kernel is compiled. Imported on first use, as numba is slow to load.

Left to itself, numba caches beside the source, which may be an installed library, and fails if it can write nowhere.
"""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import intrinsic, overload, register_jitable

from omicsbridge._progress import compile_clock

_configuring = threading.Lock()

# numba renews a cached kernel when its own file changes, but not when that of a function which it calls does.
_CALLED_BY_OTHERS = (
    "_linalg/column_kernels.py",
    "_linalg/lanes.py",
    "_cca/penalties/thresholds.py",
    "_cca/solvers/bounded.py",
    "_cca/solvers/relaxation.py",
    "_cca/solvers/sweeps.py",
)
_SHARED_SOURCE = b"".join((Path(__file__).parents[1] / name).read_bytes() for name in _CALLED_BY_OTHERS)
_SHARED_KERNELS = f"{zlib.crc32(_SHARED_SOURCE):08x}"


class _CompileClock(event.Listener):
    """Tells the progress bars when numba is compiling, or loading what it has compiled."""

    def on_start(self, _: object) -> None:
        compile_clock.start()

    def on_end(self, _: object) -> None:
        compile_clock.stop()


event.register("numba:compiler_lock", _CompileClock())


def kernel[F: Callable[..., Any]](*, nogil: bool = True, **options: object) -> Callable[[F], F]:
    """A decorator like `numba.njit(**options)`, for a kernel that releases the GIL and is cached where that works."""
    jit = numba.njit(nogil=nogil, **options)

    def decorate(func: F) -> F:
        uncached = jit(func)
        folder = _writable_cache_folder()
        if folder is None or numba.config.DISABLE_JIT:
            return uncached
        cached = jit(func)
        if not _cache_in(folder, cached):
            return uncached
        _fall_back(cached, uncached)
        return cached

    return decorate


# These are compiled only as part of a kernel that calls them, and so have no cache of their own.
also_in_kernels = register_jitable
instruction = intrinsic


def stand_in(func: Callable[..., Any], choose: Callable[..., Callable[..., Any]]) -> None:
    """A kernel that calls `func` gets what `choose` returns. Both take the same arguments as `func`."""
    overload(func, strict=False)(choose)


def _writable_cache_folder() -> Path | None:
    try:
        folder = Path(numba.config.CACHE_DIR or _user_cache_folder() / "omicsbridge" / "numba").absolute()
        folder /= _SHARED_KERNELS
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError, RuntimeError:  # the second where the user has no home
        return None
    return folder


def _user_cache_folder() -> Path:
    named = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    if named:
        return Path(named)
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches"
    return Path.home() / ".cache"


def _cache_in(folder: Path, dispatcher: Any) -> bool:
    """Whether it worked. numba takes a folder only from its configuration, and reads that once for each kernel."""
    with _configuring:
        configured = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            dispatcher.enable_caching()
        except OSError, RuntimeError:
            return False
        finally:
            numba.config.CACHE_DIR = configured
    return Path(dispatcher.stats.cache_path).is_relative_to(folder)


def _fall_back(cached: Any, uncached: Any) -> None:
    """Have `cached` compile without its cache when that fails: on a full disk, or with a file that was cut short."""
    compile_with_cache = cached.compile

    def compile_somehow(signature: object) -> object:
        try:
            return compile_with_cache(signature)
        except OSError, EOFError, pickle.UnpicklingError:
            argument_types, _ = numba.core.sigutils.normalize_signature(signature)
            if argument_types not in cached.overloads:  # it is there if only the saving failed
                uncached.compile(signature)
                cached.add_overload(uncached.overloads[argument_types])
            return cached.overloads[argument_types].entry_point

    cached.compile = compile_somehow
