// advance, from mpm.py
// `pull` is a place, and how hard it attracts.
//
// Its steps, each with its arrays:
//     for _ in range(steps):
//         advance_1(particles, grid)
//         advance_2(grid)
//         advance_3(particles, grid)

const EPSILON = 5.960464477539063e-8;
const MU = 2083.3333333333335;
const SWEEPS = 8;

struct Advance1Params { cells: i32, particles_len: i32, dt: f32, rows: i32, columns: i32 }

@group(0) @binding(3) var<uniform> advance_1_params: Advance1Params;
@group(0) @binding(1) var<storage, read_write> particles: array<f32>;
@group(0) @binding(2) var<storage, read_write> grid: array<atomic<u32>>;

struct Particle { pos: vec2f, vel: vec2f, affine: mat2x2f, strain: mat2x2f, volume: f32 }

struct Items { first: f32, second: vec2f, third: vec2f }

struct InOrderResult { first: f32, second: vec2f, third: vec2f }

struct SVDResult { U: mat2x2f, S: vec2f, Vh: mat2x2f }

struct AroundResult { first: vec2i, second: vec2f, third: f32 }

fn load_particles(index: i32) -> Particle {
    let at = index * 13;
    let vel_at = at + 2;
    let affine_at = at + 4;
    let strain_at = at + 8;
    return Particle(
        vec2f(particles[at], particles[at + 1]),
        vec2f(particles[vel_at], particles[vel_at + 1]),
        mat2x2f(
            particles[affine_at],
            particles[affine_at + 1],
            particles[affine_at + 2],
            particles[affine_at + 3],
        ),
        mat2x2f(
            particles[strain_at],
            particles[strain_at + 1],
            particles[strain_at + 2],
            particles[strain_at + 3],
        ),
        particles[at + 12],
    );
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn float_order(x: f32) -> i32 {
    // Integers that sort as the floats do.
    let bits = bitcast<i32>(x);
    return bits ^ ((bits >> 31u) & 0x7FFFFFFF);
}

fn nan_maximum(a: f32, b: f32) -> f32 {
    // The choice is made on the bits, because max() would drop a NaN.
    let take_a = is_nan(a) || (!is_nan(b) && float_order(a) > float_order(b));
    return bitcast<f32>(select(bitcast<u32>(b), bitcast<u32>(a), take_a));
}

fn scale_of(a: mat2x2f) -> f32 {
    // The power of two below the largest entry. Dividing by it keeps squares in range.
    let value = mat2x2f(abs(a[0]), abs(a[1]));
    let other_value = value[0];
    var value_1 = value[1];
    value_1 = vec2f(nan_maximum(other_value.x, value_1.x), nan_maximum(other_value.y, value_1.y));
    return bitcast<f32>(
        clamp(
            bitcast<u32>(nan_maximum(value_1.x, value_1.y)) & 0x7F800000u, 0x1000000u, 0x7E000000u,
        )
    );
}

fn copy_sign(x: f32, y: f32) -> f32 {
    return bitcast<f32>((bitcast<u32>(x) & 0x7FFFFFFFu) | (bitcast<u32>(y) & 0x80000000u));
}

fn is_inf(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) == 0x7F800000u;
}

