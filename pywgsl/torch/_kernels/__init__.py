"""The layers that earn a kernel of their own. Each takes `finish`, which fuses what follows it."""
