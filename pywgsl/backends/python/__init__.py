"""Writes the IR as Python. Host code and the simulator share `writer` and `numbers`."""
