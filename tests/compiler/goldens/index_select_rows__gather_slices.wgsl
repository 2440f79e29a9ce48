// gather_slices, from gradients.py
// Add up what each slice's first takers got, without atomics.
// With In=vec4f, Out=vec4f

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    length: i32,
    width: i32,
    bands: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> takers: array<vec4i>;
@group(0) @binding(2) var<storage, read> grad: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> total: array<vec4f>;

@compute @workgroup_size(128)
fn gather_slices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 128u + id.x);
    if thread >= params.thread_count { return; }
    let inner = thread % params.width;
    let rest = thread / params.width;
    let band = rest % params.bands;
    let outer = rest / params.bands;
    let own = band + params.bands;
    let listed = array(takers[min(band, params.length - 1)], takers[min(own, params.length - 1)]);
    var sums = array<vec4f, 2>();
    for (var k = 0; k < 2; k++) {
        let each_x = listed[k].x;
        var chosen = vec4f(0.0);
        if each_x > 0 {
            chosen = grad[(outer * params.grad_shape1 + each_x - 1) * params.grad_shape2 + inner];
        }
        let each_y = listed[k].y;
        var other_chosen = vec4f(0.0);
        if each_y > 0 {
            other_chosen =
                grad[(outer * params.grad_shape1 + each_y - 1) * params.grad_shape2 + inner];
        }
        let each_z = listed[k].z;
        var chosen_1 = vec4f(0.0);
        if each_z > 0 {
            chosen_1 = grad[(outer * params.grad_shape1 + each_z - 1) * params.grad_shape2 + inner];
        }
        let each_w = listed[k].w;
        var chosen_2 = vec4f(0.0);
        if each_w > 0 {
            chosen_2 = grad[(outer * params.grad_shape1 + each_w - 1) * params.grad_shape2 + inner];
        }
        sums[k] = chosen + other_chosen + chosen_1 + chosen_2;
    }
    for (var k = 0; k < 2; k++) {
        let value = array<i32, 2>(band, own)[k];
        if value < params.length {
            total[(outer * params.length + value) * params.width + inner] = sums[k];
        }
    }
}
