"""`@elementwise`: a function of scalars as a function of arrays, with NumPy's broadcasting."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, cast

import numpy as np

from ..caches import remember
from ..errors import CompileError
from ..frontend.guards import Guards
from ..frontend.source import keep_text
from ..frontend.values import HostArray, is_static, type_of
from ..ir.target import Target
from ..jit.derivatives import applying
from ..jit.host_arrays import check_writable, device_of, narrowed, write_back
from ..jit.inspection import Inspectable
from ..jit.kernel import kernel
from ..jit.parameters import ArrayArgument, ArrayParameter, Gathered, plain_number
from ..jit.pickling import reduced
from ..jit.planning import planned
from ..jit.stand_ins import example_array
from ..jit.tensors import any_followed
from ..language.annotations import annotations_of
from ..language.datatypes import (
    F32,
    I32,
    I32_MAX,
    I32_MIN,
    I64,
    U32,
    U32_MAX,
    U64,
    Type,
    array_of,
)
from ..language.elements import dtype_of, element_of, type_named_by
from ..language.primitive import host_value
from ..language.vectors import CLASSES
from ..runtime import strides as views
from ..runtime.array import DeviceArray, allocate, upload
from ..runtime.device import Driver
from ..runtime.strides import Shape
from ..runtime.tensors import is_tensor, like_tensor, needs_grad
from ..stdlib import arrays as in_kernels
from ..stdlib import mapping
from .runs import View, route_for, run_dtype, view_of
from .splitting import matching_pieces

_KINDS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


@dataclass(eq=False)
class _InRuns:
    """A call from host code. It goes in runs of 16 bytes, as it does outside a kernel."""

    is_stored_as_data = True
    function: Elementwise
    fixed: list[Any]
    """The operands and then `out`, as far as they are known at compile time."""
    passed: dict[int, Type]
    stored: Type

    @staticmethod
    def shape_for(shapes: Sequence[Any]) -> tuple[int, ...]:
        """Of the result, from those of the arrays. Their lengths may be symbolic."""
        rank = max(map(len, shapes))
        axes = zip(*[(1,) * (rank - len(x)) + tuple(x) for x in shapes], strict=True)
        return tuple(next((n for n in lengths if n != 1), 1) for lengths in axes)

    def __call__(self, device: Driver, boxed: frozenset[int], *values: Any) -> tuple[Any]:
        operands = list(self.fixed)
        for (k, type), value in zip(self.passed.items(), values, strict=True):
            operands[k] = value if isinstance(value, DeviceArray) else host_value(value, type)
        out = operands.pop()
        if out is None and boxed:  # a number on the device has no say in the result's type
            shapes = (x.shape for x in operands if isinstance(x, DeviceArray))
            out = allocate(device, np.broadcast_shapes(*shapes), dtype_of(self.stored))
        return (self.function(*operands, out=out),)


class Elementwise(Inspectable):
    """What `@elementwise` gives. Inside a kernel it is still the function of scalars."""

    __module__ = "pywgsl"

    def __init__(self, function: FunctionType) -> None:
        functools.update_wrapper(self, function)
        keep_text(function)
        self._function = function
        self._signature = inspect.signature(function, follow_wrapped=False)
        self._results: dict[Any, tuple[Type, Callable[[], bool], Guards]] = {}
        kernels = mapping.kernels_for(function)
        for each, suffix in zip(kernels, ("elements", "runs"), strict=True):
            functools.update_wrapper(each, function, assigned=("__doc__",), updated=())
            each.__name__ = f"{function.__name__.strip('<>')}_{suffix}"
        self._elements, self._runs = map(kernel, kernels)
        self._planned = planned(self._apply)
        self._whole = applying(self)
        """The call as one kernel, which PyTorch can follow."""
        # PyTorch 2.11 cannot trace an attribute that has `__get__`, as a kernel does.
        self._call_whole = self._whole.__call__

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, self._function, Elementwise)

    def _made_of(self) -> Any:
        return self._function

    def _inside_kernel(self, args: Sequence[Any], keywords: dict[str, Any], on_host: bool) -> Any:
        """On arrays it is a parallel loop, and else the function of scalars."""
        from ..frontend.variants import Deferred, Inlined

        if not on_host or not any(isinstance(x, HostArray) for x in (*args, *keywords.values())):
            return Inlined(self._function, args, keywords)
        bound = self._signature.bind(*args, **{k: x for k, x in keywords.items() if k != "out"})
        bound.apply_defaults()
        elements = {each.item for each in bound.args if isinstance(each, HostArray)}
        kinds = [array_of(x.item, 1) if isinstance(x, HostArray) else x for x in bound.args]
        found, _, guards = self._compiled_result(kinds)
        stored, out = _stored(found, elements), keywords.get("out")
        arguments = [self._function, CLASSES[stored], out, *bound.args]
        plain = Inlined(in_kernels.apply, arguments, guards=guards)
        given: list[Any] = [*bound.args, out]
        arrays = [each for each in given if isinstance(each, HostArray)]
        if not all(map(_is_operand, given)):
            return plain
        passed = [k for k, each in enumerate(given) if not is_static(each)]
        types = [getattr(given[k], "handle", given[k]).type for k in passed]
        fixed = [each if is_static(each) else None for each in given]
        run = _InRuns(self, fixed, dict(zip(passed, types, strict=True)), stored)
        result = (
            out.handle.type
            if isinstance(out, HostArray)
            else array_of(stored, max(len(x.shape) for x in arrays))
        )
        inputs = [(given[k], type) for k, type in zip(passed, types, strict=True)]
        return plain._replace(deferred=Deferred(run, (), inputs, arrays[0], [result]))

    def _with_function(self, function: FunctionType) -> Elementwise:
        return Elementwise(function)

    def __repr__(self) -> str:
        return f"<elementwise {self._function.__qualname__}>"

    def _example_types(self) -> list[Type]:
        """f32, unless a parameter is annotated otherwise."""
        annotations = annotations_of(self._function)
        return [type_named_by(annotations.get(name)) or F32 for name in self._signature.parameters]

    def _example_call(self) -> Any:
        arrays = (example_array(each, 1) for each in self._example_types())
        return self._whole, self._whole._interface.bind(*arrays)

    def _example(self, target: Target) -> Any:
        types = self._example_types()
        result = self._result([array_of(each, 1) for each in types])
        if any(each.paired for each in (result, *types)):
            out, *given = (example_array(each, 1) for each in (result, *types))
            return self._elements._example(target, [0, out, given])
        reads = tuple(("flat", CLASSES[each]) for each in types)
        out, *runs = (np.zeros(1, run_dtype(each, 4)) for each in (result, *types))
        return self._runs._example(target, [reads, CLASSES[result], 4, (4,), out, runs])

    def _result(self, operands: Sequence[Any]) -> Type:
        return self._compiled_result(operands)[0]

    def _compiled_result(self, operands: Sequence[Any]) -> tuple[Type, Callable[[], bool], Guards]:
        kinds = tuple(
            array_of(each.element, 1)
            if isinstance(each, ArrayArgument)
            else _type_of_operand(each) or each
            for each in operands
        )
        known = self._results.get(kinds)
        if known is None or not known[1]():
            from ..frontend.program import result_type

            try:
                found, guards = result_type(self._function, kinds)
            except CompileError as error:
                raise error.with_traceback(None) from None
            known = remember(self._results, kinds, (found, guards.checker(), guards), 256)
        return known

    def _typed(self, operands: list[Any], elements: set[Type]) -> tuple[list[Any], Type]:
        """The operands and the result's type. A plain int takes the type of what it meets."""

        def widened(value: Any, always: bool) -> Any:
            if type(value) is not int or (I32_MIN <= value <= I32_MAX and not always):
                return value
            if U64 in elements and value >= 0:
                return np.uint64(value)
            if U32 in elements and 0 <= value <= U32_MAX:
                return np.uint32(value)
            return float(value) if F32 in elements and not always else value

        operands = [widened(each, False) for each in operands]
        try:
            return operands, self._result(operands)
        except CompileError:
            if not {U32, U64} & elements:
                raise
        operands = [widened(each, True) for each in operands]
        return operands, self._result(operands)

    def __call__(self, *args: Any, out: Any = None, **keywords: Any) -> Any:
        """Apply the function. The result is the kind of array that the arguments are."""
        torch = sys.modules.get("torch")
        if torch is not None and out is None and not keywords:
            if torch.compiler.is_dynamo_compiling() or any_followed(args):
                return self._call_whole(*args)
        return self._planned(*args, out=out, **keywords)

    def _apply(self, *args: Any, out: Any, **keywords: Any) -> Any:
        names: Sequence[str] = list(self._signature.parameters)
        if keywords or len(args) != len(names):
            bound = self._signature.bind(*args, **keywords)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError("an @elementwise function cannot have keyword-only parameters")
            args, names = bound.args, [*names, *[names[-1]] * len(args)]
        operands = [_operand(value, name) for value, name in zip(args, names, strict=False)]
        arrays = [each for each in operands if isinstance(each, ArrayArgument)]
        operands, result = self._typed(operands, {each.element for each in arrays})
        shape = np.broadcast_shapes(*(each.array.shape for each in arrays))
        target = None if out is None else _output(out, result, shape)
        device = device_of([*arrays, target] if target else arrays)
        values = [_on_device(device, each) for each in operands]
        if target:
            self._into(device, target, values)
            return out
        result = _stored(result, {each.element for each in arrays})
        made = _allocate_like(device, shape, dtype_of(result), values)
        self._run(made, values)
        if any(type(each.array) is DeviceArray for each in arrays):
            return made
        tensors = [each.given for each in arrays if is_tensor(each.given)]
        return like_tensor(made.numpy(), tensors[0]) if tensors else made.numpy()

    def _into(self, device: Driver, target: ArrayArgument, values: list[Any]) -> None:
        out = target.array
        if type(out) is DeviceArray:
            others = (x for x in values if type(x) is DeviceArray and x._memory is out._memory)
            if all(view_of(x) == view_of(out) for x in others):
                return self._run(out, values)
        else:
            check_writable(target)
        # As in NumPy, every operand is read before an output that overlaps it is written.
        made = allocate(device, out.shape, dtype_of(target.element))
        self._run(made, values)
        if type(out) is DeviceArray:
            out[...] = made
        else:
            write_back(target, made.numpy())

    def _run(self, out: DeviceArray, values: list[Any]) -> None:
        values = [x.broadcast_to(out.shape) if type(x) is DeviceArray else x for x in values]
        for piece in matching_pieces(out, *values):
            self._launch(piece)

    def _launch(self, everything: Sequence[Any]) -> None:
        out = everything[0]
        route = route_for(
            tuple([view_of(x) if type(x) is DeviceArray else None for x in everything])
        )

        def seen(as_views: list[View | None]) -> list[Any]:
            return [
                DeviceArray(x._memory, *view) if view else x
                for x, view in zip(everything, as_views, strict=True)
            ]

        if route.covered:
            shape = route.elements[0].shape  # type: ignore[union-attr]
            self._runs(
                route.reads,
                CLASSES[cast(Type, element_of(out.dtype))],
                route.length,
                shape,
                *seen(route.runs),
            )
        if route.covered < out.size:
            self._elements(route.covered, *seen(route.elements))


