"""Speed measurements. Run them from the repository's root, as in `python -m benchmarks.forward`."""
