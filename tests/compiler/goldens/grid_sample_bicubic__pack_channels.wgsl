// pack_channels, from kernels.py
// Each pixel's channels side by side, four to an element. The last is repeated to fill one.
// With Out=vec4f, Pixel=f32

struct Params {
    channels: i32,
    input_shape2: i32,
    input_shape3: i32,
    out_shape1: i32,
    out_shape2: i32,
    out_shape3: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(256)
fn pack_channels(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let group = thread % params.out_shape3;
    let rest = thread / params.out_shape3;
    let other_rest = rest / params.out_shape2;
    let pixel = array(other_rest % params.out_shape1, rest % params.out_shape2);
    let n = other_rest / params.out_shape1;
    var values = array<f32, 4>();
    for (var k = 0; k < 4; k++) {
        values[k] = input[
            (
                (n * params.channels + min(4 * group + k, params.channels - 1))
                    * params.input_shape2 + pixel[0]
            ) * params.input_shape3 + pixel[1]
        ];
    }
    out[
        ((n * params.out_shape1 + pixel[0]) * params.out_shape2 + pixel[1]) * params.out_shape3
            + group
    ] = vec4f(values[0], values[1], values[2], values[3]);
}