def _is_operand(value: Any) -> bool:
    """Whether a value of the front end could be passed outside a kernel too."""
    type = value.item if isinstance(value, HostArray) else type_of(value)
    return type is type.scalar if type else value is None or isinstance(value, str)


def _type_of_operand(value: Any) -> Type | None:
    is_long = type(value) is int and not I32_MIN <= value <= I32_MAX
    return I64 if is_long else type_of(value)


def _stored(result: Type, elements: set[Type]) -> Type:
    """The type of a new result, for operands that hold these elements."""
    floats = {each for each in elements if each.scalar.kind == "f"}
    return floats.pop() if result is F32 and len(floats) == 1 else result


def _operand(value: Any, name: str) -> Any:
    value = plain_number(value)
    if value is None or isinstance(value, str) or ((found := type_of(value)) and not found.shape):
        return value
    call = Gathered({})
    ArrayParameter(Any, None).take(value, name, call)
    if call.arrays[0].element is not call.arrays[0].element.scalar:
        raise TypeError(f"`{name}` must hold scalars, not {call.arrays[0].element}")
    if needs_grad(value):
        raise ValueError(
            f"`{name}` requires grad, which needs only tensors and numbers, by position, and no "
            "`out`; else pass `.detach()`"
        )
    return call.arrays[0]


