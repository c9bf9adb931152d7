"""Run a method's many fits, on folds or resamples: at once where that is quicker, and otherwise in turn."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from omicsbridge._cca.data.aligned import AlignedViews
from omicsbridge._cca.data.training import training_entries
from omicsbridge._cca.methods.base import Method
from omicsbridge._linalg.lazy_matrix import CACHED_ENTRIES
from omicsbridge._linalg.memory import has_room
from omicsbridge._linalg.padded_source import is_in_memory
from omicsbridge._linalg.threads import n_threads, results_of
from omicsbridge._progress import progress

_WORTH_THREADS = 2**15  # entries: a smaller fit is mostly Python, which runs on one thread at a time
_COPIES_PER_FIT = 10  # of the data in float64, with room for a search's own folds


@contextmanager
def running[R](
    jobs: Iterable[Callable[[], R]], count: int, label: str, aligned: AlignedViews, method: Method
) -> Iterator[Iterator[R]]:
    """The results of `count` fits of `method` to parts of `aligned`, in order."""
    with results_of(jobs, at_once=count > 1 and _suits_threads(aligned, method)) as results:
        yield progress(results, label, count)


def _suits_threads(aligned: AlignedViews, method: Method) -> bool:
    """Otherwise each fit has all the threads to itself, and only one is in memory."""
    if n_threads() == 1 or not method.fits_at_once or not all(map(is_in_memory, aligned.matrices)):
        return False
    entries = training_entries(aligned, method.trains_on_covariances(aligned))
    return _WORTH_THREADS <= entries <= CACHED_ENTRIES and has_room(8.0 * _COPIES_PER_FIT * entries * n_threads())
