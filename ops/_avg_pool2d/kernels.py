"""Average pooling over planes: one kernel for each kind of window."""

from typing import Any, NamedTuple, TypeVar

from pywgsl import (
    Array,
    Array2D,
    Array3D,
    Array4D,
    Const,
    barrier,
    cdiv,
    f32,
    kernel,
    local_id,
    shared,
    threads,
    unroll,
    workgroup_sum,
    workgroups,
)

from .._vectors import floats_in, lanes, narrowed, vector, widened, zero

In = TypeVar("In")
Out = TypeVar("Out")


class Axis(NamedTuple):
    """How the window moves along one axis."""

    size: int
    stride: int
    pad: int

    def span(self, position: int, length: int, margin: int = 0) -> tuple[int, int]:
        """Where the window starts and stops, counting at most `margin` of the padding."""
        unclipped = position * self.stride - self.pad
        start, stop = max(unclipped, -margin), min(unclipped + self.size, length + margin)
        return start, stop

    def count(self, position: int, length: int, with_padding: bool) -> int:  # type: ignore[override]
        start, stop = self.span(position, length, self.pad if with_padding else 0)
        return stop - start


def pixels_in_row(plane: Array2D[Any], y: int, origin: int, wanted: range) -> tuple[float, ...]:
    """The pixels at the offsets `wanted` from the element `origin`. Those outside are zero."""
    height, width = plane.shape
    given = lanes(plane.dtype)
    pixels: tuple[float, ...] = ()
    for k in unroll(range(wanted.start // given, cdiv(wanted.stop, given))):
        x = origin + k
        loaded = widened(plane[y, x]) if 0 <= y < height and 0 <= x < width else zero(plane.dtype)
        pixels += floats_in(loaded)
    return pixels[wanted.start % given :][: len(wanted)]


def sums_along_row(plane: Array2D[Any], y: int, column: int, across: Axis, count: Any) -> Any:
    """What row `y` adds to each of `count` neighbouring windows."""
    reach = range(-across.pad, (count - 1) * across.stride + across.size - across.pad)
    origin = column * (count * across.stride // lanes(plane.dtype))
    pixels = pixels_in_row(plane, y, origin, reach)
    return vector([sum(pixels[k * across.stride :][: across.size]) for k in range(count)])


@kernel
def pool_tiles(
    input: Array3D[In],
    out: Array3D[Out],
    down: Const[Axis],
    across: Const[Axis],
    rows: Const[int],
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For small windows. A thread makes `rows` elements of a column, and loads each input once."""
    planes, out_height, columns = out.shape
    height, width = input.shape[1], input.shape[2] * lanes(input.dtype)
    wanted = lanes(out.dtype)
    tiles = cdiv(out_height, rows)
    for plane, tile, column in threads(planes, tiles, columns):
        top = tile * rows * down.stride - down.pad
        sums = [
            sums_along_row(input[plane], top + k, column, across, wanted)
            for k in range((rows - 1) * down.stride + down.size)
        ]
        widths = vector(
            [float(across.count(column * wanted + k, width, with_padding)) for k in range(wanted)]
        )
        for r in unroll(range(rows)):
            y = tile * rows + r
            if y < out_height:
                total = sum(sums[r * down.stride :][: down.size])
                area = down.count(y, height, with_padding) * widths if divisor is None else divisor
                out[plane, y, column] = narrowed(total / area, out.dtype)


@kernel
def pool_planes(input: Array[In], out: Array[Out], area: Const[int], divisor: float) -> None:
    """For a window that is a whole small plane. Direct loads would lie far apart, so a workgroup
    copies some planes to shared memory, and a thread adds up each.
    """
    size, given = 256, lanes(input.dtype)
    # About 8 KiB: with more, too few workgroups run at once to hide the latency of memory.
    planes = min(2048 // area // 4 * 4, size)
    loads = planes * area // given
    stage = shared(f32, planes * (area | 1), zero=False)
    assert len(input) > 0
    for group in workgroups(cdiv(len(out), planes), size=size):
        t = local_id()
        slots = [k * size + t for k in range(cdiv(loads, size))]
        loaded = [input[min(group * loads + slot, len(input) - 1)] for slot in slots]
        for slot, element in zip(slots, loaded, strict=True):
            if slot < loads:
                for lane, value in enumerate(floats_in(widened(element))):
                    # Planes lie an odd number of words apart, and so in different banks.
                    pixel = slot * given + lane
                    stage[pixel if area % 2 else pixel + pixel // area] = value
        barrier()
        plane = group * planes + t
        if t < planes and plane < len(out):
            out[plane] = sum(stage[t * (area | 1) + k] for k in range(area)) / divisor


@kernel
def pool_windows(
    input: Array4D[In],
    out: Array4D[Out],
    down: Axis,
    across: Axis,
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For any window: a thread adds up one. The last axis is for channels that lie side by side."""
    _, height, width, _ = input.shape
    for plane, y, x, channel in threads(out.shape):
        total = zero(input.dtype)
        for row in range(*down.span(y, height)):
            for column in range(*across.span(x, width)):
                total += widened(input[plane, row, column, channel])
        area = down.count(y, height, with_padding) * float(across.count(x, width, with_padding))
        mean = total / (area if divisor is None else divisor)
        out[plane, y, x, channel] = narrowed(mean, out.dtype)


@kernel
def pool_large_windows(
    input: Array4D[In],
    out: Array4D[Out],
    down: Axis,
    across: Axis,
    with_padding: Const[bool],
    divisor: float | None,
    size: Const[int],
) -> None:
    """For large windows: a workgroup adds up one."""
    _, height, width, _ = input.shape
    for plane, y, x, channel in workgroups(out.shape, size=size):
        top, bottom = down.span(y, height)
        left, right = across.span(x, width)
        columns = max(right - left, 1)
        pixels = (bottom - top) * columns
        total = 0.0
        for k in range(local_id(), pixels, size):
            total += input[plane, top + k // columns, left + k % columns, channel]
        total = workgroup_sum(total)
        if local_id() == 0:
            area = down.count(y, height, with_padding) * float(across.count(x, width, with_padding))
            out[plane, y, x, channel] = total / (area if divisor is None else divisor)
