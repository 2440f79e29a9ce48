// histogram, from showcase.py
// Count in shared memory first, so that fewer threads meet at each counter.
struct Params { pixels_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> pixels: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
var<workgroup> partial: array<atomic<u32>, 256>;

fn load_u8(index: i32) -> i32 {
    return i32((pixels[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

@compute @workgroup_size(256)
fn histogram(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= 64 { return; }
    atomicStore(&partial[i32(local_index)], 0u);
    workgroupBarrier();
    storageBarrier();
    let t = i32(local_index);
    for (var i = group * 256 + t; i < params.pixels_len; i += 16384) {
        atomicAdd(&partial[load_u8(i)], 1u);
    }
    workgroupBarrier();
    storageBarrier();
    // One thread for each bin.
    atomicAdd(&counts[t], atomicLoad(&partial[t]));
}
