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
from .adapter import Bound, DeviceLost, guarded

MAX_PIPELINES = 512
MAX_BIND_GROUPS = 2048


_CLEAR = """ count: u32;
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
    immediate: bool
    tables: tuple[BufferRange, ...] = ()


class Pipelines:
    def __init__(self, gpu: Any, uniforms: Any, immediate_bytes: int) -> None:
        self._gpu, self._uniforms, self._has_immediates = gpu, uniforms, bool(immediate_bytes)
        self._layouts: dict[tuple[bool, ...], Any] = {}
        self._pipelines: dict[tuple[str, bytes], Pipeline] = {}
        self.known: dict[tuple[Any, ...], Bound] = {}
        """By a dispatch's shader, its ranges, each of its buffers, and each channel."""
        self._groups: dict[tuple[Any, tuple[BufferRange, ...]], Any] = {}

    def pipeline(self, shader: Shader) -> Pipeline:
        found = self._pipelines.get(key := (shader.wgsl, shader.tables))
        return found or remember(self._pipelines, key, self._build(shader), MAX_PIPELINES)

    def bound(
        self, shader: Shader, ranges: Any, buffers: list[Any], channels: tuple[BufferRange, ...]
    ) -> Bound:
        if not (found := self.known.get(key := (shader, ranges, *buffers, *channels))):
            pipeline = self.pipeline(shader)
            arrays = tuple((buffers[k], *ranges[k]) for k, _ in shader.arrays)
            found = self._bind(pipeline, arrays + pipeline.tables + channels)
            remember(self.known, key, found, MAX_BIND_GROUPS)
        return found

    def clearing(self, buffer: Any, size: int, bound: int) -> tuple[Any, ...]:
        """`clear_buffer` would end the compute pass, and starting another is slow.

        This rounds the size up to 16 bytes, for which the pool's buffers have room. It binds
        `bound` bytes, so that one bind group serves every size.
        """
        blocks, ready = -(-size // 16), self._bind(self._clear, ((buffer, 0, bound),))
        return ready, blocks.to_bytes(4, "little"), *folded(blocks // 256 + 1)

    @functools.cached_property
    def _clear(self) -> Pipeline:
        count = "var<immediate>" if self._has_immediates else "@group(0) @binding(0) var<uniform>"
        with guarded("building a shader"):
            return self._create(
                count + _CLEAR, "clear", (True,), 4 if self._has_immediates else None
            )

    def _bind(self, pipeline: Pipeline, ranges: tuple[BufferRange, ...]) -> Bound:
        compute, layout, immediate, _ = pipeline
        found = self._groups.get((layout, ranges))
        if found is None:
            found = self._create_group(layout, ranges, immediate)
            remember(self._groups, (layout, ranges), found, MAX_BIND_GROUPS)
        return Bound(compute, found, immediate)

    def _create_group(self, layout: Any, ranges: tuple[BufferRange, ...], immediate: bool) -> Any:
        entries = [
            {"binding": binding, "resource": {"buffer": buffer, "offset": offset, "size": size}}
            for binding, (buffer, offset, size) in enumerate(
                [(self._uniforms, 0, UNIFORM_BYTES), *ranges]
            )
        ]
        with guarded("using a buffer"):
            return self._gpu.create_bind_group(layout=layout, entries=entries[immediate:])

    def check_usable(self, buffer: Any, usage: str) -> None:
        """A submit aborts the process if other code has mapped or destroyed one of its buffers."""
        if buffer.map_state != "unmapped":
            raise DeviceError("a buffer cannot be used while it is mapped")
        for name in usage.split("|"):
            if not buffer.usage & getattr(adapter.wgpu().BufferUsage, name):
                raise DeviceError(f"the buffer needs the usage {name} for this")
        # wgpu does not say whether a buffer was destroyed, but it refuses to bind one.
        with guarded("using a buffer"):
            self._create_group(self._layout((False,), True), ((buffer, 0, 4),), True)

    def forget(self, buffer: Any) -> None:
        """Drop the bind groups that keep a buffer alive."""
        for key in [key for key in self._groups if any(each[0] is buffer for each in key[1])]:
            del self._groups[key]
        for bound in [key for key in self.known if buffer in key]:
            del self.known[bound]

    def _layout(self, written: tuple[bool, ...], immediate: bool) -> Any:
        if (key := (*written, immediate)) not in self._layouts:
            kinds = [{"type": "storage" if each else "read-only-storage"} for each in written]
            entries = [
                {"binding": binding, "visibility": "COMPUTE", "buffer": kind}
                for binding, kind in enumerate(
                    [{"type": "uniform", "has_dynamic_offset": True}, *kinds]
                )
            ]
            self._layouts[key] = self._gpu.create_bind_group_layout(entries=entries[immediate:])
        return self._layouts[key]

    def _create(
        self, code: str, entry_point: str, written: tuple[bool, ...], immediates: int | None
    ) -> Pipeline:
        """`immediates` are bytes, or None for uniforms in a buffer."""
        gpu, layout = self._gpu, self._layout(written, immediates is not None)
        whole = gpu.create_pipeline_layout(
            bind_group_layouts=[layout], immediate_size=immediates or 0
        )
        stage = {"module": gpu.create_shader_module(code=code), "entry_point": entry_point}
        compute = gpu.create_compute_pipeline(layout=whole, compute=stage)
        return Pipeline(compute, layout, immediates is not None)

    def _build(self, shader: Shader) -> Pipeline:
        written = tuple(each.access == "read_write" for each in shader.storage)
        try:
            with guarded(f"building `{shader.name}`"):
                immediates = shader.layout.size if shader.immediate else None
                pipeline = self._create(shader.wgsl, shader.entry_point, written, immediates)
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
