// share_between, from kernels.py
// Both gradients from one reading of arrays that are laid out alike.
// With T=f32

struct Params { thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> a: array<f32>;
@group(0) @binding(3) var<storage, read> b: array<f32>;
@group(0) @binding(4) var<storage, read_write> to_a: array<f32>;
@group(0) @binding(5) var<storage, read_write> to_b: array<f32>;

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
fn share_between(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    let share_result = share(grad[i], b[i], a[i]);
    to_a[i] = share(grad[i], a[i], b[i]);
    to_b[i] = share_result;
}
