// forces, from plain.py

struct Params { bodies_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> bodies: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

fn load_bodies(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(bodies[at], bodies[at + 1], bodies[at + 2]);
}

fn store_out(index: i32, value: vec3f) {
    let at = index * 3;
    out[at] = value.x;
    out[at + 1] = value.y;
    out[at + 2] = value.z;
}

@compute @workgroup_size(256)
fn forces(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.bodies_len { return; }
    var force = vec3f(0.0);
    for (var j = 0; j < params.bodies_len; j++) {
        let gap = load_bodies(j) - load_bodies(i);
        let inverse_sqrt_value = inverseSqrt(dot(gap, gap) + 0.01);
        force += gap * (inverse_sqrt_value * inverse_sqrt_value * inverse_sqrt_value);
    }
    store_out(i, force);
}
