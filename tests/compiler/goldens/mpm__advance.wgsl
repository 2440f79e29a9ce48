// advance, from mpm.py
// `pull` is a place, and how hard it attracts.
//
// Its steps, each with its arrays:
//     for _ in range(steps):
//         advance_1(particles, grid)
//         advance_2(grid)
//         advance_3(particles, grid)

struct Advance1Params { cells: i32, particles_len: i32, dt: f32, shape0: i32, shape1: i32 }

@group(0) @binding(3) var<uniform> advance_1_params: Advance1Params;
@group(0) @binding(1) var<storage, read_write> particles: array<f32>;
@group(0) @binding(2) var<storage, read_write> grid: array<atomic<u32>>;

struct Items { item_0: f32, item_1: vec2f, item_2: vec2f }

struct InOrderResult { item_0: f32, item_1: vec2f, item_2: vec2f }

struct SVDResult { U: mat2x2f, S: vec2f, Vh: mat2x2f }

struct AroundResult { item_0: vec2i, item_1: vec2f, item_2: f32 }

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
    let value_1 = value[0];
    let value_2 = value[1];
    let value_3 = vec2f(nan_maximum(value_1.x, value_2.x), nan_maximum(value_1.y, value_2.y));
    return bitcast<f32>(
        clamp(
            bitcast<u32>(nan_maximum(value_3.x, value_3.y)) & 0x7F800000u, 0x1000000u, 0x7E000000u,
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
    let a_1 = scale_by_two(a, -exponent);
    let b_1 = scale_by_two(b, -exponent);
    return scale_by_two(sqrt(a_1 * a_1 + b_1 * b_1), exponent);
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
    var items_0_0 = items[0].item_0;
    var items_0_1 = items[0].item_1;
    var items_0_2 = items[0].item_2;
    var items_1_0 = items[1].item_0;
    var items_1_1 = items[1].item_1;
    var items_1_2 = items[1].item_2;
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
    var columns_0 = product[0];
    var columns_1 = product[1];
    var turns_0 = vec2f(1.0, 0.0);
    var turns_1 = vec2f(0.0, 1.0);
    for (var unused = 0; unused < 8; unused++) {
        var settled = true;
        let first = dot(columns_0, columns_0);
        let second = dot(columns_1, columns_1);
        let between = dot(columns_0, columns_1);
        if abs(between) > 2.3841858e-7 * sqrt(first) * sqrt(second) + 1e-20 {
            let turn = jacobi_rotation(first, second, between);
            let rotated_result = rotated(array(columns_0, columns_1), turn);
            let rotated_result_1 = rotated(array(turns_0, turns_1), turn);
            columns_0 = rotated_result[0];
            columns_1 = rotated_result[1];
            turns_0 = rotated_result_1[0];
            turns_1 = rotated_result_1[1];
            settled = false;
        }
        if settled { break; }
    }
    let items = in_order(
        array(
            Items(-length(columns_0), columns_0, turns_0),
            Items(-length(columns_1), columns_1, turns_1),
        )
    );
    return SVDResult(
        transpose(basis_along(array(items[0].item_1, items[1].item_1))),
        abs(vec2f(items[0].item_0, items[1].item_0)) * scale,
        mat2x2f(items[0].item_2, items[1].item_2),
    );
}

fn svd(a: mat2x2f) -> SVDResult {
    let found = tall_svd(a);
    return found;
}

fn nan_minimum(a: f32, b: f32) -> f32 {
    // The choice is made on the bits, because min() would drop a NaN.
    let take_a = is_nan(a) || (!is_nan(b) && float_order(a) < float_order(b));
    return bitcast<f32>(select(bitcast<u32>(b), bitcast<u32>(a), take_a));
}

// The nine nearest nodes of the grid, the way to each, and its weight.
fn around(pos: vec2f, cells: i32) -> array<AroundResult, 9> {
    let base = vec2i(pos * f32(cells) - 0.5);
    let at = pos * f32(cells) - vec2f(base);
    let difference = 1.5 - at;
    let w_0 = 0.5 * (difference * difference);
    let difference_1 = at - 1.0;
    let w_1 = 0.75 - difference_1 * difference_1;
    let difference_2 = at - 0.5;
    let w_2 = 0.5 * (difference_2 * difference_2);
    return array(
        AroundResult(base + vec2i(0), (vec2f(0.0) - at) / f32(cells), w_0.x * w_0.y),
        AroundResult(base + vec2i(0, 1), (vec2f(0.0, 1.0) - at) / f32(cells), w_0.x * w_1.y),
        AroundResult(base + vec2i(0, 2), (vec2f(0.0, 2.0) - at) / f32(cells), w_0.x * w_2.y),
        AroundResult(base + vec2i(1, 0), (vec2f(1.0, 0.0) - at) / f32(cells), w_1.x * w_0.y),
        AroundResult(base + vec2i(1), (vec2f(1.0) - at) / f32(cells), w_1.x * w_1.y),
        AroundResult(base + vec2i(1, 2), (vec2f(1.0, 2.0) - at) / f32(cells), w_1.x * w_2.y),
        AroundResult(base + vec2i(2, 0), (vec2f(2.0, 0.0) - at) / f32(cells), w_2.x * w_0.y),
        AroundResult(base + vec2i(2, 1), (vec2f(2.0, 1.0) - at) / f32(cells), w_2.x * w_1.y),
        AroundResult(base + vec2i(2), (vec2f(2.0) - at) / f32(cells), w_2.x * w_2.y),
    );
}

fn wrap_index(index: i32, length_1: i32) -> i32 {
    return select(index, index + length_1, index < 0);
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&grid[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&grid[index], old, new_);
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
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= advance_1_params.particles_len { return; }
    let particles_index = i * 13;
    let p_pos = vec2f(particles[particles_index], particles[particles_index + 1]);
    let particles_index_1 = particles_index + 2;
    let p_vel = vec2f(particles[particles_index_1], particles[particles_index_1 + 1]);
    let particles_index_2 = particles_index + 4;
    let p_affine = mat2x2f(
        particles[particles_index_2],
        particles[particles_index_2 + 1],
        particles[particles_index_2 + 2],
        particles[particles_index_2 + 2 + 1],
    );
    let particles_index_3 = particles_index + 8;
    let p_strain = mat2x2f(
        particles[particles_index_3],
        particles[particles_index_3 + 1],
        particles[particles_index_3 + 2],
        particles[particles_index_3 + 2 + 1],
    );
    let p_volume = particles[particles_index + 12];
    let svd_result = svd(p_strain + p_strain * (advance_1_params.dt * p_affine));
    let u = svd_result.U;
    let stretch = svd_result.S;
    let vh = svd_result.Vh;
    // the rest is lost for good
    let value = vec2f(nan_maximum(stretch.x, 0.975), nan_maximum(stretch.y, 0.975));
    let elastic = vec2f(nan_minimum(value.x, 1.0045), nan_minimum(value.y, 1.0045));
    let p_volume_1 = p_volume * (stretch.x * stretch.y / (elastic.x * elastic.y));
    let p_strain_1 = vh * (mat2x2f(vec2f(elastic.x, 0.0), vec2f(0.0, elastic.y)) * u);
    let particles_index_4 = i * 13;
    particles[particles_index_4] = p_pos.x;
    particles[particles_index_4 + 1] = p_pos.y;
    let particles_index_5 = particles_index_4 + 2;
    particles[particles_index_5] = p_vel.x;
    particles[particles_index_5 + 1] = p_vel.y;
    let particles_index_6 = particles_index_4 + 4;
    particles[particles_index_6] = p_affine[0].x;
    particles[particles_index_6 + 1] = p_affine[0].y;
    particles[particles_index_6 + 2] = p_affine[1].x;
    particles[particles_index_6 + 2 + 1] = p_affine[1].y;
    let particles_index_7 = particles_index_4 + 8;
    particles[particles_index_7] = p_strain_1[0].x;
    particles[particles_index_7 + 1] = p_strain_1[0].y;
    particles[particles_index_7 + 2] = p_strain_1[1].x;
    particles[particles_index_7 + 2 + 1] = p_strain_1[1].y;
    particles[particles_index_4 + 12] = p_volume_1;
    let hardness = min(exp(10.0 * (1.0 - p_volume_1)), 5.0);
    let j = elastic.x * elastic.y;
    let stress = transpose(p_strain_1) * (4166.6665 * (p_strain_1 - vh * u))
        + mat2x2f(1388.8889, 0.0, 0.0, 1388.8889) * j * (j - 1.0);
    let cells = f32(advance_1_params.cells);
    let flow = p_affine - advance_1_params.dt * 4.0 * (cells * cells) * hardness * stress;
    let around_result = around(p_pos, advance_1_params.cells);
    let node = around_result[0].item_0;
    let way = around_result[0].item_1;
    let weight = around_result[0].item_2;
    let grid_index = (
        wrap_index(node.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node.y, advance_1_params.shape1)
    ) * 3;
    let product = weight * vec3f(p_vel + way * flow, 1.0);
    atomic_add_f32(grid_index, product.x);
    atomic_add_f32(grid_index + 1, product.y);
    atomic_add_f32(grid_index + 2, product.z);
    let node_1 = around_result[1].item_0;
    let way_1 = around_result[1].item_1;
    let weight_1 = around_result[1].item_2;
    let grid_index_1 = (
        wrap_index(node_1.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_1.y, advance_1_params.shape1)
    ) * 3;
    let product_1 = weight_1 * vec3f(p_vel + way_1 * flow, 1.0);
    atomic_add_f32(grid_index_1, product_1.x);
    atomic_add_f32(grid_index_1 + 1, product_1.y);
    atomic_add_f32(grid_index_1 + 2, product_1.z);
    let node_2 = around_result[2].item_0;
    let way_2 = around_result[2].item_1;
    let weight_2 = around_result[2].item_2;
    let grid_index_2 = (
        wrap_index(node_2.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_2.y, advance_1_params.shape1)
    ) * 3;
    let product_2 = weight_2 * vec3f(p_vel + way_2 * flow, 1.0);
    atomic_add_f32(grid_index_2, product_2.x);
    atomic_add_f32(grid_index_2 + 1, product_2.y);
    atomic_add_f32(grid_index_2 + 2, product_2.z);
    let node_3 = around_result[3].item_0;
    let way_3 = around_result[3].item_1;
    let weight_3 = around_result[3].item_2;
    let grid_index_3 = (
        wrap_index(node_3.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_3.y, advance_1_params.shape1)
    ) * 3;
    let product_3 = weight_3 * vec3f(p_vel + way_3 * flow, 1.0);
    atomic_add_f32(grid_index_3, product_3.x);
    atomic_add_f32(grid_index_3 + 1, product_3.y);
    atomic_add_f32(grid_index_3 + 2, product_3.z);
    let node_4 = around_result[4].item_0;
    let way_4 = around_result[4].item_1;
    let weight_4 = around_result[4].item_2;
    let grid_index_4 = (
        wrap_index(node_4.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_4.y, advance_1_params.shape1)
    ) * 3;
    let product_4 = weight_4 * vec3f(p_vel + way_4 * flow, 1.0);
    atomic_add_f32(grid_index_4, product_4.x);
    atomic_add_f32(grid_index_4 + 1, product_4.y);
    atomic_add_f32(grid_index_4 + 2, product_4.z);
    let node_5 = around_result[5].item_0;
    let way_5 = around_result[5].item_1;
    let weight_5 = around_result[5].item_2;
    let grid_index_5 = (
        wrap_index(node_5.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_5.y, advance_1_params.shape1)
    ) * 3;
    let product_5 = weight_5 * vec3f(p_vel + way_5 * flow, 1.0);
    atomic_add_f32(grid_index_5, product_5.x);
    atomic_add_f32(grid_index_5 + 1, product_5.y);
    atomic_add_f32(grid_index_5 + 2, product_5.z);
    let node_6 = around_result[6].item_0;
    let way_6 = around_result[6].item_1;
    let weight_6 = around_result[6].item_2;
    let grid_index_6 = (
        wrap_index(node_6.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_6.y, advance_1_params.shape1)
    ) * 3;
    let product_6 = weight_6 * vec3f(p_vel + way_6 * flow, 1.0);
    atomic_add_f32(grid_index_6, product_6.x);
    atomic_add_f32(grid_index_6 + 1, product_6.y);
    atomic_add_f32(grid_index_6 + 2, product_6.z);
    let node_7 = around_result[7].item_0;
    let way_7 = around_result[7].item_1;
    let weight_7 = around_result[7].item_2;
    let grid_index_7 = (
        wrap_index(node_7.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_7.y, advance_1_params.shape1)
    ) * 3;
    let product_7 = weight_7 * vec3f(p_vel + way_7 * flow, 1.0);
    atomic_add_f32(grid_index_7, product_7.x);
    atomic_add_f32(grid_index_7 + 1, product_7.y);
    atomic_add_f32(grid_index_7 + 2, product_7.z);
    let node_8 = around_result[8].item_0;
    let way_8 = around_result[8].item_1;
    let weight_8 = around_result[8].item_2;
    let grid_index_8 = (
        wrap_index(node_8.x, advance_1_params.shape0) * advance_1_params.shape1
            + wrap_index(node_8.y, advance_1_params.shape1)
    ) * 3;
    let product_8 = weight_8 * vec3f(p_vel + way_8 * flow, 1.0);
    atomic_add_f32(grid_index_8, product_8.x);
    atomic_add_f32(grid_index_8 + 1, product_8.y);
    atomic_add_f32(grid_index_8 + 2, product_8.z);
}

struct Advance2Params {
    cells: i32,
    gravity_x: f32,
    gravity_y: f32,
    pull_x: f32,
    pull_y: f32,
    pull_z: f32,
    dt: f32,
    shape0: i32,
    shape1: i32,
    thread_count: i32,
}

@group(0) @binding(5) var<uniform> advance_2_params: Advance2Params;
@group(0) @binding(4) var<storage, read_write> grid_1: array<f32>;

fn norm(x: vec2f) -> f32 {
    return length(x);
}

// mpm.py:76
@compute @workgroup_size(256)
fn advance_2(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= advance_2_params.thread_count { return; }
    let gravity = vec2f(advance_2_params.gravity_x, advance_2_params.gravity_y);
    let pull = vec3f(advance_2_params.pull_x, advance_2_params.pull_y, advance_2_params.pull_z);
    let y = thread % advance_2_params.cells;
    let x = thread / advance_2_params.cells;
    let grid_index = (x * advance_2_params.shape1 + y) * 3;
    if vec3f(grid_1[grid_index], grid_1[grid_index + 1], grid_1[grid_index + 2]).z > 0.0 {
        let node = vec2i(x, y);
        let toward = pull.xy - vec2f(f32(x), f32(y)) / f32(advance_2_params.cells);
        let grid_index_1 = (
            wrap_index(node.x, advance_2_params.shape0) * advance_2_params.shape1
                + wrap_index(node.y, advance_2_params.shape1)
        ) * 3;
        let grid_index_2 = (
            wrap_index(node.x, advance_2_params.shape0) * advance_2_params.shape1
                + wrap_index(node.y, advance_2_params.shape1)
        ) * 3;
        var vel = vec3f(grid_1[grid_index_1], grid_1[grid_index_1 + 1], grid_1[grid_index_1 + 2]).xy
            / vec3f(grid_1[grid_index_2], grid_1[grid_index_2 + 1], grid_1[grid_index_2 + 2]).z;
        vel += advance_2_params.dt * (gravity + pull.z * toward / (0.01 + norm(toward)));
        let difference = advance_2_params.cells - 4;
        let blocked =
            (vec2<bool>((node.x < 3), node.y < 3) & vec2<bool>((vel.x < 0.0), vel.y < 0.0))
            | (
                vec2<bool>(node.x > difference, node.y > difference)
                    & vec2<bool>(vel.x > 0.0, vel.y > 0.0)
            );
        let value = vec2f(select(vel.x, 0.0, blocked.x), select(vel.y, 0.0, blocked.y));
        let grid_index_3 = (
            wrap_index(node.x, advance_2_params.shape0) * advance_2_params.shape1
                + wrap_index(node.y, advance_2_params.shape1)
        ) * 3;
        grid_1[grid_index_3] = value.x;
        grid_1[grid_index_3 + 1] = value.y;
    }
}

struct Advance3Params { cells: i32, particles_len: i32, dt: f32, shape0: i32, shape1: i32 }

@group(0) @binding(7) var<uniform> advance_3_params: Advance3Params;
@group(0) @binding(6) var<storage, read> grid_in: array<f32>;

fn wrap_index_1(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn floats(a: vec2f) -> vec2f {
    return a * 1.0;
}

fn outer(a: vec2f, b: vec2f) -> mat2x2f {
    return mat2x2f(floats(b) * a.x, floats(b) * a.y);
}

// mpm.py:83
@compute @workgroup_size(256)
fn advance_3(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= advance_3_params.particles_len { return; }
    let particles_index = i * 13;
    let p_pos = vec2f(particles[particles_index], particles[particles_index + 1]);
    let particles_index_1 = particles_index + 8;
    let p_strain = mat2x2f(
        particles[particles_index_1],
        particles[particles_index_1 + 1],
        particles[particles_index_1 + 2],
        particles[particles_index_1 + 2 + 1],
    );
    let p_volume = particles[particles_index + 12];
    let around_result = around(p_pos, advance_3_params.cells);
    let node = around_result[0].item_0;
    let way = around_result[0].item_1;
    let weight = around_result[0].item_2;
    let grid_index = (
        wrap_index_1(node.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node.y, advance_3_params.shape1)
    ) * 3;
    let p_vel = vec2f(0.0)
        + weight * vec3f(grid_in[grid_index], grid_in[grid_index + 1], grid_in[grid_index + 2]).xy;
    let cells = f32(advance_3_params.cells);
    let grid_index_1 = (
        wrap_index_1(node.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node.y, advance_3_params.shape1)
    ) * 3;
    let p_affine = mat2x2f(0.0, 0.0, 0.0, 0.0)
        + 4.0 * (cells * cells) * weight
            * outer(
                vec3f(
                    grid_in[grid_index_1], grid_in[grid_index_1 + 1], grid_in[grid_index_1 + 2],
                ).xy,
                way,
            );
    let node_1 = around_result[1].item_0;
    let way_1 = around_result[1].item_1;
    let weight_1 = around_result[1].item_2;
    let grid_index_2 = (
        wrap_index_1(node_1.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_1.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_1 = p_vel
        + weight_1
            * vec3f(grid_in[grid_index_2], grid_in[grid_index_2 + 1], grid_in[grid_index_2 + 2]).xy;
    let cells_1 = f32(advance_3_params.cells);
    let grid_index_3 = (
        wrap_index_1(node_1.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_1.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_1 = p_affine
        + 4.0 * (cells_1 * cells_1) * weight_1
            * outer(
                vec3f(
                    grid_in[grid_index_3], grid_in[grid_index_3 + 1], grid_in[grid_index_3 + 2],
                ).xy,
                way_1,
            );
    let node_2 = around_result[2].item_0;
    let way_2 = around_result[2].item_1;
    let weight_2 = around_result[2].item_2;
    let grid_index_4 = (
        wrap_index_1(node_2.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_2.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_2 = p_vel_1
        + weight_2
            * vec3f(grid_in[grid_index_4], grid_in[grid_index_4 + 1], grid_in[grid_index_4 + 2]).xy;
    let cells_2 = f32(advance_3_params.cells);
    let grid_index_5 = (
        wrap_index_1(node_2.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_2.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_2 = p_affine_1
        + 4.0 * (cells_2 * cells_2) * weight_2
            * outer(
                vec3f(
                    grid_in[grid_index_5], grid_in[grid_index_5 + 1], grid_in[grid_index_5 + 2],
                ).xy,
                way_2,
            );
    let node_3 = around_result[3].item_0;
    let way_3 = around_result[3].item_1;
    let weight_3 = around_result[3].item_2;
    let grid_index_6 = (
        wrap_index_1(node_3.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_3.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_3 = p_vel_2
        + weight_3
            * vec3f(grid_in[grid_index_6], grid_in[grid_index_6 + 1], grid_in[grid_index_6 + 2]).xy;
    let cells_3 = f32(advance_3_params.cells);
    let grid_index_7 = (
        wrap_index_1(node_3.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_3.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_3 = p_affine_2
        + 4.0 * (cells_3 * cells_3) * weight_3
            * outer(
                vec3f(
                    grid_in[grid_index_7], grid_in[grid_index_7 + 1], grid_in[grid_index_7 + 2],
                ).xy,
                way_3,
            );
    let node_4 = around_result[4].item_0;
    let way_4 = around_result[4].item_1;
    let weight_4 = around_result[4].item_2;
    let grid_index_8 = (
        wrap_index_1(node_4.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_4.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_4 = p_vel_3
        + weight_4
            * vec3f(grid_in[grid_index_8], grid_in[grid_index_8 + 1], grid_in[grid_index_8 + 2]).xy;
    let cells_4 = f32(advance_3_params.cells);
    let grid_index_9 = (
        wrap_index_1(node_4.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_4.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_4 = p_affine_3
        + 4.0 * (cells_4 * cells_4) * weight_4
            * outer(
                vec3f(
                    grid_in[grid_index_9], grid_in[grid_index_9 + 1], grid_in[grid_index_9 + 2],
                ).xy,
                way_4,
            );
    let node_5 = around_result[5].item_0;
    let way_5 = around_result[5].item_1;
    let weight_5 = around_result[5].item_2;
    let grid_index_10 = (
        wrap_index_1(node_5.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_5.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_5 = p_vel_4
        + weight_5
            * vec3f(
                grid_in[grid_index_10], grid_in[grid_index_10 + 1], grid_in[grid_index_10 + 2],
            ).xy;
    let cells_5 = f32(advance_3_params.cells);
    let grid_index_11 = (
        wrap_index_1(node_5.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_5.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_5 = p_affine_4
        + 4.0 * (cells_5 * cells_5) * weight_5
            * outer(
                vec3f(
                    grid_in[grid_index_11], grid_in[grid_index_11 + 1], grid_in[grid_index_11 + 2],
                ).xy,
                way_5,
            );
    let node_6 = around_result[6].item_0;
    let way_6 = around_result[6].item_1;
    let weight_6 = around_result[6].item_2;
    let grid_index_12 = (
        wrap_index_1(node_6.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_6.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_6 = p_vel_5
        + weight_6
            * vec3f(
                grid_in[grid_index_12], grid_in[grid_index_12 + 1], grid_in[grid_index_12 + 2],
            ).xy;
    let cells_6 = f32(advance_3_params.cells);
    let grid_index_13 = (
        wrap_index_1(node_6.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_6.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_6 = p_affine_5
        + 4.0 * (cells_6 * cells_6) * weight_6
            * outer(
                vec3f(
                    grid_in[grid_index_13], grid_in[grid_index_13 + 1], grid_in[grid_index_13 + 2],
                ).xy,
                way_6,
            );
    let node_7 = around_result[7].item_0;
    let way_7 = around_result[7].item_1;
    let weight_7 = around_result[7].item_2;
    let grid_index_14 = (
        wrap_index_1(node_7.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_7.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_7 = p_vel_6
        + weight_7
            * vec3f(
                grid_in[grid_index_14], grid_in[grid_index_14 + 1], grid_in[grid_index_14 + 2],
            ).xy;
    let cells_7 = f32(advance_3_params.cells);
    let grid_index_15 = (
        wrap_index_1(node_7.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_7.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_7 = p_affine_6
        + 4.0 * (cells_7 * cells_7) * weight_7
            * outer(
                vec3f(
                    grid_in[grid_index_15], grid_in[grid_index_15 + 1], grid_in[grid_index_15 + 2],
                ).xy,
                way_7,
            );
    let node_8 = around_result[8].item_0;
    let way_8 = around_result[8].item_1;
    let weight_8 = around_result[8].item_2;
    let grid_index_16 = (
        wrap_index_1(node_8.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_8.y, advance_3_params.shape1)
    ) * 3;
    let p_vel_8 = p_vel_7
        + weight_8
            * vec3f(
                grid_in[grid_index_16], grid_in[grid_index_16 + 1], grid_in[grid_index_16 + 2],
            ).xy;
    let cells_8 = f32(advance_3_params.cells);
    let grid_index_17 = (
        wrap_index_1(node_8.x, advance_3_params.shape0) * advance_3_params.shape1
            + wrap_index_1(node_8.y, advance_3_params.shape1)
    ) * 3;
    let p_affine_8 = p_affine_7
        + 4.0 * (cells_8 * cells_8) * weight_8
            * outer(
                vec3f(
                    grid_in[grid_index_17], grid_in[grid_index_17 + 1], grid_in[grid_index_17 + 2],
                ).xy,
                way_8,
            );
    let p_pos_1 = p_pos + advance_3_params.dt * p_vel_8;
    let particles_index_2 = i * 13;
    particles[particles_index_2] = p_pos_1.x;
    particles[particles_index_2 + 1] = p_pos_1.y;
    let particles_index_3 = particles_index_2 + 2;
    particles[particles_index_3] = p_vel_8.x;
    particles[particles_index_3 + 1] = p_vel_8.y;
    let particles_index_4 = particles_index_2 + 4;
    particles[particles_index_4] = p_affine_8[0].x;
    particles[particles_index_4 + 1] = p_affine_8[0].y;
    particles[particles_index_4 + 2] = p_affine_8[1].x;
    particles[particles_index_4 + 2 + 1] = p_affine_8[1].y;
    let particles_index_5 = particles_index_2 + 8;
    particles[particles_index_5] = p_strain[0].x;
    particles[particles_index_5 + 1] = p_strain[0].y;
    particles[particles_index_5 + 2] = p_strain[1].x;
    particles[particles_index_5 + 2 + 1] = p_strain[1].y;
    particles[particles_index_2 + 12] = p_volume;
}
