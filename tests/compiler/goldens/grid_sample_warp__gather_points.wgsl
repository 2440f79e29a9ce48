// gather_points, from gathering.py
// A thread fills `together` channels in so many `rows` of a column.
// With Out=f32, Point=vec2f, how=Sampling(mode='bilinear', padding='zeros', align_corners=False),
// together=3, rows=4

const FAR = 1000000000.0;
const ROWS = 4;
const TOGETHER = 3;

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    noted_shape1: i32,
    noted_shape2: i32,
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    groups: i32,
    bands: i32,
    turn_count: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<vec2f>;
@group(0) @binding(3) var<storage, read> noted: array<i32>;
@group(0) @binding(4) var<storage, read_write> totals: array<f32>;

struct Tap { index: i32, inside: bool, weight: f32 }

// The point for a thread, so that a workgroup takes 32 points from each of 8 rows of the grid.
fn in_tiles(turn: i32, points: i32, width: i32) -> i32 {
    let across = clamp((width + 16) / 32, 1, 65536);
    let quotient = turn / 256;
    let strip = quotient / across;
    let tile = quotient % across;
    let point = 32 * (across * (8 * strip + turn / 32 % 8) + tile) + turn % 32;
    return select(turn, point, (strip + 1) * across <= points / 256);
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

fn taps_at(position: f32, size: i32) -> array<Tap, 2> {
    let base = floor(position);
    let first = i32(select(clamp(base, -FAR, FAR), -FAR, is_nan(base)));
    let t = position - base;
    let indices = first + 1;
    return array(
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, 1.0 - t),
        Tap(clamp(indices, 0, size - 1), 0 <= indices && indices < size, t),
    );
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<array<Tap, 2>, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size) - 0.5;
}

fn positions_of(point_start: i32, sizes: array<i32, 2>) -> array<f32, 2> {
    let coordinates = grid[point_start];
    // The grid lists x first, and the input has it last.
    return array(pixel_position(coordinates.y, sizes[0]), pixel_position(coordinates.x, sizes[1]));
}

fn added(grads: array<f32, 3>, weight: f32, exists: bool) -> array<f32, 3> {
    return array(
        select(0.0, weight * grads[0], exists),
        select(0.0, weight * grads[1], exists),
        select(0.0, weight * grads[2], exists),
    );
}

fn added_1(sums: array<f32, 3>, grads: array<f32, 3>, weight: f32, exists: bool) -> array<f32, 3> {
    return array(
        select(sums[0], sums[0] + weight * grads[0], exists),
        select(sums[1], sums[1] + weight * grads[1], exists),
        select(sums[2], sums[2] + weight * grads[2], exists),
    );
}

@compute @workgroup_size(256)
fn gather_points(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let turn = thread % params.turn_count;
    let rest = thread / params.turn_count;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let place = in_tiles(turn, params.bands * params.sizes_1, params.sizes_1);
    let band = place / params.sizes_1;
    let x = place % params.sizes_1;
    let first = group * TOGETHER;
    let top = band * ROWS;
    var downs = array<i32, 5>();
    for (var k = 0; k < 5; k++) {
        downs[k] = min(top + k, params.sizes_0 + 1 - 1);
    }
    var points = array<i32, 10>();
    for (var k = 0; k < 5; k++) {
        for (var j = 0; j < 2; j++) {
            points[k * 2 + j] =
                noted[(n * params.noted_shape1 + downs[k]) * params.noted_shape2 + x + j] - 1;
        }
    }
    var sums = array<array<f32, 3>, 4>();
    let sizes = array(params.sizes_0, params.sizes_1);
    var axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[0], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    var grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[0], 0)
        ];
    }
    // The further on a cell lies, the earlier the pixel comes among its taps.
    var weight = axes[1][1].weight;
    sums[0] = added(grads, weight * axes[0][1].weight, points[0] >= 0);
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[1], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[1], 0)
        ];
    }
    weight = axes[1][0].weight;
    sums[0] = added_1(sums[0], grads, weight * axes[0][1].weight, points[1] >= 0);
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[2], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[2], 0)
        ];
    }
    weight = axes[1][1].weight;
    sums[0] = added_1(sums[0], grads, weight * axes[0][0].weight, points[2] >= 0);
    sums[1] = added(grads, weight * axes[0][1].weight, points[2] >= 0);
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[3], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[3], 0)
        ];
    }
    weight = axes[1][0].weight;
    for (var k = 0; k < 2; k++) {
        sums[k] = added_1(sums[k], grads, weight * axes[0][k].weight, points[3] >= 0);
    }
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[4], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[4], 0)
        ];
    }
    weight = axes[1][1].weight;
    sums[1] = added_1(sums[1], grads, weight * axes[0][0].weight, points[4] >= 0);
    sums[2] = added(grads, weight * axes[0][1].weight, points[4] >= 0);
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[5], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[5], 0)
        ];
    }
    weight = axes[1][0].weight;
    for (var k = 0; k < 2; k++) {
        sums[k + 1] = added_1(sums[k + 1], grads, weight * axes[0][k].weight, points[5] >= 0);
    }
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[6], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[6], 0)
        ];
    }
    weight = axes[1][1].weight;
    sums[2] = added_1(sums[2], grads, weight * axes[0][0].weight, points[6] >= 0);
    sums[3] = added(grads, weight * axes[0][1].weight, points[6] >= 0);
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[7], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[7], 0)
        ];
    }
    weight = axes[1][0].weight;
    for (var k = 0; k < 2; k++) {
        sums[k + 2] = added_1(sums[k + 2], grads, weight * axes[0][k].weight, points[7] >= 0);
    }
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[8], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[8], 0)
        ];
    }
    weight = axes[1][1].weight;
    sums[3] = added_1(sums[3], grads, weight * axes[0][0].weight, points[8] >= 0);
    axes = taps_around(
        positions_of((n * params.grid_shape1 + max(points[9], 0)) * params.grid_shape2, sizes),
        sizes,
    );
    grads = array<f32, 3>();
    for (var k = 0; k < TOGETHER; k++) {
        grads[k] = grad[
            (n * params.grad_shape1 + min(first + k, params.channels - 1)) * params.grad_shape2
                + max(points[9], 0)
        ];
    }
    weight = axes[1][0].weight;
    sums[3] = added_1(sums[3], grads, weight * axes[0][0].weight, points[9] >= 0);
    for (var j = 0; j < 4; j++) {
        for (var k = 0; k < 3; k++) {
            let value = sums[j][k];
            if top + j < params.sizes_0 && first + k < params.channels {
                totals[
                    ((n * params.channels + first + k) * params.sizes_0 + top + j) * params.sizes_1
                        + x
                ] = value;
            }
        }
    }
}
