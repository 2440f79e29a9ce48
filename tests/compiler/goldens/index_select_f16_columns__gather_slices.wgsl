// gather_slices, from gradients.py
// Add up what each slice's first takers got, without atomics.
// With In=f16, Out=f32

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    total_shape1: i32,
    total_shape2: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<u32>;
@group(0) @binding(2) var<storage, read> takers: array<vec4i>;
@group(0) @binding(3) var<storage, read_write> total: array<f32>;

fn load_f16_number(index: i32) -> f32 {
    return unpack2x16float(grad[index >> 1u] >> u32((index & 1) * 16)).x;
}

fn share_of(grad_start: i32, taker: i32, inner: i32) -> f32 {
    if taker > 0 {
        return load_f16_number(grad_start + (taker - 1) * params.grad_shape2 + inner);
    }
    return 0.0;
}

@compute @workgroup_size(256)
fn gather_slices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let inner = thread % params.total_shape2;
    let rest = thread / params.total_shape2;
    let position = rest % params.total_shape1;
    let outer = rest / params.total_shape1;
    let takers_value = takers[position];
    var terms = array<f32, 4>();
    for (var k = 0; k < 4; k++) {
        terms[k] =
            share_of(outer * params.grad_shape1 * params.grad_shape2, takers_value[k], inner);
    }
    total[(outer * params.total_shape1 + position) * params.total_shape2 + inner] =
        terms[0] + terms[1] + terms[2] + terms[3];
}
