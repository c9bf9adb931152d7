"""Timings and statistical studies. Run each as `python -m benchmarks.<name>` from the repository root."""
