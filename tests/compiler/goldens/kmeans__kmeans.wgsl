// kmeans, from kmeans.py
//
// Its steps, each with its arrays:
//     for _ in range(rounds):
//         for each phase:
//             kmeans_1(points, centres, result, partials)
//         for each phase:
//             argmin(result, nearest, partials)
//         kmeans_2(points, nearest, sums, counts)
//         kmeans_3(sums, counts, result, centres)

struct Kmeans1Params {
    centres_rows: i32,
    length: i32,
    product: i32,
    start: f32,
    splits: i32,
    phase: i32,
    parts: i32,
    team: i32,
    gap: i32,
    workgroup_count: i32,
    points_stride0: i32,
    points_stride1: i32,
    points_stride2: i32,
    points_offset: i32,
    centres_stride0: i32,
    centres_stride1: i32,
    centres_stride2: i32,
    centres_offset: i32,
}

@group(0) @binding(5) var<uniform> kmeans_1_params: Kmeans1Params;
@group(0) @binding(1) var<storage, read> points: array<f32>;
@group(0) @binding(2) var<storage, read> centres: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
@group(0) @binding(4) var<storage, read_write> partials: array<i32>;
var<workgroup> partial_f32: array<f32, 256>;

fn rounds_from(first: i32, count: i32, stride: i32) -> i32 {
    return i32((u32(max(count - first, 0)) + u32(stride - 1)) / u32(stride));
}

fn team_total_f32(value_in: f32, team: i32, gap: i32, lane: i32, local_id: i32) -> f32 {
    var value = value_in;
    if team > 1 {
        partial_f32[local_id] = value;
        let levels = countTrailingZeros(team);
        for (var level = 0; level < levels; level++) {
            let half = team >> u32(level + 1);
            workgroupBarrier();
            if lane < half {
                partial_f32[local_id] += partial_f32[local_id + half * gap];
            }
        }
        workgroupBarrier();
        value = partial_f32[max(local_id - lane * gap, 0)];
        workgroupBarrier();
    }
    return value;
}

fn team_work_points(group: i32, local_id: i32) {
    let params = kmeans_1_params;
    let lane = local_id / params.gap % params.team;
    let across = params.workgroup_count / params.parts;
    let row = group % across * (256 / params.team)
        + local_id / (params.gap * params.team) * params.gap + local_id % params.gap;
    let part = group / across;
    let first = part * params.team + lane;
    let stride = params.parts * params.team;
    let has_row = row < params.product;
    // A team past the last row repeats it, and stores nothing.
    let thread = max(min(row, params.product - 1), 0);
    let point = array(thread / params.centres_rows, thread % params.centres_rows);
    var total = params.start;
    if (params.splits > 1) & (params.phase > 0) {
        let rounds = rounds_from(lane, params.splits, params.team);
        for (var turn = 0; turn < rounds; turn++) {
            let split = lane + turn * params.team;
            let partial = bitcast<f32>(partials[thread * params.splits + split]);
            total += partial;
        }
    } else {
        let rounds = rounds_from(first, params.length, stride);
        for (var turn = 0; turn < rounds; turn++) {
            let k = first + turn * stride;
            let gaps = points[
                point[0] * params.points_stride0 + point[1] * params.points_stride1
                    + k * params.points_stride2 + params.points_offset
            ]
                - centres[
                    point[0] * params.centres_stride0 + point[1] * params.centres_stride1
                        + k * params.centres_stride2 + params.centres_offset
                ];
            total += gaps * gaps;
        }
    }
    total = team_total_f32(total, params.team, params.gap, lane, local_id);
    if params.phase == 0 {
        if has_row & (lane == 0) {
            partials[thread * params.splits + part] = bitcast<i32>(total);
        }
        return;
    }
    if has_row & (lane == 0) {
        result[point[0] * params.centres_rows + point[1]] = total;
    }
}

// kmeans.py:16
@compute @workgroup_size(256)
fn kmeans_1(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = kmeans_1_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    team_work_points(group, local_id);
}

struct ArgminParams {
    points_rows: i32,
    centres_rows: i32,
    start_x: u32,
    start_y: u32,
    splits: i32,
    phase: i32,
    parts: i32,
    team: i32,
    gap: i32,
    workgroup_count: i32,
}

@group(0) @binding(8) var<uniform> argmin_params: ArgminParams;
@group(0) @binding(6) var<storage, read> result_in: array<f32>;
@group(0) @binding(7) var<storage, read_write> nearest: array<i32>;
var<workgroup> partial_vec2u: array<vec2u, 256>;

// Of two tuples or vectors of keys.
fn precedes(a: vec2u, b: vec2u) -> bool {
    var result = a.y < b.y;
    let x = a.x;
    let y = b.x;
    result = (x < y) | ((x == y) & result);
    return result;
}

