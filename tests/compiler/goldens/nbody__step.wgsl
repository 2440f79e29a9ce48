// step, from nbody.py

const SOFTENING = 0.01;
const TILE = 64;

struct Params { dt: f32, count: i32, workgroup_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> bodies: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> velocities: array<f32>;
@group(0) @binding(3) var<storage, read_write> moved: array<vec4f>;
var<workgroup> tile: array<vec4f, 64>;

// The acceleration that a body causes. Its mass is its fourth component.
fn pull(position: vec3f, body: vec4f) -> vec3f {
    let gap = body.xyz - position;
    let inverse_sqrt_value = inverseSqrt(dot(gap, gap) + SOFTENING);
    return gap * (body.w * (inverse_sqrt_value * inverse_sqrt_value * inverse_sqrt_value));
}

fn load_velocities(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(velocities[at], velocities[at + 1], velocities[at + 2]);
}

fn store_velocities(index: i32, value: vec3f) {
    let at = index * 3;
    velocities[at] = value.x;
    velocities[at + 1] = value.y;
    velocities[at + 2] = value.z;
}

@compute @workgroup_size(64)
fn step(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let t = i32(local_invocation_index);
    let i = group * TILE + t;
    // Threads past the end cannot leave yet: the others wait for them at the barriers.
    let own = bodies[min(i, params.count - 1)];
    var acceleration = vec3f(0.0);
    for (var start = 0; start < params.count; start += TILE) {
        var chosen = vec4f(0.0);
        if start + t < params.count {
            chosen = bodies[start + t];
        }
        tile[t] = chosen;
        workgroupBarrier();
        for (var position = 0; position < 64; position++) {
            let body = tile[position];
            acceleration += pull(own.xyz, body);
        }
        workgroupBarrier();
    }
    if i < params.count {
        let velocity = load_velocities(i) + params.dt * acceleration;
        store_velocities(i, velocity);
        moved[i] = vec4f(own.xyz + params.dt * velocity, own.w);
    }
}
