"""Chooses WGSL identifiers that stay as close to the author's names as WGSL allows."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable

# The keywords and reserved words of the WGSL specification, and the names that the writer uses.
RESERVED = frozenset(
    """
    alias break case const const_assert continue continuing default diagnostic discard else
    enable false fn for if let loop override requires return struct switch true var while NULL
    Self abstract active alignas alignof as asm asm_fragment async attribute auto await become
    binding_array cast catch class co_await co_return co_yield coherent column_major common
    compile compile_fragment concept const_cast consteval constexpr constinit crate debugger
    decltype delete demote demote_to_helper do dynamic_cast enum explicit export extends extern
    external fallthrough filter final finally friend from fxgroup get goto groupshared highp
    impl implements import inline instanceof interface layout lowp macro macro_rules match
    mediump meta mod module move mut mutable namespace new nil noexcept noinline nointerpolation
    non_coherent noncoherent noperspective null nullptr of operator package packoffset partition
    pass patch pixelfragment precise precision premerge priv protected pub public readonly ref
    regardless register reinterpret_cast require resource restrict self set shared sizeof smooth
    snorm static static_assert static_cast std subroutine super target template this
    thread_local throw trait try type typedef typeid typename typeof union unless unorm unsafe
    unsized use using varying virtual volatile wgsl where with writeonly yield array atomic
    bitcast bool f16 f32 f64 i16 i32 i64 u16 u32 u64 ptr sampler vec2 vec3 vec4 vec2f vec3f
    vec4f vec2i vec3i vec4i vec2u vec3u vec4u mat2x2f mat3x3f mat4x4f
    mat2x3f mat2x4f mat3x2f mat3x4f mat4x2f mat4x3f read read_write storage
    uniform workgroup private function workgroupBarrier storageBarrier workgroupUniformLoad
    atomicLoad atomicStore atomicAdd atomicMin atomicMax atomicAnd atomicOr atomicXor
    atomicExchange atomicCompareExchangeWeak
    """.split()  # noqa: SIM905
)


def _portable(letter: str) -> bool:
    """Whether every WGSL compiler's Unicode tables know this as part of an identifier."""
    if letter.isascii():
        return letter.isalnum() or letter == "_"
    return unicodedata.ucd_3_2_0.category(letter) in ("Ll", "Lu", "Lo") and letter.isidentifier()


def spelling(name: str, ascii: bool = False) -> str:
    kept = (
        x if _portable(x) and (x.isascii() or not ascii) else f"u{ord(x):x}"
        for x in name.strip("<>").replace(".", "_")
    )
    name = "".join(kept).lstrip("_")[:200]
    return name if name[:1].isalpha() else f"v{name}" if name else "unused"


class Namer:
    """Hands out names that differ from each other until they are released."""

    def __init__(self, taken: Iterable[str] = (), reserved: Container[str] = RESERVED) -> None:
        self.taken, self._reserved = set(taken), reserved
        self._next: Counter[str] = Counter()

    def claim(self, wanted: str, ascii: bool = False) -> str:
        name = base = spelling(wanted, ascii)
        if base in self._reserved:
            name = base + "_"
        while name in self.taken:
            self._next[base] += 1
            name = f"{base}_{self._next[base]}"
        self.taken.add(name)
        return name

    def release(self, names: Iterable[str]) -> None:
        self.taken.difference_update(names)


def comment(text: str) -> str:
    """A line comment. Whatever the text holds, it cannot end the line or reorder it on screen."""
    return ("// " + "".join(x if x.isprintable() else " " for x in text)).rstrip()
