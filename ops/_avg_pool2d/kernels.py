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
    vec2f,
    vec4f,
    workgroup_sum,
    workgroups,
)

In = TypeVar("In")
Out = TypeVar("Out")


class Axis(NamedTuple):
    """How the window moves along one axis."""

    size: int
    stride: int
    pad: int

    def span(self, position: int, length: int, margin: int = 0) -> tuple[int, int]:
        """Where the window starts and stops, counting at most `margin` of the padding."""
        start = position * self.stride - self.pad
        return max(start, -margin), min(start + self.size, length + margin)

    def count(self, position: int, length: int, with_padding: bool) -> int:  # type: ignore[override]
        start, stop = self.span(position, length, self.pad if with_padding else 0)
        return stop - start

    def windows_over(self, pixel: int, windows: int) -> tuple[int, int]:
        """The range of the windows that hold a pixel."""
        reach = max(pixel + self.pad, 0)
        stride = max(self.stride, 1)
        first = 0 if reach < self.size else max(reach - self.size, 0) // stride + 1
        return first, min(reach // stride + 1, windows)


def lanes(dtype: Any) -> int:
    return 4 if dtype is vec4f else 2 if dtype is vec2f else 1


def floats_in(element: Any) -> tuple[float, ...]:
    return (element,) if isinstance(element, float) else tuple(element)


def sums_along_row(plane: Array2D[Any], y: int, column: int, across: Axis, dtype: Any) -> Any:
    """What row `y` adds to each of the neighbouring windows that make one element of `dtype`."""
    height, width = plane.shape
    given, wanted = lanes(plane.dtype), lanes(dtype)
    before = cdiv(across.pad, given)
    skipped = before * given - across.pad
    pixels: tuple[float, ...] = ()
    for k in unroll(range(cdiv(skipped + (wanted - 1) * across.stride + across.size, given))):
        x = column * (wanted * across.stride // given) + (k - before)
        loaded = plane[y, x] if 0 <= y < height and 0 <= x < width else plane.dtype(0.0)
        pixels += floats_in(loaded)
    windows = [pixels[skipped + k * across.stride :][: across.size] for k in range(wanted)]
    return dtype(*[sum(window) for window in windows])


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
            sums_along_row(input[plane], top + k, column, across, out.dtype)
            for k in range((rows - 1) * down.stride + down.size)
        ]
        widths = [across.count(column * wanted + k, width, with_padding) for k in range(wanted)]
        for r in unroll(range(rows)):
            y = tile * rows + r
            if y < out_height:
                total = sum(sums[r * down.stride :][: down.size])
                area = down.count(y, height, with_padding) * out.dtype(*widths)
                out[plane, y, column] = total / (area if divisor is None else divisor)


@kernel
def pool_planes(input: Array[In], out: Array[f32], area: Const[int], divisor: float) -> None:
    """For a window that is a whole small plane. Direct loads would lie far apart, so a workgroup
    copies some planes to shared memory, and a thread adds up each.
    """
    size, given = 256, lanes(input.dtype)
    # About 8 KiB: with more, too few workgroups run at once to hide the latency of memory.
    planes = min(2048 // area // 4 * 4, size)
    loads = planes * area // given
    stage = shared(f32, planes * area, zero=False)
    assert len(input) > 0
    for group in workgroups(cdiv(len(out), planes), size=size):
        slots = [k * size + local_id() for k in range(cdiv(loads, size))]
        loaded = [input[min(group * loads + slot, len(input) - 1)] for slot in slots]
        for slot, element in zip(slots, loaded, strict=True):
            if slot < loads:
                for lane, value in enumerate(floats_in(element)):
                    stage[slot * given + lane] = value
        barrier()
        plane = group * planes + local_id()
        if local_id() < planes and plane < len(out):
            out[plane] = sum(stage[local_id() * area + k] for k in range(area)) / divisor


@kernel
def pool_windows(
    input: Array4D[In],
    out: Array4D[In],
    down: Axis,
    across: Axis,
    with_padding: Const[bool],
    divisor: float | None,
) -> None:
    """For any window: a thread adds up one. The last axis is for channels that lie side by side."""
    _, height, width, _ = input.shape
    for plane, y, x, channel in threads(out.shape):
        total = input.dtype(0.0)
        for row in range(*down.span(y, height)):
            for column in range(*across.span(x, width)):
                total += input[plane, row, column, channel]
        area = down.count(y, height, with_padding) * float(across.count(x, width, with_padding))
        out[plane, y, x, channel] = total / (area if divisor is None else divisor)


@kernel
def pool_large_windows(
    input: Array4D[f32],
    out: Array4D[f32],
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
        total = 0.0
        for k in range(local_id(), (bottom - top) * columns, size):
            total += input[plane, top + k // columns, left + k % columns, channel]
        total = workgroup_sum(total)
        if local_id() == 0:
            area = down.count(y, height, with_padding) * float(across.count(x, width, with_padding))
            out[plane, y, x, channel] = total / (area if divisor is None else divisor)
