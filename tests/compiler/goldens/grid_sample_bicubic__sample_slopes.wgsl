// sample_slopes, from slopes.py
// The gradient for the grid, in one part for each thread that takes a point.
// With Out=f32, Pixel=f32, Point=vec2f, how=Sampling(mode='bicubic', padding='zeros',
// align_corners=False), abreast=1, together=1, totals=None, noted=None

const A = -0.75;
const ABREAST = 1;
const FAR = 1000000000.0;
const TOGETHER = 1;

struct Params {
    share: i32,
    width: i32,
    grad_shape1: i32,
    grad_shape2: i32,
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
    points: i32,
    grid_shape2: i32,
    parts_shape1: i32,
    parts_shape2: i32,
    parts_shape3: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> input: array<f32>;
@group(0) @binding(3) var<storage, read> grid: array<vec2f>;
@group(0) @binding(4) var<storage, read_write> parts: array<f32>;

struct Tap { index: i32, inside: bool, weight: f32 }

// The point for a thread, so that a workgroup takes 32 points from each of 8 rows of the grid.
fn in_tiles(turn: i32, points: i32, width: i32) -> i32 {
    let across = clamp((width + 16) >> 5u, 1, 65536);
    let quotient = turn / 256;
    let strip = quotient / across;
    let tile = quotient % across;
    let point = 32 * (across * (8 * strip + turn / 32 % 8) + tile) + turn % 32;
    return select(turn, point, (strip + 1) * across <= points / 256);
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

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// Keys' kernel at the four pixels around a position that is `t` past the second.
fn cubic_weights(t: f32) -> array<f32, 4> {
    let s = 1.0 - t;
    let near =
        array(((A + 2.0) * t - (A + 3.0)) * t * t + 1.0, ((A + 2.0) * s - (A + 3.0)) * s * s + 1.0);
    return array(A * t * s * s, near[0], near[1], A * s * t * t);
}

fn taps_at(position: f32, size: i32) -> array<Tap, 4> {
    let base = floor(position);
    let first = i32(select(clamp(base, -FAR, FAR), -FAR, is_nan(base)));
    let t = position - base;
    let weights = cubic_weights(t);
    return array(
        Tap(clamp(first - 1, 0, size - 1), 0 <= first - 1 && first - 1 < size, weights[0]),
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, weights[1]),
        Tap(clamp(first + 1, 0, size - 1), 0 <= first + 1 && first + 1 < size, weights[2]),
        Tap(clamp(first + 2, 0, size - 1), 0 <= first + 2 && first + 2 < size, weights[3]),
    );
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<array<Tap, 4>, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 4>, 2>) -> array<f32, 16> {
    var rows_start = array<i32, 4>();
    for (var k = 0; k < 4; k++) {
        rows_start[k] = plane_start + axes[0][k].index * params.sizes_1;
    }
    return array(
        input[rows_start[0] + axes[1][0].index],
        input[rows_start[0] + axes[1][1].index],
        input[rows_start[0] + axes[1][2].index],
        input[rows_start[0] + axes[1][3].index],
        input[rows_start[1] + axes[1][0].index],
        input[rows_start[1] + axes[1][1].index],
        input[rows_start[1] + axes[1][2].index],
        input[rows_start[1] + axes[1][3].index],
        input[rows_start[2] + axes[1][0].index],
        input[rows_start[2] + axes[1][1].index],
        input[rows_start[2] + axes[1][2].index],
        input[rows_start[2] + axes[1][3].index],
        input[rows_start[3] + axes[1][0].index],
        input[rows_start[3] + axes[1][1].index],
        input[rows_start[3] + axes[1][2].index],
        input[rows_start[3] + axes[1][3].index],
    );
}

fn dot_of(a: f32, b: f32) -> f32 {
    return a * b;
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions: array<f32, 2>) -> u32 {
    return select(0x7FC00000u, 0u, is_finite(positions[0]) && is_finite(positions[1]));
}

// The derivatives of `cubic_weights`.
fn cubic_slopes(t: f32) -> array<f32, 4> {
    let s = 1.0 - t;
    let left = (3.0 * (A + 2.0) * t - 2.0 * (A + 3.0)) * t;
    let right = (3.0 * (A + 2.0) * s - 2.0 * (A + 3.0)) * s;
    return array(A * s * (s - 2.0 * t), left, -right, A * t * (2.0 * s - t));
}

// The derivatives of the taps' weights by the grid's coordinate.
fn slopes_at(position: f32, size: i32) -> array<f32, 4> {
    let scale = 0.5 * f32(size);
    let cubic_slopes_result = cubic_slopes(position - floor(position));
    return array(
        scale * cubic_slopes_result[0],
        scale * cubic_slopes_result[1],
        scale * cubic_slopes_result[2],
        scale * cubic_slopes_result[3],
    );
}

fn weighted(values: array<f32, 4>, taps: array<Tap, 4>) -> f32 {
    var total = 0.0;
    for (var k = 0; k < 4; k++) {
        total += taps[k].weight * select(0.0, values[k], taps[k].inside);
    }
    return total;
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<f32, 16>, axes: array<array<Tap, 4>, 2>) -> f32 {
    var other_values = array<f32, 4>();
    for (var k = 0; k < 4; k++) {
        other_values[k] = weighted(
            array(values[k * 4], values[k * 4 + 1], values[k * 4 + 2], values[k * 4 + 3]), axes[1],
        );
    }
    other_values[0] = weighted(other_values, axes[0]);
    return other_values[0];
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// `sums` has, for each combination of taps, its pixel times the gradient over the channels.
fn store_slopes(
    point_start: i32,
    sums: array<f32, 16>,
    positions: array<f32, 2>,
    sizes: array<i32, 2>,
) {
    let axes = taps_around(positions, sizes);
    let nan = nan_bits(positions);
    // The derivative along an axis is a sample with slopes for that axis's weights.
    var slopes = slopes_at(positions[0], sizes[0]);
    var blend_result = blend(
        sums,
        array(
            array(
                Tap(axes[0][0].index, axes[0][0].inside, slopes[0]),
                Tap(axes[0][1].index, axes[0][1].inside, slopes[1]),
                Tap(axes[0][2].index, axes[0][2].inside, slopes[2]),
                Tap(axes[0][3].index, axes[0][3].inside, slopes[3]),
            ),
            axes[1],
        ),
    );
    parts[point_start + 1] = marked(blend_result, nan);
    slopes = slopes_at(positions[1], sizes[1]);
    blend_result = blend(
        sums,
        array(
            axes[0],
            array(
                Tap(axes[1][0].index, axes[1][0].inside, slopes[0]),
                Tap(axes[1][1].index, axes[1][1].inside, slopes[1]),
                Tap(axes[1][2].index, axes[1][2].inside, slopes[2]),
                Tap(axes[1][3].index, axes[1][3].inside, slopes[3]),
            ),
        ),
    );
    parts[point_start] = marked(blend_result, nan);
}

@compute @workgroup_size(256)
fn sample_slopes(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let turn = thread % params.points;
    let rest = thread / params.points;
    let group = rest % params.parts_shape1;
    let n = rest / params.parts_shape1;
    let point = in_tiles(turn, params.points, params.width);
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of((n * params.points + point) * params.grid_shape2, sizes);
    let axes = taps_around(positions, sizes);
    // The weights are the same for all channels, so they are applied last.
    var sums = array<f32, 16>();
    let stop = min((group + 1) * params.share, params.planes);
    for (var first = group * params.share; first < stop; first += ABREAST * TOGETHER) {
        let grads = grad[(n * params.grad_shape1 + first) * params.grad_shape2 + point];
        let pixels = pixels_at((n * params.planes + first) * params.sizes_0 * params.sizes_1, axes);
        for (var k = 0; k < 16; k++) {
            sums[k] += dot_of(grads, pixels[k]);
        }
    }
    store_slopes(
        ((n * params.parts_shape1 + group) * params.parts_shape2 + point) * params.parts_shape3,
        sums,
        positions,
        sizes,
    );
}
