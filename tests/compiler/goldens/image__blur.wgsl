// blur, from image.py
// A binomial filter, with the edge repeated. Bytes load as ints, so nothing overflows.
struct Params {
    height: i32,
    width: i32,
    image_shape2: i32,
    out_shape1: i32,
    out_shape2: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> image: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<atomic<u32>>;

fn load_u8(index: i32) -> i32 {
    return i32((image[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

fn packed_bits(value: i32) -> u32 {
    return u32(value) & 0xFFu;
}

fn store_u8(index: i32, value: i32) {
    let at = index >> 2u;
    let shift = (index & 3) * 8;
    let mask = 0xFFu << u32(shift);
    let placed = packed_bits(value) << u32(shift);
    // Other threads write the rest of this word, so a plain store would undo their work.
    atomicAnd(&out[at], ~mask | placed);
    atomicOr(&out[at], placed);
}

@compute @workgroup_size(256)
fn blur(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let channel = thread % params.image_shape2;
    let rest = thread / params.image_shape2;
    let x = rest % params.width;
    let y = rest / params.width;
    let row_start = clamp(y - 1, 0, params.height - 1) * params.width * params.image_shape2;
    let offset = clamp(x - 1, 0, params.width - 1) * params.image_shape2 + channel;
    var total = load_u8(row_start + offset);
    let offset_1 = clamp(x, 0, params.width - 1) * params.image_shape2 + channel;
    total += 2 * load_u8(row_start + offset_1);
    let offset_2 = clamp(x + 1, 0, params.width - 1) * params.image_shape2 + channel;
    total += load_u8(row_start + offset_2);
    let row_start_1 = clamp(y, 0, params.height - 1) * params.width * params.image_shape2;
    total += 2 * load_u8(row_start_1 + offset);
    total += 4 * load_u8(row_start_1 + offset_1);
    total += 2 * load_u8(row_start_1 + offset_2);
    let row_start_2 = clamp(y + 1, 0, params.height - 1) * params.width * params.image_shape2;
    total += load_u8(row_start_2 + offset);
    total += 2 * load_u8(row_start_2 + offset_1);
    total += load_u8(row_start_2 + offset_2);
    store_u8((y * params.out_shape1 + x) * params.out_shape2 + channel, (total + 8) / 16);
}
