"""Surrogate variable analysis, on views of arrays. Nothing here knows of containers."""
