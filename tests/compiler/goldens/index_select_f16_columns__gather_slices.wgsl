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

@compute @workgroup_size(256)
fn gather_slices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let inner = thread % params.total_shape2;
    let rest = thread / params.total_shape2;
    let position = rest % params.total_shape1;
    let outer = rest / params.total_shape1;
    let takers_value = takers[position];
    let takers_value_x = takers_value.x;
    var terms = array<f32, 4>();
    if takers_value_x > 0 {
        terms[0] = load_f16_number(
            (outer * params.grad_shape1 + takers_value_x - 1) * params.grad_shape2 + inner
        );
    }
    let takers_value_y = takers_value.y;
    terms[1] = 0.0;
    if takers_value_y > 0 {
        terms[1] = load_f16_number(
            (outer * params.grad_shape1 + takers_value_y - 1) * params.grad_shape2 + inner
        );
    }
    let takers_value_z = takers_value.z;
    terms[2] = 0.0;
    if takers_value_z > 0 {
        terms[2] = load_f16_number(
            (outer * params.grad_shape1 + takers_value_z - 1) * params.grad_shape2 + inner
        );
    }
    let takers_value_w = takers_value.w;
    terms[3] = 0.0;
    if takers_value_w > 0 {
        terms[3] = load_f16_number(
            (outer * params.grad_shape1 + takers_value_w - 1) * params.grad_shape2 + inner
        );
    }
    total[(outer * params.total_shape1 + position) * params.total_shape2 + inner] =
        terms[0] + terms[1] + terms[2] + terms[3];
}
