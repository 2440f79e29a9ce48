"""Benchmarks. Each checks its results, and then times pywgsl and its peers in one run.

`python -m benchmarks` has the operators; `sweep`, `twins` and `runtime` are commands too.
"""
