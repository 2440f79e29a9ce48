"""Keeps compiled kernels on disk, so that a second process skips the compiler.

`world` describes what a compilation was given and what it read, in terms that mean the same in any
process. `encoding` turns the results into JSON, and `files` stores that. `programs` joins them.
Whatever one of these cannot handle is simply not cached.
"""
