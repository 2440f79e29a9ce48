// forces, from plain.py
struct Params { bodies_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> bodies: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn forces(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.bodies_len { return; }
    var force = vec3f(0.0);
    for (var j = 0; j < params.bodies_len; j++) {
        let bodies_index = j * 3;
        let bodies_index_1 = i * 3;
        let gap = vec3f(bodies[bodies_index], bodies[bodies_index + 1], bodies[bodies_index + 2])
            - vec3f(bodies[bodies_index_1], bodies[bodies_index_1 + 1], bodies[bodies_index_1 + 2]);
        let inverse_sqrt_value = inverseSqrt(dot(gap, gap) + 0.01);
        force += gap * (inverse_sqrt_value * inverse_sqrt_value * inverse_sqrt_value);
    }
    let out_index = i * 3;
    out[out_index] = force.x;
    out[out_index + 1] = force.y;
    out[out_index + 2] = force.z;
}
