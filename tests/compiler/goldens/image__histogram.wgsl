// histogram, from image.py
// Each workgroup counts in shared memory first, so that few threads meet at a counter.

struct Params { values_len: i32, groups: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
var<workgroup> partial: array<atomic<u32>, 256>;

fn load_u8(index: i32) -> i32 {
    return i32((values[index >> 2u] >> u32((index & 3) * 8)) & 0xFFu);
}

@compute @workgroup_size(256)
fn histogram(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.groups { return; }
    let t = i32(local_invocation_index);
    atomicStore(&partial[t], 0u);
    workgroupBarrier();
    let min_value = min((group + 1) * 256 * 64, params.values_len);
    for (var i = group * 256 * 64 + t; i < min_value; i += 256) {
        atomicAdd(&partial[load_u8(i)], 1u);
    }
    workgroupBarrier();
    atomicAdd(&counts[t], atomicLoad(&partial[t]));
}
