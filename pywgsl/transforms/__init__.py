"""Rewrites of the IR, one to a file. `jit.pipeline` says in which order they run."""
