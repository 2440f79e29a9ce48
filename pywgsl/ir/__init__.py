"""The typed, structured tree that the front end builds and every pass rewrites in place.

A `Program` is a host function. Its `Launch` statements run entry points, and both call helpers.
`validator` checks what holds of every tree, and `printer` shows one:

- Each expression has a type, and no operation converts its operands implicitly.
- Nodes are never shared, except `Var` and `Const`. A variable is its `Var` object: names are only
  suggestions to the writer.
- There are no declarations. A variable is assigned before it is read.
- An expression with an effect (an atomic, a barrier, a call that has one) is the whole value of its
  statement, so the order of effects is the order of statements.
- On the host an array is a value. On the device a function names the arrays that it uses.
- An entry point's parameters are its uniforms, which its helpers may read too.
- No function is recursive.
- A number that host code has from an array or a loop is an ordinary variable, until
  `transforms.residence` moves it to the device.

The front end emits one operation per statement, so each has its own span. `Slot` exists only until
it finishes, and several other nodes, such as `Position` and `Update`, until the pass for each.
"""

from .tree import *  # noqa: F403
from .walking import *  # noqa: F403
