"""Canonical correlation methods, on views of arrays. Nothing here knows of containers."""
