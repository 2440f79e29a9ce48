"""Fuses the loops of array functions with each other, and with the author's own.

A *map* is a `threads` loop that does nothing but store one value at each point of an array. A
reduction is a map too, whose body has a `fold`. `jit/fuser.py` calls the passes:

1. `shapes` finds out which lengths and views are the same, though all are only known at run time.
2. `loops` reads a launch as a grid of points, and recognises maps.
3. `producers` replaces the loads of a temporary array with the body of the map that makes it.
4. `siblings` joins independent maps over the same points.
5. `teams` gives each row of a reduction to several threads.
"""

from __future__ import annotations

from ... import ir
from ..code import Compile
from .order import Order
from .producers import fuse_producers
from .shapes import Shapes
from .siblings import join_siblings


def fuse_loops(program: ir.Program, compile: Compile) -> None:
    host = program.host
    shapes = Shapes(host)
    for block in ir.blocks(host.body):
        order = Order(block, shapes)
        if len(order.nests) > 1:
            fuse_producers(order, host, compile)
            join_siblings(order, host)
        order.finish(host)
