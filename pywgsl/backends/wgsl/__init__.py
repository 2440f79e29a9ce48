"""Writes the finished IR as WGSL that a person would want to review."""
