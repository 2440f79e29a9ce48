"""Looking at a kernel without a GPU: its WGSL, its bindings, and its face in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..compiler.arguments import Target
from ..compiler.shader import Shader
from ..errors import CompileError


class Uniform(NamedTuple):
    """A field of the uniform struct, and its offset in bytes."""

    name: str
    type: str
    offset: int


class Binding(NamedTuple):
    """A buffer in bind group 0."""

    binding: int
    name: str
    access: str
    """"uniform", "read" or "read_write"."""
    type: str
    """As the WGSL declares it."""
    fields: tuple[Uniform, ...] = ()


def bindings_of(shader: Shader) -> list[Binding]:
    fields = tuple(Uniform(*each, 4 * k) for k, each in enumerate(shader.uniforms))
    storage = [
        Binding(number, each.name, "read_write" if each.written else "read", each.type)
        for number, each in enumerate(shader.bindings, 1)
    ]
    return [Binding(0, "params", "uniform", "Params", fields)] * bool(fields) + storage


class Inspectable(ABC):
    @abstractmethod
    def _example(self, target: Target) -> Shader:
        """The shader for contiguous arrays."""

    def _compiled(self, annotated: bool = False) -> Shader:
        try:
            return self._example(Target(annotated=annotated))
        except CompileError as error:
            raise error.with_traceback(None) from None

    @property
    def wgsl(self) -> str:
        """The shader for contiguous arrays, in standard WGSL. It needs no GPU."""
        return self._compiled().wgsl

    @property
    def bindings(self) -> list[Binding]:
        """The buffers of `.wgsl`: each one's `.binding`, `.name`, `.access`, `.type`, `.fields`."""
        return bindings_of(self._compiled())

    def _repr_html_(self) -> str:
        import html

        from pygments import highlight
        from pygments.formatters import HtmlFormatter
        from pygments.lexers import get_lexer_by_name

        try:
            text = self.wgsl
        except Exception as error:  # a prologue may raise anything
            return f"<pre>{html.escape(f'{self!r}: {error}')}</pre>"
        return highlight(text, get_lexer_by_name("wgsl"), HtmlFormatter(noclasses=True))
