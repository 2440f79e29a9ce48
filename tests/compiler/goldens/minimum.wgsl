// smaller_quads, from mapping.py
// With function=smaller, reads=(('flat', f32), ('flat', f32)), dtype=f32
struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> operands_0: array<vec4f>;
@group(0) @binding(3) var<storage, read> operands_1: array<vec4f>;

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn float_order(x: f32) -> i32 {
    // Integers that sort as the floats do.
    let bits = bitcast<i32>(x);
    return bits ^ ((bits >> 31u) & 2147483647);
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
fn smaller_quads(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let quad = operands_0[i];
    let quad_1 = operands_1[i];
    let results_0 = smaller(quad.x, quad_1.x);
    let results_1 = smaller(quad.y, quad_1.y);
    let results_2 = smaller(quad.z, quad_1.z);
    let results_3 = smaller(quad.w, quad_1.w);
    out[i] = vec4f(results_0, results_1, results_2, results_3);
}
