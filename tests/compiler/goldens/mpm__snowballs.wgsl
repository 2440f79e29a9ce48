// snowballs, from mpm.py
// Two, which fly at each other.

const PI = 3.141592653589793;

struct Params { thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> particles: array<f32>;
var<private> rng = array<u32, 4>();

struct Particle { pos: vec2f, vel: vec2f, affine: mat2x2f, strain: mat2x2f, volume: f32 }

fn pcg_hash(state: u32) -> u32 {
    // One step of O'Neill's PCG generator (RXS-M-XS, 32 bits).
    let new_state = state * 0x2C9277B5u + 0xAC564B05u;
    let word = ((new_state >> ((new_state >> 28u) + 4u)) ^ new_state) * 0x108EF2D9u;
    return (word >> 22u) ^ word;
}

fn seed_state(seed: u32, stream: u32) {
    // Rounds of a Feistel network, so that no two pairs of a seed and a stream start alike.
    var new_stream = seed ^ pcg_hash(stream + 0x9E3779B9u);
    var stream_1 = stream ^ pcg_hash(new_stream + 0x3C6EF372u);
    new_stream ^= pcg_hash(stream_1 + 0xDAA66D2Bu);
    stream_1 ^= pcg_hash(new_stream + 0x78DDE6E4u);
    new_stream ^= pcg_hash(stream_1 + 0x1715609Du);
    rng[0] = new_stream;
    stream_1 ^= pcg_hash(new_stream + 0xB54CDA56u);
    rng[1] = stream_1;
    new_stream ^= pcg_hash(stream_1 + 0x5384540Fu);
    rng[2] = new_stream;
    stream_1 ^= pcg_hash(new_stream + 0xF1BBCDC8u);
    rng[3] = stream_1;
}

fn rotate_left(word: u32) -> u32 {
    return (word << 11u) | (word >> 21u);
}

fn rotate_left_1(word: u32) -> u32 {
    return (word << 7u) | (word >> 25u);
}

fn next_word() -> u32 {
    let a = rng[0];
    let b = rng[1];
    let c = rng[2] ^ rng[0];
    let d = rng[3] ^ rng[1];
    rng[0] = a ^ d;
    rng[1] = b ^ c;
    rng[2] = c ^ (b << 9u);
    rng[3] = rotate_left(d);
    return rotate_left_1(b * 5u) * 9u;
}

fn next_float() -> f32 {
    let next_word_result = next_word();
    return f32(next_word_result >> 8u) * 5.9604645e-8;
}

fn next_uniform(low: f32, high: f32) -> f32 {
    let next_float_result = next_float();
    return low + (high - low) * next_float_result;
}

fn store_particles(index: i32, value: Particle) {
    let at = index * 13;
    particles[at] = value.pos.x;
    particles[at + 1] = value.pos.y;
    let vel_at = at + 2;
    particles[vel_at] = value.vel.x;
    particles[vel_at + 1] = value.vel.y;
    let affine_at = at + 4;
    particles[affine_at] = value.affine[0].x;
    particles[affine_at + 1] = value.affine[0].y;
    particles[affine_at + 2] = value.affine[1].x;
    particles[affine_at + 3] = value.affine[1].y;
    let strain_at = at + 8;
    particles[strain_at] = value.strain[0].x;
    particles[strain_at + 1] = value.strain[0].y;
    particles[strain_at + 2] = value.strain[1].x;
    particles[strain_at + 3] = value.strain[1].y;
    particles[at + 12] = value.volume;
}

@compute @workgroup_size(256)
fn snowballs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    rng = array<u32, 4>();
    seed_state(1u, u32(i));
    let side = i % 2 * 2 - 1;
    let next_float_result = next_float();
    let radius = 0.13 * sqrt(next_float_result);
    let angle = next_uniform(-PI, PI);
    let pos = vec2f(0.5 + 0.27 * f32(side), 0.4 + 0.05 * f32(side))
        + radius * vec2f(cos(angle), sin(angle));
    store_particles(
        i,
        Particle(
            pos,
            vec2f(f32(-4 * side) - 0.5, -0.25),
            mat2x2f(0.0, 0.0, 0.0, 0.0),
            mat2x2f(1.0, 0.0, 0.0, 1.0),
            1.0,
        ),
    );
}
