// to_floats, from live_warp.py
struct Params { rgba_shape1: i32, pixels_shape1: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> rgba: array<u32>;
@group(0) @binding(2) var<storage, read_write> pixels: array<vec4f>;

@compute @workgroup_size(256)
fn to_floats(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point_1 = thread % params.rgba_shape1;
    let point_0 = thread / params.rgba_shape1;
    pixels[point_0 * params.pixels_shape1 + point_1] =
        unpack4x8unorm(rgba[point_0 * params.rgba_shape1 + point_1]);
}
