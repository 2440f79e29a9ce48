// forces, from plain.py

struct Params { bodies_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> bodies: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

fn whole_rounds(start: i32, stop: i32, stride: i32) -> i32 {
    // Where the last whole stride ends.
    let end = max(start, stop);
    let spare = (u32(end) - u32(start)) % u32(stride);
    return min(max(end - i32(spare), start), end);
}

@compute @workgroup_size(128)
fn forces(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 128u + id.x);
    let i = min(thread, params.bodies_len - 1);
    var force = vec3f(0.0);
    let bodies_index = i * 3;
    let bodies_value = bodies[bodies_index];
    let bodies_index_1 = bodies_index + 1;
    let bodies_value_1 = bodies[bodies_index_1];
    let bodies_index_2 = bodies_index + 2;
    let bodies_value_2 = bodies[bodies_index_2];
    let start = 0;
    let whole = whole_rounds(start, params.bodies_len, 4);
    for (var j = start; j < whole; j += 4) {
        let bodies_index_3 = j * 3;
        let gap =
            vec3f(bodies[bodies_index_3], bodies[bodies_index_3 + 1], bodies[bodies_index_3 + 2])
            - vec3f(bodies_value, bodies_value_1, bodies_value_2);
        let inverse_sqrt_value = inverseSqrt(dot(gap, gap) + 0.01);
        force += gap * (inverse_sqrt_value * inverse_sqrt_value * inverse_sqrt_value);
        let gap_1 = vec3f(
            bodies[bodies_index_3 + 3], bodies[bodies_index_3 + 4], bodies[bodies_index_3 + 5],
        ) - vec3f(bodies_value, bodies_value_1, bodies_value_2);
        let inverse_sqrt_value_1 = inverseSqrt(dot(gap_1, gap_1) + 0.01);
        force += gap_1 * (inverse_sqrt_value_1 * inverse_sqrt_value_1 * inverse_sqrt_value_1);
        let gap_2 = vec3f(
            bodies[bodies_index_3 + 6], bodies[bodies_index_3 + 7], bodies[bodies_index_3 + 8],
        ) - vec3f(bodies_value, bodies_value_1, bodies_value_2);
        let inverse_sqrt_value_2 = inverseSqrt(dot(gap_2, gap_2) + 0.01);
        force += gap_2 * (inverse_sqrt_value_2 * inverse_sqrt_value_2 * inverse_sqrt_value_2);
        let gap_3 = vec3f(
            bodies[bodies_index_3 + 9], bodies[bodies_index_3 + 10], bodies[bodies_index_3 + 11],
        ) - vec3f(bodies_value, bodies_value_1, bodies_value_2);
        let inverse_sqrt_value_3 = inverseSqrt(dot(gap_3, gap_3) + 0.01);
        force += gap_3 * (inverse_sqrt_value_3 * inverse_sqrt_value_3 * inverse_sqrt_value_3);
    }
    for (var j = whole; j < params.bodies_len; j++) {
        let bodies_index_4 = j * 3;
        let gap =
            vec3f(bodies[bodies_index_4], bodies[bodies_index_4 + 1], bodies[bodies_index_4 + 2])
            - vec3f(bodies_value, bodies_value_1, bodies_value_2);
        let inverse_sqrt_value = inverseSqrt(dot(gap, gap) + 0.01);
        force += gap * (inverse_sqrt_value * inverse_sqrt_value * inverse_sqrt_value);
    }
    if thread >= params.bodies_len { return; }
    out[bodies_index] = force.x;
    out[bodies_index_1] = force.y;
    out[bodies_index_2] = force.z;
}
