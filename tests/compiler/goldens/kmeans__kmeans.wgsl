// kmeans, from kmeans.py
//
// Its steps, each with its arrays:
//     for _ in range(rounds):
//         for each phase:
//             kmeans_1(result, result, result, partials)
//         for each phase:
//             argmin(result, nearest, partials)
//         kmeans_2(points, nearest, sums, counts)
//         kmeans_3(sums, result, centres, result)

struct Kmeans1Params {
    centres_shape0: i32,
    length: i32,
    product: i32,
    start: f32,
    splits: i32,
    phase: i32,
    parts: i32,
    team: i32,
    gap: i32,
    workgroup_count: i32,
}

@group(0) @binding(5) var<uniform> kmeans_1_params: Kmeans1Params;
@group(0) @binding(1) var<storage, read> points: array<f32>;
@group(0) @binding(2) var<storage, read> centres: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
@group(0) @binding(4) var<storage, read_write> partials: array<i32>;
var<workgroup> partial: array<f32, 256>;

fn rounds_from(first: i32, count: i32, stride: i32) -> i32 {
    return i32((u32(max(count - first, 0)) + u32(stride - 1)) / u32(stride));
}

fn add(a: f32, b: f32) -> f32 {
    return a + b;
}

fn team_total(value: f32, team: i32, gap: i32, lane: i32, local_id: i32) -> f32 {
    var value_1 = value;
    if team > 1 {
        partial[local_id] = value_1;
        let sum = countTrailingZeros(team) + 1;
        for (var level = 1; level < sum; level++) {
            let half = team >> u32(level);
            workgroupBarrier();
            if lane < half {
                partial[local_id] = add(partial[local_id], partial[local_id + half * gap]);
            }
        }
        workgroupBarrier();
        value_1 = partial[max(local_id - lane * gap, 0)];
        workgroupBarrier();
    }
    return value_1;
}

fn team_work(group: i32, local_id: i32) {
    let lane = local_id / kmeans_1_params.gap % kmeans_1_params.team;
    let across = kmeans_1_params.workgroup_count / kmeans_1_params.parts;
    let row = group % across * (256 / kmeans_1_params.team)
        + local_id / (kmeans_1_params.gap * kmeans_1_params.team) * kmeans_1_params.gap
        + local_id % kmeans_1_params.gap;
    let part = group / across;
    let first = part * kmeans_1_params.team + lane;
    let stride = kmeans_1_params.parts * kmeans_1_params.team;
    let has_row = row < kmeans_1_params.product;
    // A team past the last row repeats it, and stores nothing.
    let thread = max(min(row, kmeans_1_params.product - 1), 0);
    let point_1 = thread % kmeans_1_params.centres_shape0;
    let point_0 = thread / kmeans_1_params.centres_shape0;
    var total = kmeans_1_params.start;
    let points_offset = point_0 * kmeans_1_params.centres_shape0 + point_1;
    if (kmeans_1_params.splits > 1) & (kmeans_1_params.phase > 0) {
        let rounds = rounds_from(lane, kmeans_1_params.splits, kmeans_1_params.team);
        for (var turn = 0; turn < rounds; turn++) {
            let split = lane + turn * kmeans_1_params.team;
            let partial = bitcast<f32>(partials[thread * kmeans_1_params.splits + split]);
            total = add(total, partial);
        }
    } else {
        let rounds = rounds_from(first, kmeans_1_params.length, stride);
        for (var turn = 0; turn < rounds; turn++) {
            let k = first + turn * stride;
            let points_index = points_offset * kmeans_1_params.length + k;
            let gaps = points[points_index] - centres[points_index];
            total = add(total, gaps * gaps);
        }
    }
    total = team_total(total, kmeans_1_params.team, kmeans_1_params.gap, lane, local_id);
    if kmeans_1_params.phase == 0 {
        if has_row & (lane == 0) {
            partials[thread * kmeans_1_params.splits + part] = bitcast<i32>(total);
        }
        return;
    }
    if has_row & (lane == 0) {
        result[points_offset] = total;
    }
}

// kmeans.py:16
@compute @workgroup_size(256)
fn kmeans_1(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= kmeans_1_params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    team_work(group, local_id);
}

