// diffuse, from dask_volume.py
// One step of the heat equation, with the edges repeated.
struct Params { rate: f32, x_shape0: i32, x_shape1: i32, x_shape2: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> volume: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn diffuse(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point_2 = thread % params.x_shape2;
    let rest = thread / params.x_shape2;
    let point_1 = rest % params.x_shape1;
    let point_0 = rest / params.x_shape1;
    let near_0 = clamp(point_0 - 1, 0, params.x_shape0 - 1);
    var around = 0.0 + volume[(near_0 * params.x_shape1 + point_1) * params.x_shape2 + point_2];
    let near_0_1 = clamp(point_0 + 1, 0, params.x_shape0 - 1);
    around += volume[(near_0_1 * params.x_shape1 + point_1) * params.x_shape2 + point_2];
    let near_1 = clamp(point_1 - 1, 0, params.x_shape1 - 1);
    around += volume[(point_0 * params.x_shape1 + near_1) * params.x_shape2 + point_2];
    let near_1_1 = clamp(point_1 + 1, 0, params.x_shape1 - 1);
    around += volume[(point_0 * params.x_shape1 + near_1_1) * params.x_shape2 + point_2];
    let near_2 = clamp(point_2 - 1, 0, params.x_shape2 - 1);
    let volume_offset = (point_0 * params.x_shape1 + point_1) * params.x_shape2;
    around += volume[volume_offset + near_2];
    let near_2_1 = clamp(point_2 + 1, 0, params.x_shape2 - 1);
    around += volume[volume_offset + near_2_1];
    let out_index = volume_offset + point_2;
    out[out_index] = volume[out_index] + params.rate * (around - 6.0 * volume[out_index]);
}
