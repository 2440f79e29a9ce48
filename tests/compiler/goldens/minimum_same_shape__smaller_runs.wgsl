// smaller_runs, from kernels.py

const LENGTH = 4;

struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> a: array<vec4f>;
@group(0) @binding(3) var<storage, read> b: array<vec4f>;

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
    let run = array(a[i], b[i]);
    var results = array<f32, 4>();
    for (var k = 0; k < LENGTH; k++) {
        results[k] = smaller(run[0][k], run[1][k]);
    }
    out[i] = vec4f(results[0], results[1], results[2], results[3]);
}