struct ArgminParams {
    points_shape0: i32,
    centres_shape0: i32,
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
var<workgroup> partial_1: array<vec2u, 256>;

// Of two tuples or vectors of keys.
fn precedes(a: vec2u, b: vec2u) -> bool {
    let result = a.y < b.y;
    let x = a.x;
    let y = b.x;
    let result_1 = (x < y) | ((x == y) & result);
    return result_1;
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

// Words that sort as the values do, the most significant first. NaN is last, and -0.0 is 0.
fn keys_of(x: f32) -> u32 {
    return float_key(x);
}

fn is_nan_1(x: f32) -> bool {
    return is_nan(x);
}

// The greatest of these is the first NaN, or else the first winner.
fn keyed(value: f32, k: i32) -> vec2u {
    let keys_of_result = keys_of(value);
    var keys_0 = 0xFFFFFFFFu;
    if !is_nan_1(value) {
        keys_0 = ~keys_of_result;
    }
    return vec2u(keys_0, ~u32(k));
}

fn team_total_1(value: vec2u, team: i32, gap: i32, lane: i32, local_id: i32) -> vec2u {
    var value_1 = value;
    if team > 1 {
        partial_1[local_id] = value_1;
        let sum = countTrailingZeros(team) + 1;
        for (var level = 1; level < sum; level++) {
            let half = team >> u32(level);
            workgroupBarrier();
            if lane < half {
                partial_1[local_id] =
                    best_keys(partial_1[local_id], partial_1[local_id + half * gap]);
            }
        }
        workgroupBarrier();
        value_1 = partial_1[max(local_id - lane * gap, 0)];
        workgroupBarrier();
    }
    return value_1;
}

fn team_work_1(group: i32, local_id: i32) {
    let start = vec2u(argmin_params.start_x, argmin_params.start_y);
    let lane = local_id / argmin_params.gap % argmin_params.team;
    let across = argmin_params.workgroup_count / argmin_params.parts;
    let row = group % across * (256 / argmin_params.team)
        + local_id / (argmin_params.gap * argmin_params.team) * argmin_params.gap
        + local_id % argmin_params.gap;
    let part = group / across;
    let first = part * argmin_params.team + lane;
    let stride = argmin_params.parts * argmin_params.team;
    let has_row = row < argmin_params.points_shape0;
    // A team past the last row repeats it, and stores nothing.
    let point_0 = max(min(row, argmin_params.points_shape0 - 1), 0);
    var total = start;
    let partials_offset = (argmin_params.points_shape0 * 1 + point_0) * argmin_params.splits;
    if (argmin_params.splits > 1) & (argmin_params.phase > 0) {
        let rounds = rounds_from(lane, argmin_params.splits, argmin_params.team);
        for (var turn = 0; turn < rounds; turn++) {
            let split = lane + turn * argmin_params.team;
            let partial = vec2u(
                u32(partials[point_0 * argmin_params.splits + split]),
                u32(partials[partials_offset + split]),
            );
            total = best_keys(total, partial);
        }
    } else {
        let rounds = rounds_from(first, argmin_params.centres_shape0, stride);
        for (var turn = 0; turn < rounds; turn++) {
            let k = first + turn * stride;
            total =
                best_keys(total, keyed(result_in[point_0 * argmin_params.centres_shape0 + k], k));
        }
    }
    total = team_total_1(total, argmin_params.team, argmin_params.gap, lane, local_id);
    if argmin_params.phase == 0 {
        if has_row & (lane == 0) {
            partials[point_0 * argmin_params.splits + part] = i32(total.x);
            partials[partials_offset + part] = i32(total.y);
        }
        return;
    }
    if has_row & (lane == 0) {
        nearest[point_0] = i32(~total.y);
    }
}

// kmeans.py:16
@compute @workgroup_size(256)
fn argmin(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= argmin_params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    team_work_1(group, local_id);
}

struct Kmeans2Params {
    points_shape0: i32,
    points_shape1: i32,
    centres_shape0: i32,
    centres_shape1: i32,
}

@group(0) @binding(12) var<uniform> kmeans_2_params: Kmeans2Params;
@group(0) @binding(9) var<storage, read> nearest_in: array<i32>;
@group(0) @binding(10) var<storage, read_write> sums: array<atomic<u32>>;
@group(0) @binding(11) var<storage, read_write> counts: array<atomic<u32>>;

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&counts[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&counts[index], old, new_);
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

fn atomic_add_f32_1(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&sums[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&sums[index], old, new_);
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
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= kmeans_2_params.points_shape0 { return; }
    atomic_add_f32(wrap_index(nearest_in[i], kmeans_2_params.centres_shape0), 1.0);
    for (var k = 0; k < kmeans_2_params.points_shape1; k++) {
        atomic_add_f32_1(
            wrap_index(nearest_in[i], kmeans_2_params.centres_shape0)
                * kmeans_2_params.centres_shape1 + k,
            points[i * kmeans_2_params.points_shape1 + k],
        );
    }
}

struct Kmeans3Params { centres_shape1: i32, thread_count: i32 }

@group(0) @binding(15) var<uniform> kmeans_3_params: Kmeans3Params;
@group(0) @binding(13) var<storage, read> sums_in: array<f32>;
@group(0) @binding(14) var<storage, read> counts_in: array<f32>;

// kmeans.py:22
@compute @workgroup_size(256)
fn kmeans_3(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= kmeans_3_params.thread_count { return; }
    let point_1 = thread % kmeans_3_params.centres_shape1;
    let point_0 = thread / kmeans_3_params.centres_shape1;
    let result_index = point_0 * kmeans_3_params.centres_shape1 + point_1;
    result[result_index] = select(
        centres[result_index],
        sums_in[result_index] / counts_in[result_index],
        0.0 < counts_in[result_index],
    );
}
