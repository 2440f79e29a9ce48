"""What to say about the parts of Python, and of its libraries, that kernels do not have."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterable

TEXT_HINT = 'Write an f-string, as in `f"i is {i}"`.'
_USE_TUPLE = "Use a tuple, a `NamedTuple`, or a `local` array."
_NO_EXCEPTIONS = "Test the condition with `if`. A `raise` in a kernel surfaces on the host."
_PASS_IT = "Return the value from a helper, or keep it in an array."
_NO_ASYNC = "Kernels are synchronous; a call on device arrays already returns at once."
_NO_GENERATORS = "Return a tuple, or write the loop where the values are used."

SYNTAX: dict[str, tuple[str, str]] = {
    "Dict": ("a dict", _USE_TUPLE),
    "DictComp": ("a dict", _USE_TUPLE),
    "Set": ("a set", _USE_TUPLE),
    "SetComp": ("a set", _USE_TUPLE),
    "Try": ("`try`", _NO_EXCEPTIONS),
    "TryStar": ("`try`", _NO_EXCEPTIONS),
    "With": ("`with`", "Put the `with` block around the call of the kernel."),
    "AsyncWith": ("`async with`", _NO_ASYNC),
    "AsyncFor": ("`async for`", _NO_ASYNC),
    "AsyncFunctionDef": ("`async def`", _NO_ASYNC),
    "Await": ("`await`", _NO_ASYNC),
    "Yield": ("`yield`", _NO_GENERATORS),
    "YieldFrom": ("`yield from`", _NO_GENERATORS),
    "Import": ("`import`", "Import at the top of the module."),
    "ImportFrom": ("`import`", "Import at the top of the module."),
    "ClassDef": ("a class definition", "Define the class outside the kernel."),
    "TypeAlias": ("a `type` statement", "Define the alias outside the kernel."),
    "Global": ("`global`", f"Globals can be read without it, and never written. {_PASS_IT}"),
    "Nonlocal": ("`nonlocal`", _PASS_IT),
    "Delete": ("`del`", "Remove it: a kernel's names cost nothing once they are no longer used."),
    "TemplateStr": ("a template string", "Use an f-string in `print`, `raise` or `assert`."),
    "MatchClass": ("a class pattern", "Match on constants, or test with `isinstance`."),
    "MatchMapping": ("a mapping pattern", "Match on constants or tuples."),
    "MatchStar": ("a starred pattern", "Match a tuple of a fixed length."),
}


def syntax(node: ast.AST) -> tuple[str, str]:
    """The cause and the hint for a construct that has no meaning in a kernel."""
    kind = type(node).__name__
    what, hint = SYNTAX.get(kind, (f"Python's {kind} syntax", ""))
    return f"{what} cannot be used in a kernel", hint


_INDEX = "The parallel loop gives each thread its index: `for i in threads(n):`."
_GROUP = "Write `for group in workgroups(n, size=256):`; `local_id()` numbers its threads."
_REDUCE = (
    "Outside a parallel loop, use `pywgsl.array` or a method such as `x.sum()`. Or set "
    "`total = 0.0` before the loop, and write `total += x[i]` in it."
)
_ALLOCATE = "Use pywgsl's `zeros`, `empty` or `full` outside the loop, or `local(f32, n)` in it."

LINEAR_ALGEBRA = "Kernels have `det`, `inv`, `solve`, `norm`, `svd`, `eigh` and `eigvalsh`."

HABITS: dict[str, str] = {
    **dict.fromkeys(("threadIdx", "blockIdx", "blockDim", "gridDim", "program_id"), _GROUP),
    **dict.fromkeys(("tid", "grid", "global_id", "get_global_id", "arange"), _INDEX),
    **dict.fromkeys(("syncthreads", "__syncthreads", "debug_barrier"), "Write `barrier()`."),
    **dict.fromkeys(("sum", "mean", "prod", "max", "min", "amax", "amin", "cumsum"), _REDUCE),
    **dict.fromkeys(("argmax", "argmin", "std", "var", "any", "all"), _REDUCE),
    **dict.fromkeys(("zeros", "ones", "empty", "full"), _ALLOCATE),
    **dict.fromkeys(("str", "repr", "format"), TEXT_HINT),
    "ndindex": "Write `threads(shape)` for the parallel loop, and nested `range` loops inside it.",
    **dict.fromkeys(("zeros_like", "empty_like", "append", "extend", "pop", "copy"), _ALLOCATE),
    **dict.fromkeys(
        ("reshape", "ravel", "flatten", "T", "transpose", "view", "astype"),
        "Take the view before the parallel loop.",
    ),
    **dict.fromkeys(
        ("random", "rand", "randn", "uniform", "randint", "normal"),
        "Make a pywgsl `Rng(seed, i)` in the loop, and draw from that.",
    ),
    **dict.fromkeys(("map", "filter"), "Write a comprehension over a tuple, or a `for` loop."),
    **dict.fromkeys(("float64", "double", "complex128"), "Kernels compute in f32 and complex64."),
    **dict.fromkeys(("load", "store"), "Index the array: `y[i] = x[i]`."),
    "atomicAdd": "Write `atomic_add(array, index, value)`.",
    "bit_length": "Use `32 - count_leading_zeros(x)`.",
    "bit_count": "Use `count_one_bits(x)`.",
    "sorted": "Sort a `local` array in a loop.",
}
"""What to write instead, by the name of a function, attribute or variable from elsewhere."""


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, sorted(candidates), 1)
    return f"Did you mean `{close[0]}`?" if close else ""
