// compact, from compaction.py
// Rank the elements within each block, find where each block starts, and move them.
//
// Its steps, each with its arrays:
//     compact_1(values, ranks, counts)
//     while reach < len(x):
//         prefix_sum(x, other)
//     compact_values(values, x)
//     compact_2(values, ranks, starts, out)

const BLOCK = 256;

struct Compact1Params { shape: i32, workgroup_count: i32 }

@group(0) @binding(4) var<uniform> compact_1_params: Compact1Params;
@group(0) @binding(1) var<storage, read> values_in: array<f32>;
@group(0) @binding(2) var<storage, read_write> ranks: array<i32>;
@group(0) @binding(3) var<storage, read_write> counts: array<i32>;
var<workgroup> sums: array<i32, 256>;

// The sum of `value` over the threads up to this one; without this one if `exclusive`.
fn workgroup_scan(value: i32, local_id: i32) -> i32 {
    var total = value;
    for (var level = 0; level < 8; level++) {
        let step = 1 << u32(level);
        sums[local_id] = total;
        workgroupBarrier();
        if local_id >= step {
            total += sums[local_id - step];
        }
        workgroupBarrier();
    }
    return total;
}

// compaction.py:37
@compute @workgroup_size(256)
fn compact_1(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = compact_1_params;
    let block = i32(id.y * groups.x + id.x);
    if block >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    let i = block * BLOCK + local_id;
    let rank = workgroup_scan(i32(i < params.shape && values_in[i] > 0.0), local_id);
    if i < params.shape {
        ranks[i] = rank;
    }
    if local_id == BLOCK - 1 {
        counts[block + 1] = rank;
    }
}

struct PrefixSumParams { x_len: i32, reach: i32 }

@group(0) @binding(7) var<uniform> prefix_sum_params: PrefixSumParams;
@group(0) @binding(5) var<storage, read> x: array<i32>;
@group(0) @binding(6) var<storage, read_write> other: array<i32>;

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

// compaction.py:27
@compute @workgroup_size(256)
fn prefix_sum(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = prefix_sum_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.x_len { return; }
    var chosen = 0;
    if i >= params.reach {
        chosen = x[wrap_index(i - params.reach, params.x_len)];
    }
    other[i] = x[i] + chosen;
}

struct CompactValuesParams { index: i32 }

@group(0) @binding(9) var<uniform> compact_values_params: CompactValuesParams;
@group(0) @binding(8) var<storage, read_write> values: array<i32>;

// compaction.py:45
@compute @workgroup_size(1)
fn compact_values() {
    let params = compact_values_params;
    let shape = x[params.index];
    values[0] = shape;
}

struct Compact2Params { shape: i32, len: i32 }

@group(0) @binding(13) var<uniform> compact_2_params: Compact2Params;
@group(0) @binding(10) var<storage, read> ranks_in: array<i32>;
@group(0) @binding(11) var<storage, read> starts: array<i32>;
@group(0) @binding(12) var<storage, read_write> out: array<f32>;

// compaction.py:46
@compute @workgroup_size(256)
fn compact_2(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = compact_2_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.shape { return; }
    if values_in[i] > 0.0 {
        out[wrap_index(starts[i / BLOCK] + ranks_in[i] - 1, params.len)] = values_in[i];
    }
}
