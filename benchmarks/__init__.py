"""Accuracy, calibration and speed. docs/benchmarks.md describes each benchmark and holds its figures."""
