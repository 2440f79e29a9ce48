"""Devices, arrays and launches. This is the only package that imports wgpu, and it does so late."""
