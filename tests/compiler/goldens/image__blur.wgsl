// blur, from image.py
// A binomial filter, with the edge repeated. Bytes load as ints, so nothing overflows.

struct Params { height: i32, width: i32, image_shape2: i32, out_shape2: i32, thread_count: i32 }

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
    var total = 0;
    for (var j = 0; j < 3; j++) {
        let vertical = array<i32, 3>(1, 2, 1)[j];
        let new_vertical = array<i32, 3>(2, 4, 2)[j];
        let row_start = clamp(y + j - 1, 0, params.height - 1) * params.width * params.image_shape2;
        for (var k = 0; k < 3; k++) {
            let horizontal = array<i32, 3>(vertical, new_vertical, vertical)[k];
            total += horizontal
                * load_u8(
                    row_start + clamp(x + k - 1, 0, params.width - 1) * params.image_shape2
                        + channel
                );
        }
    }
    store_u8((y * params.width + x) * params.out_shape2 + channel, (total + 8) / 16);
}
