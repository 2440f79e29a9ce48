"""Calls of kernels: their arguments, the compiler's stages, and the caches between."""
