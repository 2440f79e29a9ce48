"""Runs entry points without a driver, and finds their faults, races and reads of unwritten memory.

`translate` writes the front end's IR as Python, `memory` gives that code its arrays, and `launch`
runs its threads.
"""