def _output(out: Any, result: Type, shape: Shape) -> ArrayArgument:
    target = _operand(out, "out")
    if not isinstance(target, ArrayArgument):
        raise TypeError(f"`out` must be an array, not {type(out).__name__}")
    if np.broadcast_shapes(shape, target.array.shape) != target.array.shape:
        raise ValueError(f"`out` has the shape {target.array.shape}, but the result has {shape}")
    if _KINDS[result.scalar.kind] > _KINDS[target.element.scalar.kind] or {
        result,
        target.element,
    } == {
        I32,
        U32,
    }:
        raise TypeError(f"`out` holds {target.element}, but the result is {result}")
    return target


def _on_device(device: Driver, operand: Any) -> Any:
    if not isinstance(operand, ArrayArgument):
        return operand
    array = operand.array
    if type(array) is DeviceArray:
        return array
    # An axis along which the host array only repeats itself is sent once.
    array = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    return upload(device, array, narrowed(operand._replace(array=array)))


def _allocate_like(
    device: Driver, shape: Shape, dtype: np.dtype[Any], values: list[Any]
) -> DeviceArray:
    """An output whose axes lie in the order of the first full-sized operand's, as in NumPy."""
    model = next((x for x in values if type(x) is DeviceArray and x.shape == shape), None)
    if model is None or model.contiguous or views.repeats(shape, model.strides):
        return allocate(device, shape, dtype)
    order = views.slowest_first(model.strides)
    return allocate(device, tuple(shape[axis] for axis in order), dtype).transpose(
        np.argsort(order).tolist()
    )


def elementwise(function: Callable[..., Any]) -> Elementwise:
    """Turn a function of scalars into a function of arrays, with broadcasting and `out=`.

    @elementwise
    def softplus(x):
        return x if x > 20.0 else math.log1p(math.exp(x))
    """
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"@elementwise goes directly on a Python function, not on {type(function).__name__}"
        )
    return Elementwise(function)
