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
    let rest = thread / params.x_shape2;
    let point = array(rest / params.x_shape1, rest % params.x_shape1, thread % params.x_shape2);
    var around = 0.0;
    for (var k = 0; k < 2; k++) {
        around += volume[
            (clamp(point[0] + k * 2 - 1, 0, params.x_shape0 - 1) * params.x_shape1 + point[1])
                * params.x_shape2 + point[2]
        ];
    }
    for (var k = 0; k < 2; k++) {
        around += volume[
            (point[0] * params.x_shape1 + clamp(point[1] + k * 2 - 1, 0, params.x_shape1 - 1))
                * params.x_shape2 + point[2]
        ];
    }
    let volume_offset = (point[0] * params.x_shape1 + point[1]) * params.x_shape2;
    for (var k = 0; k < 2; k++) {
        around += volume[volume_offset + clamp(point[2] + k * 2 - 1, 0, params.x_shape2 - 1)];
    }
    let out_index = volume_offset + point[2];
    out[out_index] = volume[out_index] + params.rate * (around - 6.0 * volume[out_index]);
}
