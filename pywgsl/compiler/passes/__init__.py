"""Checks and rewrites of the IR, one to a file. `pipeline` says in which order they run."""
