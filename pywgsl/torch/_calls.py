"""Reads one node of a graph: which rule serves it, and with what arguments."""

from __future__ import annotations

import functools
import inspect
from typing import Any, cast

import torch
from torch.fx import Node

from .. import array as xp
from . import _aten, _pointwise
from ._kernels.attention import WIDEST
from ._values import DTYPES, SYMBOLIC, Name, Step, Unsupported, held, leaves

_IGNORED = {"layout", "device", "pin_memory", "memory_format", "non_blocking", "dtype"}
_OWN = {"pywgsl::grid_sample": "ops.grid_sample", "pywgsl::index_select": "ops.index_select"}
_OWN |= {"pywgsl::avg_pool2d": "ops.avg_pool2d", "pywgsl::minimum": "ops.minimum"}
_FAR = 2**31 - 1


def operator_of(node: Node) -> str:
    """The name of an ATen operator, without its overload; else an empty string."""
    if node.target is torch.ops.aten.view.dtype:  # which is no reshape
        return "view_dtype"
    schema = getattr(node.target, "_schema", None)
    return schema.name.removeprefix("aten::") if schema and "aten::" in schema.name else ""


def name_of(node: Node) -> str:
    """For a message. PyTorch wraps an operator that may raise."""
    return str(node.args[1] if str(node.target) == "with_effects" else node.target)


def arguments_of(node: Node) -> dict[str, Any]:
    """All of them by name, with `x` for `self`."""
    found = {}
    for k, each in enumerate(node.target._schema.arguments):  # type: ignore[union-attr]
        value = (
            node.args[k] if k < len(node.args) else node.kwargs.get(each.name, each.default_value)
        )
        found["x" if each.name == "self" else each.name] = value
    return found


def fake_of(value: Any) -> Any:
    return value.meta.get("val") if isinstance(value, Node) else value


def check_types(node: Node) -> None:
    for each in leaves([fake_of(x) for x in (node, *node.all_input_nodes)]):
        if isinstance(each, torch.Tensor):
            if each.dtype not in DTYPES or each.layout is not torch.strided:
                raise Unsupported(
                    f"{node.target} on {each.dtype if each.dtype not in DTYPES else each.layout}"
                )
            if each.ndim > 8:
                raise Unsupported(f"{node.target} on more than 8 axes")


def _taken(node: Node, given: dict[str, Any], names: Any) -> dict[str, Any]:
    """The arguments that a rule takes. It is no use if another one matters."""
    for each in node.target._schema.arguments:  # type: ignore[union-attr]
        name = "x" if each.name == "self" else each.name
        if name not in names and name not in _IGNORED:
            if not each.has_default_value() or given[name] != each.default_value:
                raise Unsupported(f"{node.target} with its argument `{name}`")
    return {name: value for name, value in given.items() if name in names}


@functools.cache
def _scalar_function(name: str) -> tuple[str, Any] | None:
    if name in _pointwise.FROM_ARRAYS:
        return f"xp.{_pointwise.FROM_ARRAYS[name]}", getattr(xp, _pointwise.FROM_ARRAYS[name])
    found = getattr(_pointwise, name, None)
    is_own = inspect.isfunction(found) and found.__module__ == _pointwise.__name__
    return (f"scalar.{name}", found) if is_own else None


def is_pointwise(node: Node) -> bool:
    return _scalar_function(operator_of(node)) is not None


def pointwise(node: Node) -> tuple[str, list[Any]]:
    """A call on scalars, with a field for each of the operands, which it also gives."""
    text, function = cast(Any, _scalar_function(name := operator_of(node)))
    given, parameters = arguments_of(node), inspect.signature(function).parameters
    count = sum(each.kind is not each.KEYWORD_ONLY for each in parameters.values())
    options = [key for key, each in parameters.items() if each.kind is each.KEYWORD_ONLY]
    given = _taken(node, given, [*list(given)[:count], *options])
    operands, parts = list[Any](), list[str]()
    for key, value in given.items():
        if key in options or value is None or (key == "exponent" and isinstance(value, int)):
            if isinstance(value, Node):
                raise Unsupported(f"{node.target} with a `{key}` that changes")
            parts.append(f"{key}=" * (key in options) + Step(name, []).text(value))
        else:
            parts.append(f"{{{len(operands)}}}")
            operands.append(value)
    return f"{text}({', '.join(parts)})", operands


