// snowballs, from mpm.py
// Two, which fly at each other.
struct Params { thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> particles: array<f32>;
var<private> rng = array<u32, 4>();

fn pcg_hash(state: u32) -> u32 {
    // One step of O'Neill's PCG generator (RXS-M-XS, 32 bits).
    let state_1 = state * 0x2C9277B5u + 0xAC564B05u;
    let word = ((state_1 >> ((state_1 >> 28u) + 4u)) ^ state_1) * 0x108EF2D9u;
    return (word >> 22u) ^ word;
}

fn seed_state(seed: u32, stream: u32) {
    // Rounds of a Feistel network, so that no two pairs of a seed and a stream start alike.
    let stream_1 = seed ^ pcg_hash(stream + 0x9E3779B9u);
    let stream_2 = stream ^ pcg_hash(stream_1 + 0x3C6EF372u);
    let stream_3 = stream_1 ^ pcg_hash(stream_2 + 0xDAA66D2Bu);
    let stream_4 = stream_2 ^ pcg_hash(stream_3 + 0x78DDE6E4u);
    let stream_5 = stream_3 ^ pcg_hash(stream_4 + 0x1715609Du);
    rng[0] = stream_5;
    let stream_6 = stream_4 ^ pcg_hash(stream_5 + 0xB54CDA56u);
    rng[1] = stream_6;
    let stream_7 = stream_5 ^ pcg_hash(stream_6 + 0x5384540Fu);
    rng[2] = stream_7;
    let stream_8 = stream_6 ^ pcg_hash(stream_7 + 0xF1BBCDC8u);
    rng[3] = stream_8;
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

@compute @workgroup_size(256)
fn snowballs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    rng = array<u32, 4>();
    seed_state(1u, u32(i));
    let side = i % 2 * 2 - 1;
    let next_float_result = next_float();
    let radius = 0.13 * sqrt(next_float_result);
    let angle = next_uniform(-3.1415927, 3.1415927);
    let pos = vec2f(0.5 + 0.27 * f32(side), 0.4 + 0.05 * f32(side))
        + radius * vec2f(cos(angle), sin(angle));
    let value = vec2f(f32(-4 * side) - 0.5, -0.25);
    let particles_index = i * 13;
    particles[particles_index] = pos.x;
    particles[particles_index + 1] = pos.y;
    let particles_index_1 = particles_index + 2;
    particles[particles_index_1] = value.x;
    particles[particles_index_1 + 1] = value.y;
    let particles_index_2 = particles_index + 4;
    particles[particles_index_2] = 0.0;
    particles[particles_index_2 + 1] = 0.0;
    particles[particles_index_2 + 2] = 0.0;
    particles[particles_index_2 + 2 + 1] = 0.0;
    let particles_index_3 = particles_index + 8;
    particles[particles_index_3] = 1.0;
    particles[particles_index_3 + 1] = 0.0;
    particles[particles_index_3 + 2] = 0.0;
    particles[particles_index_3 + 2 + 1] = 1.0;
    particles[particles_index + 12] = 1.0;
}
