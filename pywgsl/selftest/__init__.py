"""`pywgsl selftest`: does this device, with this driver, give the right results?

Each of `traps`, `numbers`, `operators` and `loops` compares it with CPython or NumPy. `runner`
runs them in another process, and `report` writes what a bug report needs.
"""
