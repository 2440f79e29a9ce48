// smaller_runs, from kernels.py

const LENGTH = 4;

struct Params {
    shape_0: i32,
    shape_1: i32,
    shape_2: i32,
    out_len: i32,
    b_stride0: i32,
    b_stride1: i32,
    b_stride2: i32,
    b_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> a: array<vec4f>;
@group(0) @binding(3) var<storage, read> b: array<f32>;

fn unravel(flat: i32, shape: array<i32, 3>) -> array<i32, 3> {
    var other_flat = array<i32, 2>();
    other_flat[0] = flat / max(shape[2], 1);
    other_flat[1] = other_flat[0] / max(shape[1], 1);
    return array(other_flat[1], other_flat[0] % max(shape[1], 1), flat % max(shape[2], 1));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn float_order(x: f32) -> i32 {
    // Integers that sort as the floats do.
    let bits = bitcast<i32>(x);
    return bits ^ ((bits >> 31u) & 0x7FFFFFFF);
}

fn nan_minimum(a: f32, b: f32) -> f32 {
    // The choice is made on the bits, because min() would drop a NaN.
    let take_a = is_nan(a) || (!is_nan(b) && float_order(a) < float_order(b));
    return bitcast<f32>(select(bitcast<u32>(b), bitcast<u32>(a), take_a));
}

fn smaller(a: f32, b: f32) -> f32 {
    return nan_minimum(a, b);
}

@compute @workgroup_size(256)
fn smaller_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let first = unravel(LENGTH * i, array(params.shape_0, params.shape_1, params.shape_2));
    let run = a[i];
    let run_0 = b[
        first[0] * params.b_stride0 + first[1] * params.b_stride1 + first[2] * params.b_stride2
            + params.b_offset
    ];
    var results = array<f32, 4>();
    for (var k = 0; k < LENGTH; k++) {
        results[k] = smaller(run[k], run_0);
    }
    out[i] = vec4f(results[0], results[1], results[2], results[3]);
}
