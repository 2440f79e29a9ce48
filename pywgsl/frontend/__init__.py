"""A partial evaluator from Python's syntax to the IR.

Evaluating an expression gives a *value* (see `values`), and emits statements for whatever has to
happen at run time. What is known at compile time is simply computed, so branches on it vanish and
loops over it unroll.
"""
