"""Looking at a kernel without a GPU: its WGSL, its bindings, and its face in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ..errors import CompileError
from ..ir.target import PLAIN, Target
from ..runtime.shader import Binding

if TYPE_CHECKING:
    from ..backends.wgsl.module import Written


class Inspectable(ABC):
    @abstractmethod
    def _example(self, target: Target) -> Written:
        """The shader for contiguous arrays."""

    def _compiled(self, target: Target = PLAIN) -> Written:
        try:
            return self._example(target)
        except CompileError as error:
            raise error.with_traceback(None) from None

    @property
    def wgsl(self) -> str:
        """The shader for contiguous arrays, in standard WGSL. It needs no GPU."""
        return self._compiled().wgsl

    @property
    def bindings(self) -> list[Binding]:
        """The buffers of `.wgsl`: each one's `.binding`, `.name`, `.access`, `.type`, `.fields`."""
        return list(self._compiled().bindings)

    @property
    def tables(self) -> dict[str, bytes]:
        """What each binding of `.wgsl` that holds large constants has to contain, by its name."""
        return dict(self._compiled().tables)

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
