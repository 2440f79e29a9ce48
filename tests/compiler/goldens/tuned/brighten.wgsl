// brighten, from plain.py

struct Params { out_len: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> image: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

fn packed_bits(value: i32) -> u32 {
    return u32(value) & 0xFFu;
}

fn store_four_u8(run: i32, a: i32, b: i32, c: i32, d: i32) {
    out[run] =
        packed_bits(a) + (packed_bits(b) << 8u) + (packed_bits(c) << 16u) + (packed_bits(d) << 24u);
}

fn load_u8(index: i32) -> i32 {
    return i32((image[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

fn store_u8(index: i32, value: i32) {
    let at = index >> 2u;
    let shift = (index & 3) * 8;
    let mask = 0xFFu << u32(shift);
    let placed = packed_bits(value) << u32(shift);
    out[at] = (out[at] & ~mask) | placed;
}

fn iteration(i: i32) {
    store_u8(i, min(load_u8(i), 200) + 55);
}

// Each thread does 4 iterations, which lie 1 apart.
@compute @workgroup_size(256)
fn brighten(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let first = thread * 4;
    let left = params.out_len - first;
    if left >= 4 {
        let i = first + 1;
        let i_1 = first + 2;
        let i_2 = first + 3;
        store_four_u8(
            thread,
            min(load_u8(first), 200) + 55,
            min(load_u8(i), 200) + 55,
            min(load_u8(i_1), 200) + 55,
            min(load_u8(i_2), 200) + 55,
        );
    } else {
        for (var lane = 0; lane < left; lane++) {
            iteration(first + lane);
        }
    }
}
