// brighten, from plain.py

struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> image: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<atomic<u32>>;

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

fn load_u8(index: i32) -> i32 {
    return i32((image[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

@compute @workgroup_size(256)
fn brighten(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    store_u8(i, min(load_u8(i), 200) + 55);
}
