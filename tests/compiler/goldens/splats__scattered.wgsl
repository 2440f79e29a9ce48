// scattered, from splats.py

const PI = 3.141592653589793;

struct Params { count: i32, target_rows: i32, target_columns: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> target_: array<f32>;
@group(0) @binding(2) var<storage, read_write> splats: array<f32>;
var<private> rng = array<u32, 4>();

struct Splat { centre: vec2f, log_size: vec2f, angle: f32, colour: vec3f, logit: f32 }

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

fn load_target(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(target_[at], target_[at + 1], target_[at + 2]);
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn next_uniform(low: f32, high: f32) -> f32 {
    let next_float_result = next_float();
    return low + (high - low) * next_float_result;
}

fn store_splats(index: i32, value: Splat) {
    let at = index * 9;
    splats[at] = value.centre.x;
    splats[at + 1] = value.centre.y;
    let log_size_at = at + 2;
    splats[log_size_at] = value.log_size.x;
    splats[log_size_at + 1] = value.log_size.y;
    splats[at + 4] = value.angle;
    let colour_at = at + 5;
    splats[colour_at] = value.colour.x;
    splats[colour_at + 1] = value.colour.y;
    splats[colour_at + 2] = value.colour.z;
    splats[at + 8] = value.logit;
}

@compute @workgroup_size(256)
fn scattered(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    rng = array<u32, 4>();
    seed_state(0u, u32(i));
    let next_float_result = next_float();
    let other_next_float_result = next_float();
    let centre = vec2f(next_float_result, other_next_float_result);
    let log_size = log(0.6 / sqrt(f32(params.count)));
    let product = vec2i(centre.yx * f32(params.target_rows));
    let colour = load_target(
        wrap_index(product.x, params.target_rows) * params.target_columns
            + wrap_index(product.y, params.target_columns)
    );
    let next_uniform_result = next_uniform(0.0, PI);
    store_splats(i, Splat(centre, vec2f(log_size), next_uniform_result, colour, 1.0));
}
