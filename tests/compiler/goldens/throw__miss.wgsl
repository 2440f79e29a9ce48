// miss, from throw.py
// The square of the way from the jelly's centre to the target, at the end.
//
// Its steps, each with its arrays:
//     assign(array)
//     miss_1(pos)
//     for _ in range(steps):
//         miss_2(pos, vel, new_pos, new_vel)
//     miss_3(pos, partials)
//     miss_values(partials, result)

struct AssignParams { source_x: f32, source_y: f32, target_shape1: i32, thread_count: i32 }

@group(0) @binding(2) var<uniform> assign_params: AssignParams;
@group(0) @binding(1) var<storage, read_write> target_: array<vec2f>;

// arrays.py:52
@compute @workgroup_size(256)
fn assign(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= assign_params.thread_count { return; }
    let source = vec2f(assign_params.source_x, assign_params.source_y);
    let point_1 = thread % assign_params.target_shape1;
    let point_0 = thread / assign_params.target_shape1;
    target_[point_0 * assign_params.target_shape1 + point_1] = source;
}

struct Miss1Params { side: i32, x_shape1: i32, thread_count: i32 }

@group(0) @binding(4) var<uniform> miss_1_params: Miss1Params;
@group(0) @binding(3) var<storage, read_write> pos: array<vec2f>;

// throw.py:40
@compute @workgroup_size(256)
fn miss_1(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= miss_1_params.thread_count { return; }
    let j = thread % miss_1_params.side;
    let i = thread / miss_1_params.side;
    pos[i * miss_1_params.x_shape1 + j] =
        vec2f(0.0, 0.7) + 0.6 * (vec2f(f32(i), f32(j)) / f32(miss_1_params.side - 1) - 0.5);
}

struct Miss2Params { side: i32, array_shape1: i32, x_shape0: i32, x_shape1: i32, thread_count: i32 }

@group(0) @binding(9) var<uniform> miss_2_params: Miss2Params;
@group(0) @binding(5) var<storage, read> pos_in: array<vec2f>;
@group(0) @binding(6) var<storage, read> vel: array<vec2f>;
@group(0) @binding(7) var<storage, read_write> new_pos: array<vec2f>;
@group(0) @binding(8) var<storage, read_write> new_vel: array<vec2f>;

// The pull of a node's eight neighbours.
fn springs(i: i32, j: i32) -> vec2f {
    var total = vec2f(0.0);
    let min_value = min(i + 2, miss_2_params.x_shape0);
    for (var a = max(i - 1, 0); a < min_value; a++) {
        let min_value_1 = min(j + 2, miss_2_params.x_shape0);
        for (var b = max(j - 1, 0); b < min_value_1; b++) {
            if !(a == i && b == j) {
                let gap =
                    pos_in[a * miss_2_params.x_shape1 + b] - pos_in[i * miss_2_params.x_shape1 + j];
                let rest =
                    length(vec2f(f32(a - i), f32(b - j))) * 0.6 / f32(miss_2_params.x_shape0 - 1);
                total += 12000.0 * (1.0 - rest / length(gap)) * gap;
                total += 15.0
                    * (
                        vel[a * miss_2_params.array_shape1 + b]
                            - vel[i * miss_2_params.array_shape1 + j]
                    );
            }
        }
    }
    return total;
}

