// add_earlier_blocks, from compaction.py
struct Params { thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> x: array<i32>;
@group(0) @binding(2) var<storage, read> totals: array<i32>;

@compute @workgroup_size(256)
fn add_earlier_blocks(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    let x_index = 256 + i;
    x[x_index] += totals[i / 256];
}
