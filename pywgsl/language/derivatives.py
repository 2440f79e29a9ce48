"""How a function says what its own derivative is."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from .primitive import F, device_only
from .types import Const

T = TypeVar("T")


def custom_vjp(backward: Callable[..., Any]) -> Callable[[F], F]:
    """Give a function, a kernel or a `@wgsl_function` its own rule for gradients.

    `backward(cotangent, result, *args)` returns one gradient, or None, for each argument. If it has
    a keyword-only `wanted`, that says for each argument whether its gradient will be used.

        @custom_vjp(lambda cotangent, result, x: cotangent)
        def rounded(x):
            return np.rint(x)
    """
    if not callable(backward):
        raise TypeError("custom_vjp takes the backward function: write @custom_vjp(backward)")

    def decorate(function: Any) -> Any:
        if hasattr(type(function), "_with_function"):
            return function._with_function(decorate(function._function))
        if not isinstance(function, FunctionType):
            raise TypeError(f"@custom_vjp goes on a function, not on {type(function).__name__}")
        # A copy, so that `backward` may differentiate the function that has no rule.
        parts = function.__name__, function.__defaults__, function.__closure__
        ruled = FunctionType(function.__code__, function.__globals__, *parts)
        for name in ("__module__", "__qualname__", "__doc__", "__annotations__", "__kwdefaults__"):
            setattr(ruled, name, getattr(function, name))
        ruled.__dict__.update(function.__dict__, backward=backward)
        return ruled

    return decorate


def stop_gradient(x: T) -> T:
    """`x`, as a constant to any derivative: a number, an array, or a tuple or record of them."""
    return x


def applied(function: Const[Any], *args: Any) -> Any:
    return function(*args)


def grad(function: Any, argnums: Any = 0, has_aux: bool = False) -> Any:
    """`grad`, in a kernel. So are the three below."""
    raise device_only("grad")


def value_and_grad(function: Any, argnums: Any = 0, has_aux: bool = False) -> Any:
    raise device_only("value_and_grad")


def vjp(function: Any, /, *args: Any) -> Any:
    raise device_only("vjp")


def jvp(function: Any, primals: Any, tangents: Any) -> Any:
    raise device_only("jvp")