fn from_bits(bits: u32) -> f32 {
    // WGSL has no way to write inf or NaN in a constant expression.
    return bitcast<f32>(bits);
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

fn scale_by_two(x: f32, exponent: i32) -> f32 {
    // On the bits: WGSL's ldexp has a narrower range, and drivers regroup a product of factors.
    let bits = bitcast<u32>(x);
    if (bits & 0x7F800000u) == 0u || !is_finite(x) {
        return x;
    }
    let biased = clamp(i32((bits >> 23u) & 0xFFu) + clamp(exponent, -300, 300), 0, 255);
    let kept = select(0x80000000u, 0x807FFFFFu, 0 < biased && biased < 255);
    return bitcast<f32>((bits & kept) | (u32(biased) << 23u));
}

fn hypot(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 {
        return abs(a + b);
    }
    let large = max(abs(a), abs(b));
    if 1e-15 < large && large < 1e15 {
        return sqrt(a * a + b * b);
    }
    if is_inf(a) || is_inf(b) {
        return from_bits(0x7F800000u);
    }
    // The squares would overflow or underflow.
    let exponent = select(-80, 80, large > 1.0);
    let new_a = scale_by_two(a, -exponent);
    let new_b = scale_by_two(b, -exponent);
    return scale_by_two(sqrt(new_a * new_a + new_b * new_b), exponent);
}

fn jacobi_rotation(first: f32, second: f32, between: f32) -> vec2f {
    // The cosine and sine that make [[first, between], [between, second]] diagonal.
    let gap = 0.5 * (second - first);
    let tangent = between / (gap + copy_sign(hypot(gap, between), gap));
    return normalize(vec2f(1.0, tangent));
}

fn rotated(rows: array<vec2f, 2>, turn: vec2f) -> array<vec2f, 2> {
    let first = turn.x * rows[0] - turn.y * rows[1];
    let second = turn.y * rows[0] + turn.x * rows[1];
    return array(first, second);
}

fn in_order(items: array<Items, 2>) -> array<InOrderResult, 2> {
    var items_0_0 = items[0].first;
    var items_0_1 = items[0].second;
    var items_0_2 = items[0].third;
    var items_1_0 = items[1].first;
    var items_1_1 = items[1].second;
    var items_1_2 = items[1].third;
    // By the number that each starts with, least first.
    if items_1_0 < items_0_0 {
        let first_0 = items_0_0;
        let first_1 = items_0_1;
        let first_2 = items_0_2;
        items_0_0 = items_1_0;
        items_0_1 = items_1_1;
        items_0_2 = items_1_2;
        items_1_0 = first_0;
        items_1_1 = first_1;
        items_1_2 = first_2;
    }
    return array(
        InOrderResult(items_0_0, items_0_1, items_0_2),
        InOrderResult(items_1_0, items_1_1, items_1_2),
    );
}

fn perpendicular(v: vec2f) -> vec2f {
    return vec2f(-v.y, v.x);
}

fn basis_along(columns: array<vec2f, 2>) -> mat2x2f {
    // Orthonormal rows along perpendicular vectors. The first is the longest, and any may be zero.
    var first = vec2f(1.0, 0.0);
    if length(columns[0]) > 0.0 {
        first = normalize(columns[0]);
    }
    let second = perpendicular(first);
    return mat2x2f(first, select(second, -second, dot(second, columns[1]) < 0.0));
}

fn tall_svd(a: mat2x2f) -> SVDResult {
    // Hestenes' method: turn pairs of columns until all are perpendicular.
    let scale = scale_of(a);
    let product = transpose(a) * (1.0 / scale);
    var columns = array(product[0], product[1]);
    var turns = array<vec2f, 2>(vec2f(1.0, 0.0), vec2f(0.0, 1.0));
    for (var unused = 0; unused < SWEEPS; unused++) {
        var settled = true;
        let first = dot(columns[0], columns[0]);
        let second = dot(columns[1], columns[1]);
        let between = dot(columns[0], columns[1]);
        if abs(between) > 4.0 * EPSILON * sqrt(first) * sqrt(second) + 1e-20 {
            let turn = jacobi_rotation(first, second, between);
            let rotated_result = rotated(columns, turn);
            let other_rotated_result = rotated(turns, turn);
            columns[0] = rotated_result[0];
            columns[1] = rotated_result[1];
            turns[0] = other_rotated_result[0];
            turns[1] = other_rotated_result[1];
            settled = false;
        }
        if settled { break; }
    }
    let items = in_order(
        array(
            Items(-length(columns[0]), columns[0], turns[0]),
            Items(-length(columns[1]), columns[1], turns[1]),
        )
    );
    return SVDResult(
        transpose(basis_along(array(items[0].second, items[1].second))),
        abs(vec2f(items[0].first, items[1].first)) * scale,
        mat2x2f(items[0].third, items[1].third),
    );
}

fn svd(a: mat2x2f) -> SVDResult {
    let found = tall_svd(a);
    return found;
}

fn clip(x: f32, low: f32, high: f32) -> f32 {
    // The choice is made on the bits, because clamp() would drop a NaN.
    return bitcast<f32>(select(bitcast<u32>(clamp(x, low, high)), bitcast<u32>(x), is_nan(x)));
}

fn store_particles(index: i32, value: Particle) {
    let at = index * 13;
    particles[at] = value.pos.x;
    particles[at + 1] = value.pos.y;
    let vel_at = at + 2;
    particles[vel_at] = value.vel.x;
    particles[vel_at + 1] = value.vel.y;
    let affine_at = at + 4;
    particles[affine_at] = value.affine[0].x;
    particles[affine_at + 1] = value.affine[0].y;
    particles[affine_at + 2] = value.affine[1].x;
    particles[affine_at + 3] = value.affine[1].y;
    let strain_at = at + 8;
    particles[strain_at] = value.strain[0].x;
    particles[strain_at + 1] = value.strain[0].y;
    particles[strain_at + 2] = value.strain[1].x;
    particles[strain_at + 3] = value.strain[1].y;
    particles[at + 12] = value.volume;
}

// The nine nearest nodes of the grid, the way to each, and its weight.
fn around(pos: vec2f, cells: i32) -> array<AroundResult, 9> {
    let base = vec2i(pos * f32(cells) - 0.5);
    let at = pos * f32(cells) - vec2f(base);
    let difference = 1.5 - at;
    let other_difference = at - 1.0;
    let difference_1 = at - 0.5;
    let w = array(
        0.5 * (difference * difference),
        0.75 - other_difference * other_difference,
        0.5 * (difference_1 * difference_1),
    );
    return array(
        AroundResult(base, (vec2f(0.0) - at) / f32(cells), w[0].x * w[0].y),
        AroundResult(base + vec2i(0, 1), (vec2f(0.0, 1.0) - at) / f32(cells), w[0].x * w[1].y),
        AroundResult(base + vec2i(0, 2), (vec2f(0.0, 2.0) - at) / f32(cells), w[0].x * w[2].y),
        AroundResult(base + vec2i(1, 0), (vec2f(1.0, 0.0) - at) / f32(cells), w[1].x * w[0].y),
        AroundResult(base + vec2i(1), (vec2f(1.0) - at) / f32(cells), w[1].x * w[1].y),
        AroundResult(base + vec2i(1, 2), (vec2f(1.0, 2.0) - at) / f32(cells), w[1].x * w[2].y),
        AroundResult(base + vec2i(2, 0), (vec2f(2.0, 0.0) - at) / f32(cells), w[2].x * w[0].y),
        AroundResult(base + vec2i(2, 1), (vec2f(2.0, 1.0) - at) / f32(cells), w[2].x * w[1].y),
        AroundResult(base + vec2i(2), (vec2f(2.0) - at) / f32(cells), w[2].x * w[2].y),
    );
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&grid[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&grid[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

// mpm.py:64
@compute @workgroup_size(256)
fn advance_1(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = advance_1_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.particles_len { return; }
    let p = load_particles(i);
    let svd_result = svd(p.strain + p.strain * (params.dt * p.affine));
    let u = svd_result.U;
    let stretch = svd_result.S;
    let vh = svd_result.Vh;
    // the rest is lost for good
    let elastic = vec2f(clip(stretch.x, 0.975, 1.0045), clip(stretch.y, 0.975, 1.0045));
    let p_volume = p.volume * (stretch.x * stretch.y / (elastic.x * elastic.y));
    let p_strain = vh * (mat2x2f(vec2f(elastic.x, 0.0), vec2f(0.0, elastic.y)) * u);
    store_particles(i, Particle(p.pos, p.vel, p.affine, p_strain, p_volume));
    let hardness = min(exp(10.0 * (1.0 - p_volume)), 5.0);
    let j = elastic.x * elastic.y;
    let stress = transpose(p_strain) * (2.0 * MU * (p_strain - vh * u))
        + mat2x2f(1388.8889, 0.0, 0.0, 1388.8889) * j * (j - 1.0);
    let cells = f32(params.cells);
    let flow = p.affine - params.dt * 4.0 * (cells * cells) * hardness * stress;
    let around_result = around(p.pos, params.cells);
    for (var k = 0; k < 9; k++) {
        let node = around_result[k].first;
        let way = around_result[k].second;
        let weight = around_result[k].third;
        let grid_index =
            (wrap_index(node.x, params.rows) * params.columns + wrap_index(node.y, params.columns))
            * 3;
        let product = weight * vec3f(p.vel + way * flow, 1.0);
        atomic_add_f32(grid_index, product.x);
        atomic_add_f32(grid_index + 1, product.y);
        atomic_add_f32(grid_index + 2, product.z);
    }
}

struct Advance2Params {
    cells: i32,
    gravity_x: f32,
    gravity_y: f32,
    pull_x: f32,
    pull_y: f32,
    pull_z: f32,
    dt: f32,
    columns: i32,
    thread_count: i32,
}

@group(0) @binding(5) var<uniform> advance_2_params: Advance2Params;
@group(0) @binding(4) var<storage, read_write> grid_f32: array<f32>;

fn load_grid_f32(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(grid_f32[at], grid_f32[at + 1], grid_f32[at + 2]);
}

// mpm.py:76
@compute @workgroup_size(256)
fn advance_2(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = advance_2_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let gravity = vec2f(params.gravity_x, params.gravity_y);
    let pull = vec3f(params.pull_x, params.pull_y, params.pull_z);
    let y = thread % params.cells;
    let x = thread / params.cells;
    if load_grid_f32(x * params.columns + y).z > 0.0 {
        let node = vec2i(x, y);
        let toward = pull.xy - vec2f(f32(x), f32(y)) / f32(params.cells);
        let index = node.x * params.columns + node.y;
        var vel = load_grid_f32(index).xy / load_grid_f32(index).z;
        vel += params.dt * (gravity + pull.z * toward / (0.01 + length(toward)));
        let difference = params.cells - 4;
        let blocked =
            (vec2<bool>((node.x < 3), node.y < 3) & vec2<bool>((vel.x < 0.0), vel.y < 0.0))
            | (
                vec2<bool>(node.x > difference, node.y > difference)
                    & vec2<bool>(vel.x > 0.0, vel.y > 0.0)
            );
        let value = vec2f(select(vel.x, 0.0, blocked.x), select(vel.y, 0.0, blocked.y));
        let grid_index = index * 3;
        grid_f32[grid_index] = value.x;
        grid_f32[grid_index + 1] = value.y;
    }
}

struct Advance3Params { cells: i32, particles_len: i32, dt: f32, rows: i32, columns: i32 }

@group(0) @binding(7) var<uniform> advance_3_params: Advance3Params;
@group(0) @binding(6) var<storage, read> grid_in: array<f32>;

fn load_grid_in(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(grid_in[at], grid_in[at + 1], grid_in[at + 2]);
}

fn outer(a: vec2f, b: vec2f) -> mat2x2f {
    return mat2x2f(b * a.x, b * a.y);
}

// mpm.py:83
@compute @workgroup_size(256)
fn advance_3(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = advance_3_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.particles_len { return; }
    let p = load_particles(i);
    let around_result = around(p.pos, params.cells);
    var p_vel = vec2f(0.0);
    var p_affine = mat2x2f(0.0, 0.0, 0.0, 0.0);
    for (var k = 0; k < 9; k++) {
        let node = around_result[k].first;
        let way = around_result[k].second;
        let weight = around_result[k].third;
        p_vel += weight
            * load_grid_in(
                wrap_index(node.x, params.rows) * params.columns
                    + wrap_index(node.y, params.columns)
            ).xy;
        let cells = f32(params.cells);
        p_affine += 4.0 * (cells * cells) * weight
            * outer(
                load_grid_in(
                    wrap_index(node.x, params.rows) * params.columns
                        + wrap_index(node.y, params.columns)
                ).xy,
                way,
            );
    }
    let p_pos = p.pos + params.dt * p_vel;
    store_particles(i, Particle(p_pos, p_vel, p_affine, p.strain, p.volume));
}
