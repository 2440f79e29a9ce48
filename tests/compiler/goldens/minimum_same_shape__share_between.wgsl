// share_between, from kernels.py
// Both gradients from one reading of arrays that are laid out alike.
// With T=vec4f
struct Params { thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<vec4f>;
@group(0) @binding(2) var<storage, read> a: array<vec4f>;
@group(0) @binding(3) var<storage, read> b: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> to_a: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> to_b: array<vec4f>;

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

fn shares(grad: vec4f, own: vec4f, other: vec4f) -> vec4f {
    return vec4f(
        share(grad.x, own.x, other.x),
        share(grad.y, own.y, other.y),
        share(grad.z, own.z, other.z),
        share(grad.w, own.w, other.w),
    );
}

@compute @workgroup_size(256)
fn share_between(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    let whole = grad[i];
    let first = a[i];
    let second = b[i];
    to_a[i] = shares(whole, first, second);
    to_b[i] = shares(whole, second, first);
}
