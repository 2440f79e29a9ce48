"""The caches of pipelines and bind groups."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from ...caches import remember
from ...errors import CompileError, DeviceError
from ..commands import folded
from ..device import UNIFORM_BYTES
from ..shader import Shader
from . import adapter
from .adapter import DeviceLost, guarded

MAX_PIPELINES = 512
MAX_BIND_GROUPS = 2048


_CLEAR = """
@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read_write> blocks: array<vec4u>;

@compute @workgroup_size(256)
fn clear(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = id.y * groups.x * 256u + id.x;
    if i < count { blocks[i] = vec4u(); }
}
"""


BufferRange = tuple[Any, int, int]
"""A buffer, and the offset and size of the part that is bound."""


class Pipeline(NamedTuple):
    compute: Any
    layout: Any
    tables: tuple[BufferRange, ...] = ()


class Pipelines:
    def __init__(self, gpu: Any, uniforms: Any) -> None:
        self._gpu, self._uniforms = gpu, uniforms
        self._layouts: dict[tuple[bool, ...], tuple[Any, Any]] = {}
        self._pipelines: dict[tuple[str, bytes], Pipeline] = {}
        self._bound: dict[Any, tuple[Any, Any]] = {}
        self._groups: dict[tuple[Any, tuple[BufferRange, ...]], Any] = {}

    def pipeline(self, shader: Shader) -> Pipeline:
        found = self._pipelines.get(key := (shader.wgsl, shader.tables))
        return found or remember(self._pipelines, key, self._build(shader), MAX_PIPELINES)

    def bound(
        self,
        shader: Shader,
        buffers: tuple[Any, ...],
        ranges: Any,
        channels: tuple[BufferRange, ...],
    ) -> tuple[Any, Any]:
        """The pipeline and the bind group for a dispatch."""
        if not (found := self._bound.get(key := (shader, buffers, ranges, channels))):
            compute, layout, tables = self.pipeline(shader)
            arrays = tuple((buffers[k], *ranges[k]) for k, _ in shader.arrays)
            found = compute, self.bind_group(layout, arrays + tables + channels)
            remember(self._bound, key, found, MAX_BIND_GROUPS)
        return found

    def clearing(self, buffer: Any, size: int, bound: int) -> tuple[Any, ...]:
        """`clear_buffer` would end the compute pass, and starting another is slow.

        This rounds the size up to 16 bytes, for which the pool's buffers have room. It binds
        `bound` bytes, so that one bind group serves every size.
        """
        blocks = -(-size // 16)
        group = self.bind_group(self._clear.layout, ((buffer, 0, bound),))
        return self._clear.compute, group, blocks.to_bytes(4, "little"), *folded(blocks // 256 + 1)

    @functools.cached_property
    def _clear(self) -> Pipeline:
        with guarded("building a shader"):
            return self._create(_CLEAR, "clear", (True,))

    def bind_group(self, layout: Any, ranges: tuple[BufferRange, ...]) -> Any:
        found = self._groups.get((layout, ranges))
        if found is None:
            found = self._create_group(layout, ranges)
            remember(self._groups, (layout, ranges), found, MAX_BIND_GROUPS)
        return found

    def _create_group(self, layout: Any, ranges: tuple[BufferRange, ...]) -> Any:
        entries = [
            {"binding": binding, "resource": {"buffer": buffer, "offset": offset, "size": size}}
            for binding, (buffer, offset, size) in enumerate(
                [(self._uniforms, 0, UNIFORM_BYTES), *ranges]
            )
        ]
        with guarded("using a buffer"):
            return self._gpu.create_bind_group(layout=layout, entries=entries)

    def check_usable(self, buffer: Any, usage: str) -> None:
        """A submit aborts the process if other code has mapped or destroyed one of its buffers."""
        if buffer.map_state != "unmapped":
            raise DeviceError("a buffer cannot be used while it is mapped")
        for name in usage.split("|"):
            if not buffer.usage & getattr(adapter.wgpu().BufferUsage, name):
                raise DeviceError(f"the buffer needs the usage {name} for this")
        # wgpu does not say whether a buffer was destroyed, but it refuses to bind one.
        with guarded("using a buffer"):
            self._create_group(self._layout((False,))[0], ((buffer, 0, 4),))

    def forget(self, buffer: Any) -> None:
        """Drop the bind groups that keep a buffer alive."""
        for key in [key for key in self._groups if any(each[0] is buffer for each in key[1])]:
            del self._groups[key]
        self._bound = {key: each for key, each in self._bound.items() if buffer not in key[1]}

    def _layout(self, written: tuple[bool, ...]) -> tuple[Any, Any]:
        if written not in self._layouts:
            kinds = [{"type": "storage" if each else "read-only-storage"} for each in written]
            entries = [
                {"binding": binding, "visibility": "COMPUTE", "buffer": kind}
                for binding, kind in enumerate(
                    [{"type": "uniform", "has_dynamic_offset": True}, *kinds]
                )
            ]
            layout = self._gpu.create_bind_group_layout(entries=entries)
            self._layouts[written] = (
                layout,
                self._gpu.create_pipeline_layout(bind_group_layouts=[layout]),
            )
        return self._layouts[written]

    def _create(self, code: str, entry_point: str, written: tuple[bool, ...]) -> Pipeline:
        layout, pipeline_layout = self._layout(written)
        stage = {"module": self._gpu.create_shader_module(code=code), "entry_point": entry_point}
        compute = self._gpu.create_compute_pipeline(layout=pipeline_layout, compute=stage)
        return Pipeline(compute, layout)

    def _build(self, shader: Shader) -> Pipeline:
        written = tuple(each.access == "read_write" for each in shader.storage)
        try:
            with guarded(f"building `{shader.name}`"):
                pipeline = self._create(shader.wgsl, shader.entry_point, written)
                if not shader.tables:
                    return pipeline
                buffer = self._gpu.create_buffer_with_data(data=shader.tables, usage="STORAGE")
                return pipeline._replace(tables=((buffer, 0, len(shader.tables)),))
        except DeviceError as error:
            if not shader.handwritten or isinstance(error, DeviceLost):
                raise
            cause = "the WGSL body of a @wgsl_function is not valid"
            raise CompileError(
                cause, str(error.__cause__).strip(), tuple(shader.handwritten[:1])
            ) from None
