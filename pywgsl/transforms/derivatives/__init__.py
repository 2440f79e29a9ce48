"""Derivatives, as transforms from a function of the IR to another.

`functions.pushforward` is forward mode and `functions.pullback` reverse mode. Both take what the
front end emits, and give the same. A function may be host code with launches, or a loop's helper.

1. `normal` inlines the helpers that reach memory. For reverse mode it also removes jumps, and
   leaves each variable one assignment.
2. `activity` finds what lies between the arguments and the results, and gives each such array a
   *shadow* for its tangents or cotangents.
3. `forward` or `reverse` writes the derivative, with the rules of `stdlib.slopes`. Reverse mode
   keeps no values from one launch to the next: a backward launch computes them again. `loops`
   goes back through a loop from checkpoints, and `host` keeps copies of what is overwritten.
"""
