"""How a built-in is declared: once, with its signature, its WGSL and its meaning on the host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from .datatypes import BOOL, C64, F32, I32, I64, U32, U64, ScalarType, Type
from .vectors import CLASSES

F = TypeVar("F", bound=Callable[..., Any])

FLOATS, INTEGERS, NUMBERS = (F32,), (I32, U32), (I32, U32, F32)
EVERYTHING, LONGS = (BOOL, *NUMBERS), (I64, U64)


@dataclass(eq=False)
class Primitive:
    """An operation that the compiler knows.

    A `signature` such as "T T u32 -> T" names concrete types, or these:

    - `T`: the common type of all `T` arguments. Its scalar is promoted until it is one of `over`,
      and its rank (0 for a scalar, 1 a vector, 2 a matrix) must be one of `ranks`.
    - `S`: the scalar of `T`.
    - `I`: integers in the shape of `T`.
    - `word`: an integer of either sign, taken as its 32 bits.

    The device's version is either `wgsl` (a function's name or an infix operator) or `body`, a
    function of scalars written in the language.
    """

    name: str
    signature: str
    host: Callable[..., Any]
    wgsl: str = ""
    body: Callable[..., Any] | None = None
    over: tuple[ScalarType, ...] = FLOATS
    ranks: tuple[int, ...] = (0, 1)
    on_integers: Primitive | None = None
    """What stands in for this primitive when `T` is made of integers."""
    instead: dict[Type, Primitive] = field(default_factory=dict)
    """The same for a type of two words, if it has another signature or meaning on the host."""
    pair_bodies: dict[Type, Callable[..., Any]] = field(default_factory=dict)
    """The version for each type of two words, where `wgsl` on the words would not be right."""
    collective: str = ""
    """"workgroup" or "subgroup" if the threads of one must all run this together, and "active" if
    it involves those of a subgroup that happen to."""
    objection: Callable[..., str | None] | None = None
    """Given the constant arguments (None for the others), says why WGSL would refuse them."""

    def __post_init__(self) -> None:
        parameters, result = self.signature.split("->")
        self.parameters = parameters.split()
        self.result = result.strip()

    def __repr__(self) -> str:
        return f"<built-in {self.name}>"

    def evaluate(self, arguments: Sequence[Any], result: Type) -> Any:
        """Compute on the host. Floats never raise; the result is a `host_value`."""
        with np.errstate(all="ignore"):
            return host_value(self.host(*arguments), result)


PRIMITIVES: dict[Any, Primitive] = {}
"""The primitive behind each Python function that a kernel may call."""
DECLARED: dict[Primitive, int] = {}
"""Every primitive, with how many before it have its name."""
_namesakes: Counter[str] = Counter()


def host_value(value: Any, type: Type) -> Any:
    """How the host holds a `type`: as Python's own number, but for those that wrap."""
    if type.shape:
        return CLASSES[type](value)
    if type.scalar.kind == "u":
        return CLASSES[type](int(value) & type.scalar.limits[1])
    return {F32: float, I32: int, BOOL: bool, I64: int, C64: complex}[type.scalar](value)


def declare(name: str, signature: str, *spellings: Any, **fields: Any) -> Primitive:
    """Declare a primitive for the Python functions `spellings`; the first is its host meaning."""
    fields.setdefault("host", spellings[0] if spellings else None)
    if "body" not in fields:
        fields.setdefault("wgsl", name)
    declared = Primitive(name, signature, **fields)
    DECLARED[declared] = _namesakes[name]
    _namesakes[name] += 1
    PRIMITIVES.update(dict.fromkeys(spellings, declared))
    return declared


def builtin(signature: str, *aliases: Any, **fields: Any) -> Callable[[F], F]:
    """Decorate the host meaning of one of WGSL's functions, named in snake case."""

    def decorate(function: F) -> F:
        first, *rest = function.__name__.split("_")
        if "body" not in fields:
            fields.setdefault("wgsl", first + "".join(word.title() for word in rest))
        declare(function.__name__, signature, function, *aliases, **fields)
        return function

    return decorate


def implements(signature: str, *spellings: Any, **fields: Any) -> Callable[[F], F]:
    """Decorate the device's version, written in the language, of Python's or NumPy's function."""

    def decorate(body: F) -> F:
        declare(body.__name__, signature, *spellings, body, body=body, **fields)
        return body

    return decorate


def extends(primitive: Primitive, *types: ScalarType) -> Callable[[F], F]:
    """Decorate a primitive's version, written in the language, for some types of two words."""

    def decorate(body: F) -> F:
        primitive.over += types
        primitive.pair_bodies |= dict.fromkeys(types, body)
        return body

    return decorate


def device_only(name: str) -> RuntimeError:
    return RuntimeError(f"{name}() only has a meaning inside a @kernel")


def wgsl_function(body: str) -> Callable[[F], F]:
    """Give a fully annotated Python function a hand-written WGSL body.

    Kernels call the WGSL, in which the parameters keep their names. The host calls the Python.

        @wgsl_function("return countOneBits(a ^ b);")
        def hamming(a: u32, b: u32) -> u32:
            return u32(int(a ^ b).bit_count())
    """
    if not isinstance(body, str):
        raise TypeError('wgsl_function takes the WGSL body: write @wgsl_function("return …;")')

    def decorate(function: F) -> F:
        function.__dict__["wgsl_body"] = body
        return function

    return decorate


def precise(function: F) -> F:
    """Make each float `+`, `-` and `*` that is written in a function round as it is written.

    Elsewhere a driver may regroup and fuse them, which undoes a compensated sum.
    """
    if not isinstance(function, FunctionType):
        raise TypeError(
            "@precise goes directly on a Python function, below @kernel or @elementwise"
        )
    function.__dict__["is_precise"] = True
    return function