fn expm1(x: f32) -> f32 {
    if abs(x) > 0.4 {
        return exp(x) - 1.0;
    }
    // Taylor's series keeps the digits of a small x.
    let tail = 0.041666668 + x * (0.008333334 + x * (0.0013888889 + x * 0.0001984127));
    return x * (1.0 + x * (0.5 + x * (0.16666667 + x * tail)));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn hyperbolic_tangent(x: f32) -> f32 {
    // Some drivers' tanh overflows to NaN; past 10 the result is 1 anyway.
    let grown = expm1(2.0 * clamp(x, -10.0, 10.0));
    var chosen = 0.0;
    if is_nan(x) {
        chosen = x;
    } else {
        chosen = grown / (grown + 2.0);
    }
    return chosen;
}

// throw.py:44
@compute @workgroup_size(256)
fn miss_2(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= miss_2_params.thread_count { return; }
    let j = thread % miss_2_params.side;
    let i = thread / miss_2_params.side;
    var force = vec2f(0.0, -9.8) + springs(i, j);
    let pos_index = i * miss_2_params.x_shape1 + j;
    let vel_index = i * miss_2_params.array_shape1 + j;
    if pos_in[pos_index].y < 0.0 {
        force -=
            2000.0 * pos_in[pos_index].y * vec2f(-0.3 * hyperbolic_tangent(vel[vel_index].x), 1.0);
    }
    new_vel[vel_index] = vel[vel_index] + 0.004 * force;
    new_pos[pos_index] = pos_in[pos_index] + 0.004 * new_vel[vel_index];
}

struct Miss3Params { side: i32, x_shape1: i32, thread_count: i32, workgroup_count: i32 }

@group(0) @binding(11) var<uniform> miss_3_params: Miss3Params;
@group(0) @binding(10) var<storage, read_write> partials: array<f32>;
var<private> centre = vec2f();
var<workgroup> partial: array<f32, 256>;

fn rounds_from(first: i32, count: i32, stride: i32) -> i32 {
    return i32((u32(max(count - first, 0)) + u32(stride - 1)) / u32(stride));
}

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

fn iteration(thread: i32) {
    let j = thread % miss_3_params.side;
    let i = thread / miss_3_params.side;
    centre += pos_in[i * miss_3_params.x_shape1 + j] / f32(miss_3_params.side * miss_3_params.side);
}

fn add(a: f32, b: f32) -> f32 {
    return a + b;
}

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    workgroupBarrier();
    if local_id < 128 {
        partial[local_id] = add(partial[local_id], partial[local_id + 128]);
    }
    workgroupBarrier();
    if local_id < 64 {
        partial[local_id] = add(partial[local_id], partial[local_id + 64]);
    }
    workgroupBarrier();
    if local_id < 32 {
        partial[local_id] = add(partial[local_id], partial[local_id + 32]);
    }
    workgroupBarrier();
    if local_id < 16 {
        partial[local_id] = add(partial[local_id], partial[local_id + 16]);
    }
    workgroupBarrier();
    if local_id < 8 {
        partial[local_id] = add(partial[local_id], partial[local_id + 8]);
    }
    workgroupBarrier();
    if local_id < 4 {
        partial[local_id] = add(partial[local_id], partial[local_id + 4]);
    }
    workgroupBarrier();
    if local_id < 2 {
        partial[local_id] = add(partial[local_id], partial[local_id + 2]);
    }
    workgroupBarrier();
    if local_id < 1 {
        partial[local_id] = add(partial[local_id], partial[local_id + 1]);
    }
    return workgroupUniformLoad(&partial[0]);
}

fn leave_partial(row: i32, group: i32, value: f32, local_id: i32) {
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * miss_3_params.workgroup_count + group] = total;
    }
}

// throw.py:52
@compute @workgroup_size(256)
fn miss_3(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= miss_3_params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    centre = vec2f();
    let first = group * 256 + local_id;
    let stride = miss_3_params.workgroup_count * 256;
    let rounds = rounds_from(first, miss_3_params.thread_count, stride);
    let whole = rounds & -4;
    for (var k = 0; k < whole; k = advance(k, whole, 4)) {
        iteration(first + k * stride);
        iteration(first + (k + 1) * stride);
        iteration(first + (k + 2) * stride);
        iteration(first + (k + 3) * stride);
    }
    for (var k = whole; k < rounds; k++) {
        iteration(first + k * stride);
    }
    leave_partial(0, group, centre.x, local_id);
    leave_partial(1, group, centre.y, local_id);
}

struct MissValuesParams { workgroup_count: i32, partials_shape1: i32 }

@group(0) @binding(14) var<uniform> miss_values_params: MissValuesParams;
@group(0) @binding(12) var<storage, read> partials_in: array<f32>;
@group(0) @binding(13) var<storage, read_write> result: array<f32>;

fn finish_total(row: i32, count: i32, total: f32, local_id: i32) -> f32 {
    var total_1 = total;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * miss_values_params.partials_shape1 + group];
        total_1 = add(total_1, value);
    }
    return reduce_workgroup(total_1, local_id);
}

// throw.py:52
@compute @workgroup_size(256)
fn miss_values(@builtin(local_invocation_index) local_invocation_index: u32) {
    let local_id = i32(local_invocation_index);
    let centre = finish_total(0, miss_values_params.workgroup_count, 0.0, local_id);
    let centre_1 = finish_total(1, miss_values_params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        let centre_2 = vec2f(centre, centre_1);
        result[0] = dot(centre_2 - vec2f(1.5, 0.8), centre_2 - vec2f(1.5, 0.8));
    }
}
