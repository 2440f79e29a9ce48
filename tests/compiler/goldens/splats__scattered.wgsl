// scattered, from splats.py
struct Params { count: i32, target_shape0: i32, target_shape1: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> target_: array<f32>;
@group(0) @binding(2) var<storage, read_write> splats: array<f32>;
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

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn next_uniform(low: f32, high: f32) -> f32 {
    let next_float_result = next_float();
    return low + (high - low) * next_float_result;
}

@compute @workgroup_size(256)
fn scattered(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    rng = array<u32, 4>();
    seed_state(0u, u32(i));
    let next_float_result = next_float();
    let next_float_result_1 = next_float();
    let centre = vec2f(next_float_result, next_float_result_1);
    let log_size = log(0.6 / sqrt(f32(params.count)));
    let product = vec2i(centre.yx * f32(params.target_shape0));
    let target_index = (
        wrap_index(product.x, params.target_shape0) * params.target_shape1
            + wrap_index(product.y, params.target_shape1)
    ) * 3;
    let colour = vec3f(target_[target_index], target_[target_index + 1], target_[target_index + 2]);
    let log_size_1 = vec2f(log_size);
    let next_uniform_result = next_uniform(0.0, 3.1415927);
    let splats_index = i * 9;
    splats[splats_index] = centre.x;
    splats[splats_index + 1] = centre.y;
    let splats_index_1 = splats_index + 2;
    splats[splats_index_1] = log_size_1.x;
    splats[splats_index_1 + 1] = log_size_1.y;
    splats[splats_index + 4] = next_uniform_result;
    let splats_index_2 = splats_index + 5;
    splats[splats_index_2] = colour.x;
    splats[splats_index_2 + 1] = colour.y;
    splats[splats_index_2 + 2] = colour.z;
    splats[splats_index + 8] = 1.0;
}
