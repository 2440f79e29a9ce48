// scan_blocks, from compaction.py
// Replace each block with its own prefix sum, and note its total.
struct Params { x_len: i32, totals_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> x: array<i32>;
@group(0) @binding(2) var<storage, read_write> totals: array<i32>;
var<workgroup> sums: array<i32, 256>;

// The sum of `value` over the threads up to this one; without this one if `exclusive`.
fn workgroup_scan(value: i32, local_id: i32) -> i32 {
    var total = value;
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 1 {
        total += sums[local_id - 1];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 2 {
        total += sums[local_id - 2];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 4 {
        total += sums[local_id - 4];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 8 {
        total += sums[local_id - 8];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 16 {
        total += sums[local_id - 16];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 32 {
        total += sums[local_id - 32];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 64 {
        total += sums[local_id - 64];
    }
    workgroupBarrier();
    storageBarrier();
    sums[local_id] = total;
    workgroupBarrier();
    storageBarrier();
    if local_id >= 128 {
        total += sums[local_id - 128];
    }
    workgroupBarrier();
    storageBarrier();
    return total;
}

@compute @workgroup_size(256)
fn scan_blocks(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let block = i32(id.y * groups.x + id.x);
    if block >= params.totals_len { return; }
    let local_id = i32(local_invocation_index);
    let i = block * 256 + local_id;
    var chosen = 0;
    if i < params.x_len {
        chosen = x[i];
    }
    let running = workgroup_scan(chosen, local_id);
    if i < params.x_len {
        x[i] = running;
    }
    if local_id == 255 {
        totals[block] = running;
    }
}
