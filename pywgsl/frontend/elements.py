"""The elements of arrays on the device, and their fields and components: loading and storing."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, cast

from .. import ir
from ..language import operators as ops
from ..language.datatypes import I32, U32, StructType, Type
from .builder import Builder, LimitError
from .conversions import as_int, operand
from .values import ArrayRef, Value, a_type, assemble, record_class, type_of


class Element(NamedTuple):
    """One element of an array, or a part of one, ready to be read or written."""

    array: ir.Array
    position: Value
    item: Type
    offset: int = 0
    """For a record's field, its first byte."""
    shape: tuple[int, ...] = ()
    indices: tuple[Value, ...] = ()
    """For a component or a row: the way to it, in a vector or matrix of that `shape`."""

    @property
    def is_whole(self) -> bool:
        return self.item is self.array.element

    def field(self, name: str) -> Element:
        if self.array.fields:
            return Element(own := self.array.fields[name], self.position, own.element)
        item, offset = cast(StructType, self.item).fields[name]
        return self._replace(item=item, offset=self.offset + offset)

    def component(self, index: Value) -> Element:
        shape, indices = self.shape or self.item.shape, (*self.indices, index)
        return self._replace(item=self.item.part, shape=shape, indices=indices)

    def marked(self, access: Any) -> Any:
        if not self.is_whole:
            access.part = self.item
        return access


def declared_array(b: Builder, space: str, element: Type, shape: tuple[int, ...]) -> ir.Array:
    """A `local` or `shared` array."""
    name = "shared" if space == "workgroup" else "local"
    array = ir.Array("", ir.Memory(name, space, element, math.prod(shape)), element, shape)
    if isinstance(element, StructType):
        fields = element.fields.items()
        array.fields = {key: declared_array(b, space, x.type.loaded, shape) for key, x in fields}
    b.arrays.append(array)
    return array


def stored_arrays(array: ir.Array) -> list[ir.Array]:
    return (
        [x for each in array.fields.values() for x in stored_arrays(each)]
        if array.fields
        else [array]
    )


def name_array(array: ir.Array, name: str) -> None:
    array.name = array.memory.name = name
    for key, each in (array.fields or {}).items():
        name_array(each, f"{name}_{key}")


def own_array(b: Builder, element: Type, shape: tuple[int, ...], name: str) -> ArrayRef:
    """A `local` array for the compiler's own use, which host code may have too."""
    name_array(array := declared_array(b, "local", element, shape), name)
    b.emit(ir.Zero(array))
    if not b.grid:
        b.host_arrays.add(array)
    return ArrayRef(array)


def _check_reachable(b: Builder, array: ir.Array, doing: str) -> None:
    if array not in b.host_arrays:
        b.need_device(f"{doing} an element of `{array.name}`")
    elif b.grid:
        raise b.error(
            "this `Rng` was made outside the parallel loop, so all threads would draw from it at "
            "once",
            "Make one for each thread, inside the loop: `rng = Rng(seed, i)`.",
            LimitError,
        )


def position_of(b: Builder, element: Element) -> ir.Expr:
    array, position, item, offset, shape, indices = element
    start = operand(b, position, I32)
    if element.is_whole:
        return start
    if indices and array.element.shape:  # which is then reached word by word
        b.parted[array] = None
    args = [start, *(operand(b, each, I32) for each in indices)]
    return b.bind(ir.Inside(array, args, offset, shape, item), f"{array.name}_index")


def load(b: Builder, element: Element) -> Value:
    array, position, item = element[:3]
    if isinstance(item, StructType):
        return assemble(record_class(item.cls), [load(b, element.field(x)) for x in item.fields])
    if array.memory.space != "table":
        _check_reachable(b, array, "reading")
    elif not isinstance(position, ir.Var):
        return array.memory.data[position]
    part = None if element.is_whole else item
    value = b.bind(ir.Load(array, position_of(b, element), part), f"{array.name}_value")
    value.literal = array.memory.unsigned
    return value


def storable(b: Builder, value: Value, element: Type, name: str) -> ir.Expr:
    if element in ops.NARROWINGS:
        if type_of(value) == U32:
            value = as_int(b, value, "this")
        least, most = element.scalar.limits
        if isinstance(value, int) and not least <= value <= most:
            raise b.error(f"{value} does not fit in {a_type(element)}")
    held = f", which holds {element}," if element != element.loaded else ""
    return operand(b, value, element.loaded, f"a value stored in `{name}`{held}")


def store(b: Builder, element: Element, value: Value) -> ir.Store:
    """A number, a vector or a matrix."""
    array = element.array
    if array.memory.space == "table":
        raise b.error(f"`{array.name}` is read-only", "To write an array, pass it as a parameter.")
    _check_reachable(b, array, "writing")
    stored = storable(b, value, element.item, array.name)
    return b.emit(element.marked(ir.Store(array, position_of(b, element), stored)))
