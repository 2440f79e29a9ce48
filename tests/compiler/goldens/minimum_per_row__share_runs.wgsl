// share_runs, from kernels.py
// The part of the gradient that goes to `own`.

const LENGTH = 4;

struct Params {
    shape_0: i32,
    shape_1: i32,
    out_len: i32,
    other_row_stride: i32,
    other_column_stride: i32,
    other_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> grad: array<vec4f>;
@group(0) @binding(3) var<storage, read> own: array<vec4f>;
@group(0) @binding(4) var<storage, read> other: array<f32>;

fn unravel(flat: i32, shape: array<i32, 2>) -> array<i32, 2> {
    let new_flat = flat / max(shape[1], 1);
    return array(new_flat, flat % max(shape[1], 1));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// The part of the gradient that goes to `own`.
fn share(grad: f32, own: f32, other: f32) -> f32 {
    if is_nan(own) || is_nan(other) || own < other {
        return grad;
    }
    return select(0.0, 0.5 * grad, own == other);
}

@compute @workgroup_size(256)
fn share_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let first = unravel(LENGTH * i, array(params.shape_0, params.shape_1));
    let run = grad[i];
    let new_run = own[i];
    let run_0 = other[
        first[0] * params.other_row_stride + first[1] * params.other_column_stride
            + params.other_offset
    ];
    var results = array<f32, 4>();
    for (var k = 0; k < LENGTH; k++) {
        results[k] = share(run[k], new_run[k], run_0);
    }
    out[i] = vec4f(results[0], results[1], results[2], results[3]);
}
