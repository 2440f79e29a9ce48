"""Benchmarks. Each checks its results, and then times pywgsl and its peers in one run.

`python -m benchmarks` has the plain kernels and the operators. `sweep`, `twins`, `programs`,
`gradients` and `runtime` are commands too.
"""
