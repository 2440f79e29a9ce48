// miss, from throw.py
// The square of the way from the jelly's centre to the target, at the end.
//
// Its steps, each with its arrays:
//     assign(target)
//     miss_1(pos)
//     for _ in range(steps):
//         miss_2(pos, vel, new_pos, new_vel)
//     miss_3(pos, partials)
//     miss_values(partials, result)

struct AssignParams { source_x: f32, source_y: f32, target_columns: i32, thread_count: i32 }

@group(0) @binding(2) var<uniform> assign_params: AssignParams;
@group(0) @binding(1) var<storage, read_write> target_: array<vec2f>;

// arrays.py:60
@compute @workgroup_size(256)
fn assign(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = assign_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let source = vec2f(params.source_x, params.source_y);
    let point = array(thread / params.target_columns, thread % params.target_columns);
    target_[point[0] * params.target_columns + point[1]] = source;
}

const WIDTH = 0.6;

struct Miss1Params { side: i32, x_columns: i32, thread_count: i32 }

@group(0) @binding(4) var<uniform> miss_1_params: Miss1Params;
@group(0) @binding(3) var<storage, read_write> pos: array<vec2f>;

// throw.py:40
@compute @workgroup_size(256)
fn miss_1(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = miss_1_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let j = thread % params.side;
    let i = thread / params.side;
    pos[i * params.x_columns + j] =
        vec2f(0.0, 0.7) + WIDTH * (vec2f(f32(i), f32(j)) / f32(params.side - 1) - 0.5);
}

const DAMPING = 15.0;
const DT = 0.004;
const FLOOR = 2000.0;
const FRICTION = 0.3;
const STIFFNESS = 12000.0;

struct Miss2Params { side: i32, array_columns: i32, x_rows: i32, x_columns: i32, thread_count: i32 }

@group(0) @binding(9) var<uniform> miss_2_params: Miss2Params;
@group(0) @binding(5) var<storage, read> pos_in: array<vec2f>;
@group(0) @binding(6) var<storage, read> vel: array<vec2f>;
@group(0) @binding(7) var<storage, read_write> new_pos: array<vec2f>;
@group(0) @binding(8) var<storage, read_write> new_vel: array<vec2f>;

// The pull of a node's eight neighbours.
fn springs(i: i32, j: i32) -> vec2f {
    let params = miss_2_params;
    var total = vec2f(0.0);
    let min_value = min(i + 2, params.x_rows);
    for (var a = max(i - 1, 0); a < min_value; a++) {
        let other_min_value = min(j + 2, params.x_rows);
        for (var b = max(j - 1, 0); b < other_min_value; b++) {
            if !(a == i && b == j) {
                let gap = pos_in[a * params.x_columns + b] - pos_in[i * params.x_columns + j];
                let rest = length(vec2f(f32(a - i), f32(b - j))) * WIDTH / f32(params.x_rows - 1);
                total += STIFFNESS * (1.0 - rest / length(gap)) * gap;
                total += DAMPING
                    * (vel[a * params.array_columns + b] - vel[i * params.array_columns + j]);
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
    if is_nan(x) {
        return x;
    }
    return grown / (grown + 2.0);
}

// throw.py:44
@compute @workgroup_size(256)
fn miss_2(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = miss_2_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let j = thread % params.side;
    let i = thread / params.side;
    var force = vec2f(0.0, -9.8) + springs(i, j);
    let pos_index = i * params.x_columns + j;
    let vel_index = i * params.array_columns + j;
    if pos_in[pos_index].y < 0.0 {
        force -= FLOOR * pos_in[pos_index].y
            * vec2f(-FRICTION * hyperbolic_tangent(vel[vel_index].x), 1.0);
    }
    new_vel[vel_index] = vel[vel_index] + DT * force;
    new_pos[pos_index] = pos_in[pos_index] + DT * new_vel[vel_index];
}

struct Miss3Params { side: i32, x_columns: i32, thread_count: i32, workgroup_count: i32 }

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
    let params = miss_3_params;
    let j = thread % params.side;
    let i = thread / params.side;
    centre += pos_in[i * params.x_columns + j] / f32(params.side * params.side);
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

fn leave_partial(row: i32, group: i32, value: f32, local_id: i32) {
    let params = miss_3_params;
    let total = reduce_workgroup(value, local_id);
    if local_id == 0 {
        partials[row * params.workgroup_count + group] = total;
    }
}

// throw.py:52
@compute @workgroup_size(256)
fn miss_3(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let params = miss_3_params;
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let local_id = i32(local_invocation_index);
    centre = vec2f();
    let first = group * 256 + local_id;
    let stride = params.workgroup_count * 256;
    let rounds = rounds_from(first, params.thread_count, stride);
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

fn finish_total(row: i32, count: i32, total_in: f32, local_id: i32) -> f32 {
    let params = miss_values_params;
    var total = total_in;
    for (var group = local_id; group < count; group += 256) {
        let value = partials_in[row * params.partials_shape1 + group];
        total += value;
    }
    return reduce_workgroup(total, local_id);
}

// throw.py:52
@compute @workgroup_size(256)
fn miss_values(@builtin(local_invocation_index) local_invocation_index: u32) {
    let params = miss_values_params;
    let local_id = i32(local_invocation_index);
    let centre = finish_total(0, params.workgroup_count, 0.0, local_id);
    let other_centre = finish_total(1, params.workgroup_count, 0.0, local_id);
    if local_id == 0 {
        let centre_1 = vec2f(centre, other_centre);
        result[0] = dot(centre_1 - vec2f(1.5, 0.8), centre_1 - vec2f(1.5, 0.8));
    }
}