fn best_keys(a: vec2u, b: vec2u) -> vec2u {
    return select(a, b, precedes(a, b));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn float_key(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let size = bits & 0x7FFFFFFFu;
    let key = select(0x80000000u + size, 0x80000000u - size, bits >= 0x80000000u);
    return select(key, 0xFFFFFFFFu, is_nan(x));
}

// The greatest of these is the first NaN, or else the first winner.
fn keyed(value: f32, k: i32) -> vec2u {
    let keys_of_result = float_key(value);
    var keys = 0xFFFFFFFFu;
    if !is_nan(value) {
        keys = ~keys_of_result;
    }
    return vec2u(keys, ~u32(k));
}

fn team_total_vec2u(value_in: vec2u, team: i32, gap: i32, lane: i32, local_id: i32) -> vec2u {
    var value = value_in;
    if team > 1 {
        partial_vec2u[local_id] = value;
        let levels = countTrailingZeros(team);
        for (var level = 0; level < levels; level++) {
            let half = team >> u32(level + 1);
            workgroupBarrier();
            if lane < half {
                partial_vec2u[local_id] =
                    best_keys(partial_vec2u[local_id], partial_vec2u[local_id + half * gap]);
            }
        }
        workgroupBarrier();
        value = partial_vec2u[max(local_id - lane * gap, 0)];
        workgroupBarrier();
    }
    return value;
}

fn team_work_nearest(group: i32, local_id: i32) {
    let params = argmin_params;
    let start = vec2u(params.start_x, params.start_y);
    let lane = local_id / params.gap % params.team;
    let across = params.workgroup_count / params.parts;
    let row = group % across * (256 / params.team)
        + local_id / (params.gap * params.team) * params.gap + local_id % params.gap;
    let part = group / across;
    let first = part * params.team + lane;
    let stride = params.parts * params.team;
    let has_row = row < params.points_rows;
    // A team past the last row repeats it, and stores nothing.
    let point = max(min(row, params.points_rows - 1), 0);
    var total = start;
    let partials_offset = (params.points_rows + point) * params.splits;
    if (params.splits > 1) & (params.phase > 0) {
        let rounds = rounds_from(lane, params.splits, params.team);
        for (var turn = 0; turn < rounds; turn++) {
            let split = lane + turn * params.team;
            let partial = vec2u(
                u32(partials[point * params.splits + split]),
                u32(partials[partials_offset + split]),
            );
            total = best_keys(total, partial);
        }
    } else {
        let rounds = rounds_from(first, params.centres_rows, stride);
        for (var turn = 0; turn < rounds; turn++) {
            let k = first + turn * stride;
            total = best_keys(total, keyed(result_in[point * params.centres_rows + k], k));
        }
    }
    total = team_total_vec2u(total, params.team, params.gap, lane, local_id);
    if params.phase == 0 {
        if has_row & (lane == 0) {
            partials[point * params.splits + part] = i32(total.x);
            partials[partials_offset + part] = i32(total.y);
        }
        return;
    }
    if has_row & (lane == 0) {
        nearest[point] = i32(~total.y);
    }
}

// kmeans.py:16
@compute @workgroup_size(256)
fn argmin(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = argmin_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    team_work_nearest(group, local_id);
}

struct Kmeans2Params {
    points_rows: i32,
    points_columns: i32,
    centres_rows: i32,
    centres_columns: i32,
}

@group(0) @binding(12) var<uniform> kmeans_2_params: Kmeans2Params;
@group(0) @binding(9) var<storage, read> nearest_in: array<i32>;
@group(0) @binding(10) var<storage, read_write> sums: array<atomic<u32>>;
@group(0) @binding(11) var<storage, read_write> counts: array<atomic<u32>>;

fn atomic_add_f32_counts(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&counts[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&counts[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn atomic_add_f32_sums(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&sums[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&sums[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

// kmeans.py:18
@compute @workgroup_size(256)
fn kmeans_2(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = kmeans_2_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.points_rows { return; }
    atomic_add_f32_counts(wrap_index(nearest_in[i], params.centres_rows), 1.0);
    for (var k = 0; k < params.points_columns; k++) {
        atomic_add_f32_sums(
            wrap_index(nearest_in[i], params.centres_rows) * params.centres_columns + k,
            points[i * params.points_columns + k],
        );
    }
}

struct Kmeans3Params {
    centres_columns: i32,
    thread_count: i32,
    counts_row_stride: i32,
    counts_column_stride: i32,
    counts_offset: i32,
    centres_row_stride: i32,
    centres_column_stride: i32,
    centres_offset: i32,
}

@group(0) @binding(15) var<uniform> kmeans_3_params: Kmeans3Params;
@group(0) @binding(13) var<storage, read> sums_in: array<f32>;
@group(0) @binding(14) var<storage, read> counts_in: array<f32>;

// kmeans.py:22
@compute @workgroup_size(256)
fn kmeans_3(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = kmeans_3_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = array(thread / params.centres_columns, thread % params.centres_columns);
    let result_index = point[0] * params.centres_columns + point[1];
    let counts_index = point[0] * params.counts_row_stride + point[1] * params.counts_column_stride
        + params.counts_offset;
    result[result_index] = select(
        centres[
            point[0] * params.centres_row_stride + point[1] * params.centres_column_stride
                + params.centres_offset
        ],
        sums_in[result_index] / counts_in[counts_index],
        0.0 < counts_in[counts_index],
    );
}
