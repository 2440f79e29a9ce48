"""Evaluates attributes: of arrays, vectors, records and compile-time objects."""

from __future__ import annotations

import ast
import inspect
from types import FunctionType, ModuleType

import numpy as np

from .. import ir
from ..language import intrinsics
from ..language.elements import class_of, dtype_of, type_named_by
from ..language.vectors import swizzle_indices
from ..runtime.namespace import METHODS, array_function, instead_of
from . import arithmetic, host_arrays, numpy_forms, outside, unsupported
from .conversions import static_value
from .evaluator import Evaluator, rule
from .guards import MISSING
from .unsupported import did_you_mean
from .values import (
    AnyArray,
    HostArray,
    Method,
    Range,
    Transient,
    Tree,
    Value,
    describe,
    field_names,
    is_static,
    type_of,
)


@rule(ast.Attribute)
def _attribute(e: Evaluator, node: ast.Attribute) -> Value:
    base, name = e.visit(node.value), e.scope.code.mangled(node.attr)
    e.trace(node, base)
    return known_attribute(e, base, name)


def known_attribute(e: Evaluator, base: Value, name: str) -> Value:
    b, value = e.b, attribute_of(e, base, name)
    if value is MISSING:
        known = ["shape", "ndim", "size", "dtype"] if isinstance(base, AnyArray) else dir(base)
        hint = did_you_mean(name, [] if isinstance(base, ir.Var) else known)
        if not isinstance(base, ModuleType):
            hint = unsupported.HABITS.get(name, hint)
        if isinstance(base, HostArray) and not b.grid and (instead := instead_of(name)):
            hint = f"Use `{instead}`."
        if type_of(base) and name in ("astype", "to", "item"):
            hint = "An element is a plain number. Convert it with `int(...)` or `float(...)`."
        raise b.error(f"{describe(base)} has no attribute `{name}` in a kernel", hint)
    return value


def attribute_of(e: Evaluator, base: Value, name: str) -> Value:
    b, found = e.b, type_of(base)
    if isinstance(base, AnyArray):
        if name in ("size", "nbytes"):
            return arithmetic.multiply(b, *base.shape, 1 if name == "size" else base.item.nbytes)
        if name in ("strides", "offset", "contiguous"):
            return host_arrays.layout_fact(b, base, name)
        facts = {"shape": base.shape, "ndim": len(base.shape), "dtype": class_of(base.item)}
        facts |= {"itemsize": base.item.nbytes, "device": host_arrays.HostDevice()}
        if isinstance(base, HostArray) and name in (*host_arrays.METHODS, "T"):
            return (
                host_arrays.transpose(b, base)
                if name == "T"
                else Method(host_arrays.METHODS[name], base)
            )
        if isinstance(base, HostArray) and name in (*METHODS, "item", "mT"):
            function = array_function(name)
            return e.call(function, [base], {}) if name == "mT" else Method(function, base)
        return facts.get(name, MISSING)
    if found and len(found.shape) == 1 and (picked := swizzle_indices(name, found.shape[0])):
        if isinstance(base, ir.Var):
            return arithmetic.swizzle(b, base, picked)
        return (
            getattr(base, name) if len(picked) > 1 else static_value(base[picked[0]], found.scalar)
        )
    if found and len(found.shape) == 2 and name == "T":
        return arithmetic.apply(b, intrinsics.TRANSPOSE, base)
    if found and found.shape and name in (*numpy_forms.METHODS, "shape"):
        return found.shape if name == "shape" else Method(numpy_forms.METHODS[name], base)
    if found and name in ("real", "imag"):
        return e.call(getattr(np, name), [base], {})
    if found and name in ("conjugate", "conj"):
        return Method(np.conjugate, base)
    if isinstance(base, host_arrays.HostDevice):
        return host_arrays.HostDevice(is_limits=True) if name == "limits" else MISSING
    if name in ("itemsize", "kind", "name") and (named := type_named_by(base)):  # as of a dtype
        return getattr(dtype_of(named), name)
    if isinstance(base, Range):
        return base.parts().get(name, MISSING)
    if name in (field_names(type(base)) or ()):
        return getattr(base, name)
    if isinstance(base, (ir.Var, Tree, Transient, list)) or (found and found.shape):
        return MISSING
    member = inspect.getattr_static(type(base), name, None)
    if isinstance(member, property) and not is_static(base):
        e.watch().read(type(base), name)
        return e.call(member.fget, [base], {})
    if field_names(type(base)) is not None and not isinstance(member, property):
        value = outside.attribute(b, e.watch(), type(base), name)
        return Method(value, base) if isinstance(member, FunctionType) else value
    return outside.attribute(b, e.watch(), base, name)
