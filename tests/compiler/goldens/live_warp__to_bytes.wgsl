// to_bytes, from live_warp.py
struct Params { pixels_shape1: i32, rgba_shape1: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> pixels: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> rgba: array<u32>;

@compute @workgroup_size(256)
fn to_bytes(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point_1 = thread % params.rgba_shape1;
    let point_0 = thread / params.rgba_shape1;
    rgba[point_0 * params.rgba_shape1 + point_1] =
        pack4x8unorm(pixels[point_0 * params.pixels_shape1 + point_1]);
}
