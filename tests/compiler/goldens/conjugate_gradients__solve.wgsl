// solve, from conjugate_gradients.py
// The x for which a @ x is b, where `a` is symmetric and positive definite.
//
// Its steps, each with its arrays:
//     solve_1(b, r, p, partials)
//     solve_values_1(values, partials)
//     while rounds < limit and rr > enough:
//         if ...:
//             solve_values_2(values)
//         else:
//             solve_values_3(values)
//         solve_2(a_starts, a_columns, a_values, p, ap, partials)
//         solve_values_4(values, partials)
//         solve_3(values, x, r, p, ap, partials)
//         solve_values_5(values, partials)
//         solve_4(values, r, p)

struct Solve1Params { n: i32, workgroup_count: i32 }

@group(0) @binding(5) var<uniform> solve_1_params: Solve1Params;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> r: array<f32>;
@group(0) @binding(3) var<storage, read_write> p: array<f32>;
@group(0) @binding(4) var<storage, read_write> partials: array<f32>;
var<private> rr = 0.0;
var<workgroup> partial: array<f32, 256>;

fn rounds_from(first: i32, count: i32, stride: i32) -> i32 {
    return i32((u32(max(count - first, 0)) + u32(stride - 1)) / u32(stride));
}

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

fn iteration_rr(i: i32) {
    let b_value = b[i];
    r[i] = b_value;
    p[i] = b_value;
    rr += b[i] * b[i];
}

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    for (var level = 7; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial[local_id] += partial[local_id + step];
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

fn leave_partial_solve_1(row: i32, group: i32, value: f32, local_id: i32) {
    let params = solve_1_params;
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

// conjugate_gradients.py:32
@compute @workgroup_size(256)
fn solve_1(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = solve_1_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    rr = 0.0;
    let first = group * 256 + local_id;
    let stride = params.workgroup_count * 256;
    let rounds = rounds_from(first, params.n, stride);
    let whole = rounds & -4;
    for (var k = 0; k < whole; k = advance(k, whole, 4)) {
        iteration_rr(first + k * stride);
        iteration_rr(first + (k + 1) * stride);
        iteration_rr(first + (k + 2) * stride);
        iteration_rr(first + (k + 3) * stride);
    }
    for (var k = whole; k < rounds; k++) {
        iteration_rr(first + k * stride);
    }
    leave_partial_solve_1(0, group, rr, local_id);
}

struct SolveValues1Params { workgroup_count: i32, partials_shape1: i32, product: f32 }

@group(0) @binding(8) var<uniform> solve_values_1_params: SolveValues1Params;
@group(0) @binding(6) var<storage, read_write> values: array<f32>;
@group(0) @binding(7) var<storage, read> partials_in: array<f32>;

fn finish_total_solve_values_1(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = solve_values_1_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total += value;
    }
    return reduce_workgroup(total, local_id);
}

// conjugate_gradients.py:32
@compute @workgroup_size(256)
fn solve_values_1(@builtin(local_invocation_index) local_invocation_index: u32) {
    let params = solve_values_1_params;
    let local_id = i32(local_invocation_index);
    let rr = finish_total_solve_values_1(0, params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        let enough = params.product * rr;
        values[0] = rr;
        values[1] = enough;
    }
}

// conjugate_gradients.py:36
@compute @workgroup_size(1)
fn solve_values_2() {
    let rr = values[0];
    let enough = values[1];
    values[2] = f32(rr > enough);
}

// conjugate_gradients.py:36
@compute @workgroup_size(1)
fn solve_values_3() {
    values[2] = f32(false);
}

struct Solve2Params { a_columns_len: i32, a_values_len: i32, n: i32, workgroup_count: i32 }

@group(0) @binding(14) var<uniform> solve_2_params: Solve2Params;
@group(0) @binding(9) var<storage, read> a_starts: array<i32>;
@group(0) @binding(10) var<storage, read> a_columns: array<i32>;
@group(0) @binding(11) var<storage, read> a_values: array<f32>;
@group(0) @binding(12) var<storage, read> p_in: array<f32>;
@group(0) @binding(13) var<storage, read_write> ap: array<f32>;
var<private> pap = 0.0;

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn row_times(i: i32) -> f32 {
    let params = solve_2_params;
    var total = 0.0;
    let a_starts_value = a_starts[i + 1];
    for (var k = a_starts[i]; k < a_starts_value; k++) {
        total += a_values[wrap_index(k, params.a_values_len)]
            * p_in[wrap_index(a_columns[wrap_index(k, params.a_columns_len)], params.n)];
    }
    return total;
}

fn iteration_pap(i: i32) {
    ap[i] = row_times(i);
    pap += p_in[i] * ap[i];
}

fn leave_partial_solve_2(row: i32, group: i32, value: f32, local_id: i32) {
    let params = solve_2_params;
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

// conjugate_gradients.py:38
@compute @workgroup_size(256)
fn solve_2(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = solve_2_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    pap = 0.0;
    let first = group * 256 + local_id;
    let stride = params.workgroup_count * 256;
    let rounds = rounds_from(first, params.n, stride);
    for (var k = 0; k < rounds; k++) {
        iteration_pap(first + k * stride);
    }
    leave_partial_solve_2(0, group, pap, local_id);
}

struct SolveValues4Params { workgroup_count: i32, partials_shape1: i32 }

@group(0) @binding(15) var<uniform> solve_values_4_params: SolveValues4Params;

fn finish_total_solve_values_4(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = solve_values_4_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total += value;
    }
    return reduce_workgroup(total, local_id);
}

// conjugate_gradients.py:38
@compute @workgroup_size(256)
fn solve_values_4(@builtin(local_invocation_index) local_invocation_index: u32) {
    let params = solve_values_4_params;
    let local_id = i32(local_invocation_index);
    let pap = finish_total_solve_values_4(0, params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        let rr = values[0];
        let alpha = rr / pap;
        values[3] = alpha;
    }
}

struct Solve3Params { n: i32, workgroup_count: i32 }

@group(0) @binding(19) var<uniform> solve_3_params: Solve3Params;
@group(0) @binding(16) var<storage, read> values_in: array<f32>;
@group(0) @binding(17) var<storage, read_write> x: array<f32>;
@group(0) @binding(18) var<storage, read> ap_in: array<f32>;
var<private> next_rr = 0.0;

fn iteration_next_rr(i: i32) {
    let alpha = values_in[3];
    x[i] += alpha * p_in[i];
    r[i] -= alpha * ap_in[i];
    next_rr += r[i] * r[i];
}

fn leave_partial_solve_3(row: i32, group: i32, value: f32, local_id: i32) {
    let params = solve_3_params;
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

// conjugate_gradients.py:42
@compute @workgroup_size(256)
fn solve_3(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = solve_3_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    next_rr = 0.0;
    let first = group * 256 + local_id;
    let stride = params.workgroup_count * 256;
    let rounds = rounds_from(first, params.n, stride);
    let whole = rounds & -4;
    for (var k = 0; k < whole; k = advance(k, whole, 4)) {
        iteration_next_rr(first + k * stride);
        iteration_next_rr(first + (k + 1) * stride);
        iteration_next_rr(first + (k + 2) * stride);
        iteration_next_rr(first + (k + 3) * stride);
    }
    for (var k = whole; k < rounds; k++) {
        iteration_next_rr(first + k * stride);
    }
    leave_partial_solve_3(0, group, next_rr, local_id);
}

struct SolveValues5Params { workgroup_count: i32, partials_shape1: i32 }

@group(0) @binding(20) var<uniform> solve_values_5_params: SolveValues5Params;

fn finish_total_solve_values_5(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = solve_values_5_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total += value;
    }
    return reduce_workgroup(total, local_id);
}

// conjugate_gradients.py:42
@compute @workgroup_size(256)
fn solve_values_5(@builtin(local_invocation_index) local_invocation_index: u32) {
    let params = solve_values_5_params;
    let local_id = i32(local_invocation_index);
    let next_rr = finish_total_solve_values_5(0, params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        let rr = values[0];
        let beta = next_rr / rr;
        values[4] = beta;
        values[0] = next_rr;
    }
}

struct Solve4Params { n: i32 }

@group(0) @binding(22) var<uniform> solve_4_params: Solve4Params;
@group(0) @binding(21) var<storage, read> r_in: array<f32>;

// conjugate_gradients.py:47
@compute @workgroup_size(256)
fn solve_4(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = solve_4_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.n { return; }
    let beta = values_in[4];
    p[i] = r_in[i] + beta * p[i];
}
