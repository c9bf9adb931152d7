"""The only code that knows dense, sparse, backed and dask storage."""
