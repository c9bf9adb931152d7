"""Refuse a job before it exhausts memory."""

from __future__ import annotations

from pathlib import Path

_ALWAYS_FITS = 2**27
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := available_bytes()):
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
