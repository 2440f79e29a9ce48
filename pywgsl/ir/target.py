"""What a shader is written for: a dialect, and the way each array lies in its buffer."""

from __future__ import annotations

from typing import NamedTuple


class Layout(NamedTuple):
    """How an array lies in its buffer.

    The launch supplies the array's strides if `strided`, and then its offset if `offset`, counted
    in elements. If `gathered`, WGSL cannot address the elements whole, and
    these count words and include the element's own axes.
    """

    strided: bool = False
    offset: bool = False
    gathered: bool = False
    wide: bool = False
    """Whether each i32 is the low word of an int64, whose high word a store has to set too."""
    owned: bool = False
    """Whether each word, of elements that share words, is written by one thread at most."""
    contended: bool = False
    """Whether several threads may update one element."""
    shares: int | None = None
    """The earlier array of the launch whose memory this one is in, if any."""
    ragged: bool = False
    """Whether its binding ends within the 16 bytes that hold its last element."""
    room: int = 0
    """The words of workgroup memory that it may have for its atomics, if it fits in those."""


class Target(NamedTuple):
    """The dialect to write. The default is standard WGSL, which any browser takes."""

    float_atomics: bool = False
    """Whether `atomic<f32>` exists, as it does in wgpu on some adapters."""
    halves: bool = False
    """Whether arrays can hold f16, with `enable f16;`."""
    immediates: int = 0
    """Uniforms of up to so many bytes go with the launch itself, and not through a buffer."""
    subgroups: bool = False
    """Whether the compiler's own code may use them, even where threads have diverged."""
    tuned: bool = False
    """Whether `threads` loops are rewritten for speed."""
    standard: bool = True
    """False for wgpu itself, which refuses the `enable subgroups;` that browsers need."""
    clamp_indices: bool = False
    """Whether to keep indices into shared and local arrays in range: OpenGL does not."""
    llvmpipe: bool = False
    """Whether to guard against that driver's loops, which old versions miscount and cut short."""
    nvidia: bool = False
    """Whether to guard against that driver's nested integer `min` and `max`."""
    checked: bool = False
    """Whether faults are looked for and reported."""
    annotated: bool = False
    """Whether each line of Python stands above its WGSL."""
    simulated: bool = False
    """Whether the simulator runs it, and not a driver."""

    @property
    def for_reading(self) -> bool:
        """Whether it is the plain translation, where being clear counts for more than speed."""
        return not (self.tuned or self.checked or self.simulated)


PLAIN = Target()
