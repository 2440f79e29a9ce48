"""Writes recorded work out for a browser."""
