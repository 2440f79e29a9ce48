// share_runs, from kernels.py
// The part of the gradient that goes to `own`.
struct Params {
    shape_0: i32,
    shape_1: i32,
    out_len: i32,
    own_stride0: i32,
    own_stride1: i32,
    own_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> grad: array<vec4f>;
@group(0) @binding(3) var<storage, read> own: array<f32>;
@group(0) @binding(4) var<storage, read> other: array<vec4f>;

fn unravel(flat: i32, shape: array<i32, 2>) -> array<i32, 2> {
    let flat_1 = flat / max(shape[1], 1);
    let point_0 = flat % max(shape[1], 1);
    return array(flat_1, point_0);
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
    let first = unravel(4 * i, array(params.shape_0, params.shape_1));
    let run = grad[i];
    let run_0 =
        own[first[0] * params.own_stride0 + first[1] * params.own_stride1 + params.own_offset];
    let run_1 = other[i];
    let results_0 = share(run.x, run_0, run_1.x);
    let results_1 = share(run.y, run_0, run_1.y);
    let results_2 = share(run.z, run_0, run_1.z);
    let results_3 = share(run.w, run_0, run_1.w);
    out[i] = vec4f(results_0, results_1, results_2, results_3);
}
