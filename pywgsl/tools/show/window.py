"""Draws device arrays on one of rendercanvas's canvases, straight from their buffers."""

from __future__ import annotations

import contextvars
import functools
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

from ...bulk.creation import empty
from ...errors import DeviceError
from ...language import u32
from ...runtime.array import DeviceArray
from ...runtime.gpu.adapter import guarded
from ...runtime.selection import use_device
from ...runtime.strides import Shape
from .images import Frame, on_device, pack_pixels

SHADER = """
@group(0) @binding(0) var<storage, read> pixels: array<u32>;
const SIZE = vec2u({width}, {height});

struct Corner {{ @builtin(position) position: vec4f, @location(0) place: vec2f }}

// One triangle that covers the viewport.
@vertex
fn corner(@builtin(vertex_index) k: u32) -> Corner {{
    let place = vec2f(f32(k & 1u), f32(k >> 1u)) * 2.0;
    return Corner(vec4f(place.x * 2.0 - 1.0, 1.0 - place.y * 2.0, 0.0, 1.0), place);
}}

@fragment
fn colour(corner: Corner) -> @location(0) vec4f {{
    let at = min(vec2u(corner.place * vec2f(SIZE)), SIZE - 1u);
    let pixel = unpack4x8unorm(pixels[at.y * SIZE.x + at.x]);
    let shown = pixel.rgb * pixel.a;
    // An sRGB target encodes what it is given, so that is undone first.
    let curve = pow((shown + 0.055) / 1.055, vec3f(2.4));
    let linear = select(curve, shown / 12.92, shown <= vec3f(0.04045));
    return vec4f(select(shown, linear, {is_srgb}), 1.0);
}}
"""
SMALLEST, LARGEST = 512, 1024
"""The longer side of a new window."""
NO_TOOLKIT = 'show needs a window toolkit: `pip install "pywgsl[window]"`. Saving needs none.'


def _start_glfw() -> None:
    """With no display, rendercanvas would go on to make GLFW abort the process."""
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if not sys.modules["glfw"].init():
            raise OSError("; ".join(str(each.message) for each in complaints))


class Window:
    def __init__(self, draw: Callable[[Frame], Any], frames: int | None, moves: bool) -> None:
        try:
            from rendercanvas import auto
        except ImportError as error:
            raise ImportError(NO_TOOLKIT) from error
        self.draw, self.frames, self.loop = draw, frames, auto.loop
        self.frame, self.start = Frame(0, 0.0), time.perf_counter()
        self.error: BaseException | None = None
        self.pixels: Any = None
        self.first: DeviceArray | None = on_device(draw(self.frame))
        if self.first.device.wgpu is None:
            raise DeviceError('the simulator cannot draw in a window; pass `save="x.png"`')
        height, width = self.first.shape[:2]
        longer = max(height, width)
        scale = -(-SMALLEST // longer) if longer <= LARGEST else LARGEST / longer
        try:
            if auto.RenderCanvas.__module__.endswith("glfw"):
                _start_glfw()
            self.canvas = auto.RenderCanvas(
                size=(max(width * scale, 1), max(height * scale, 1)),
                title=getattr(draw, "__name__", "<").partition("<")[0] or "pywgsl",
                update_mode="continuous" if moves or frames else "ondemand",
                max_fps=60,
            )
            self.context = self.canvas.get_wgpu_context()
        except Exception as error:
            raise DeviceError(
                f'no window could be opened: {error}. With no display, pass `save="x.png"`.'
            ) from error
        events = "pointer_down", "pointer_up", "pointer_move", "key_down", "key_up"
        self.canvas.add_event_handler(self.note, *events)
        # The frames are drawn with the caller's `use_device` and `checked`.
        self.canvas.request_draw(functools.partial(contextvars.copy_context().run, self.paint))

    def run(self, in_notebook: bool) -> None:
        if in_notebook:  # which has a loop running
            sys.modules["IPython"].display.display(self.canvas)
            self.loop = None
            return
        try:
            self.loop.run()
        finally:
            self.canvas.close()
        if self.error:
            raise self.error

    def viewport(self, room: tuple[float, float], shape: Shape) -> tuple[float, ...]:
        """The left, top, width and height of the largest picture that fits."""
        scale = min(room[0] / shape[1], room[1] / shape[0])
        width, height = min(shape[1] * scale, room[0]), min(shape[0] * scale, room[1])
        return (room[0] - width) / 2, (room[1] - height) / 2, width, height

    def note(self, event: dict[str, Any]) -> None:
        if "key" in event:
            others = self.frame.keys - {event["key"], event["key"].swapcase()}
            keys = others | {event["key"]} if event["event_type"] == "key_down" else others
            self.frame = self.frame._replace(keys=keys)
        elif self.pixels is not None:
            left, top, width, _ = self.viewport(self.canvas.get_logical_size(), self.pixels.shape)
            scale = self.pixels.shape[1] / width
            pointer = (event["x"] - left) * scale, (event["y"] - top) * scale
            self.frame = self.frame._replace(pointer=pointer, pressed=bool(event["buttons"]))

    def paint(self) -> None:
        """rendercanvas would log an error and go on, so it is kept for `run` to raise."""
        if self.error or self.frame.index == self.frames:
            return self.close()
        try:
            frame = self.frame._replace(time=time.perf_counter() - self.start)
            image, self.first = self.first, None
            self.render(on_device(self.draw(frame)) if image is None else image)
            self.frame = self.frame._replace(index=frame.index + 1)
        except BaseException as error:
            if type(error).__name__ == "DrawCancelled":  # by wgpu, while the window is hidden
                raise
            self.error = error
            self.close()
            if self.loop is None:
                raise

    def close(self) -> None:
        """In a notebook the last frame stays."""
        if self.loop:
            self.loop.call_soon(self.canvas.close)
        else:
            self.canvas.set_update_mode("manual")

    def prepare(self, image: DeviceArray) -> None:
        gpu, (height, width) = image.device.wgpu, image.shape[:2]
        with use_device(image.device):
            self.pixels = empty((height, width), u32)
        format = self.context.get_preferred_format(gpu.adapter)
        self.context.configure(device=gpu, format=format)
        code = SHADER.format(width=width, height=height, is_srgb=str("srgb" in format).lower())
        module = gpu.create_shader_module(code=code)
        self.pipeline = gpu.create_render_pipeline(
            layout="auto",
            vertex={"module": module},
            fragment={"module": module, "targets": [{"format": format}]},
        )
        entry = {"binding": 0, "resource": {"buffer": self.pixels.buffer}}
        self.group = gpu.create_bind_group(
            layout=self.pipeline.get_bind_group_layout(0), entries=[entry]
        )

    def render(self, image: DeviceArray) -> None:
        with image._memory.device.locked(), guarded("drawing"):
            known = self.pixels is not None and (self.pixels.device, self.pixels.shape)
            if known != (image.device, image.shape[:2]):
                self.prepare(image)
            pack_pixels(image, self.pixels)
            gpu, target = image.device.wgpu, self.context.get_current_texture()
            encoder = gpu.create_command_encoder()
            attachment = {"view": target.create_view(), "load_op": "clear", "store_op": "store"}
            drawing = encoder.begin_render_pass(color_attachments=[attachment])
            drawing.set_viewport(*self.viewport(target.size[:2], image.shape), 0, 1)
            drawing.set_pipeline(self.pipeline)
            drawing.set_bind_group(0, self.group)
            drawing.draw(3)
            drawing.end()
            gpu.queue.submit([encoder.finish()])
        image._memory.device.deliver()