def _work_type(node: Node, operands: list[Any]) -> str:
    """A comparison works in the type of its operands, and any other in that of its result."""
    fakes, dtype = list(map(fake_of, operands)), fake_of(node).dtype
    if dtype is torch.bool and operator_of(node) != "where":
        plain = [x.node.pytype(0) if isinstance(x, SYMBOLIC) else x for x in fakes]
        dtype = torch.result_type(plain[0], plain[-1])
    return held(torch.float32 if dtype is torch.float64 else dtype)


def _extras(node: Node, name: str, given: dict[str, Any]) -> dict[str, Any]:
    """What a rule needs to know at compile time, and only the graph does."""
    result, x = fake_of(node), fake_of(next(iter(given.values())))
    found: dict[str, Any] = {"rank": 3 if "3d" in name else 2}
    if isinstance(result, torch.Tensor):
        found["dtype"] = Name(held(result.dtype))
        found["is_fixed"] = all(isinstance(n, int) for n in result.shape[-2:])
    else:
        used = {each.args[1] for each in node.users}
        found["wanted"] = [k in used for k in range(len(result))]
    if name == "squeeze":
        axes = leaves(given.get("dim", list(range(x.ndim))))
        found["dim"] = [
            k for k in axes if x.ndim and isinstance(x.shape[k], int) and x.shape[k] == 1
        ]
    if name in ("slice", "slice_scatter"):  # where PyTorch writes the greatest int64 for no end
        ends = ((key, given[key]) for key in ("start", "end") if isinstance(given[key], int))
        found |= {key: min(max(at, -_FAR), _FAR) for key, at in ends}
    if name.startswith(("index", "_unsafe_index")) and "indices" in given:
        kinds = [fake_of(each).dtype for each in given["indices"] if each is not None]
        if torch.uint8 in kinds or (torch.bool in kinds and not name.endswith("put")):
            raise Unsupported(f"{node.target} with a mask")
    if "attention" in name:
        found["widths"] = widths = [fake_of(given[key]).shape[-1] for key in ("query", "value")]
        if found["wanted"][1] or not fits_attention(widths):
            raise Unsupported(f"{node.target} of this size")
    return found


def fits_attention(widths: list[Any]) -> bool:
    return all(isinstance(n, int) and n > 0 for n in widths) and sum(widths) <= WIDEST


def expression(node: Node, step: Step, value_of: Any) -> str:
    """`value_of` gives what stands for each argument."""
    check_types(node)
    name, schema = operator_of(node), getattr(node.target, "_schema", None)
    if schema and schema.name in _OWN:
        step.is_alone = schema.name != "pywgsl::minimum"
        args = (step.text(value_of(each)) for each in arguments_of(node).values())
        return f"{_OWN[schema.name]}({', '.join(args)})"
    if is_pointwise(node):
        call, operands = pointwise(node)
        names = [f"x{k}" for k in range(len(operands))]
        parts = [f"lambda {', '.join(names)}: {call.format(*names)}", _work_type(node, operands)]
        parts += [held(fake_of(node).dtype), *(step.text(value_of(x), False) for x in operands)]
        return f"aten.each({', '.join(parts)})"
    if name not in _aten.RULES:
        raise Unsupported(name_of(node))
    rule, given, step.is_alone = _aten.RULES[name], arguments_of(node), name in _aten.ALONE
    known = inspect.signature(rule).parameters
    given = _taken(node, given, known) | {
        k: x for k, x in _extras(node, name, given).items() if k in known
    }
    texts = (f"{key}={step.text(value_of(x), name != 'embedding')}" for key, x in given.items())
    return f"aten.{rule.__name__}({', '.join(texts)})"
