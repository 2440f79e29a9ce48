// sample_slopes, from kernels.py
// The gradient for the grid, in one part for each `together` elements of channels.
// With Out=f32, Pixel=f32, Point=vec2f, how=Sampling(mode='bicubic', padding='zeros',
// align_corners=False)
struct Params {
    together: i32,
    grad_shape1: i32,
    grad_shape2: i32,
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
    grid_shape1: i32,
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
    let near_0 = (1.25 * t - 2.25) * t * t + 1.0;
    let near_1 = (1.25 * s - 2.25) * s * s + 1.0;
    return array(-0.75 * t * s * s, near_0, near_1, -0.75 * s * t * t);
}

fn taps_at(position: f32, size: i32) -> array<Tap, 4> {
    let base = floor(position);
    let first = i32(select(clamp(base, -1e9, 1e9), -1e9, is_nan(base)));
    let t = position - base;
    let indices_0 = first - 1;
    let indices_2 = first + 1;
    let indices_3 = first + 2;
    let weights = cubic_weights(t);
    return array(
        Tap(clamp(indices_0, 0, size - 1), 0 <= indices_0 && indices_0 < size, weights[0]),
        Tap(clamp(first, 0, size - 1), 0 <= first && first < size, weights[1]),
        Tap(clamp(indices_2, 0, size - 1), 0 <= indices_2 && indices_2 < size, weights[2]),
        Tap(clamp(indices_3, 0, size - 1), 0 <= indices_3 && indices_3 < size, weights[3]),
    );
}

fn taps_around(positions: array<f32, 2>, sizes: array<i32, 2>) -> array<array<Tap, 4>, 2> {
    return array(taps_at(positions[0], sizes[0]), taps_at(positions[1], sizes[1]));
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 4>, 2>) -> array<f32, 16> {
    let rows_0_start = plane_start + axes[0][0].index * params.sizes_1;
    let rows_1_start = plane_start + axes[0][1].index * params.sizes_1;
    let rows_2_start = plane_start + axes[0][2].index * params.sizes_1;
    let rows_3_start = plane_start + axes[0][3].index * params.sizes_1;
    return array(
        input[rows_0_start + axes[1][0].index],
        input[rows_0_start + axes[1][1].index],
        input[rows_0_start + axes[1][2].index],
        input[rows_0_start + axes[1][3].index],
        input[rows_1_start + axes[1][0].index],
        input[rows_1_start + axes[1][1].index],
        input[rows_1_start + axes[1][2].index],
        input[rows_1_start + axes[1][3].index],
        input[rows_2_start + axes[1][0].index],
        input[rows_2_start + axes[1][1].index],
        input[rows_2_start + axes[1][2].index],
        input[rows_2_start + axes[1][3].index],
        input[rows_3_start + axes[1][0].index],
        input[rows_3_start + axes[1][1].index],
        input[rows_3_start + axes[1][2].index],
        input[rows_3_start + axes[1][3].index],
    );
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
    let left = (3.75 * t - 4.5) * t;
    let right = (3.75 * s - 4.5) * s;
    return array(-0.75 * s * (s - 2.0 * t), left, -right, -0.75 * t * (2.0 * s - t));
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
    return taps[0].weight * select(0.0, values[0], taps[0].inside)
        + taps[1].weight * select(0.0, values[1], taps[1].inside)
        + taps[2].weight * select(0.0, values[2], taps[2].inside)
        + taps[3].weight * select(0.0, values[3], taps[3].inside);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<f32, 16>, axes: array<array<Tap, 4>, 2>) -> f32 {
    let values_0 = weighted(array(values[0], values[1], values[2], values[3]), axes[1]);
    let values_1 = weighted(array(values[4], values[5], values[6], values[7]), axes[1]);
    let values_2 = weighted(array(values[8], values[9], values[10], values[11]), axes[1]);
    let values_3 = weighted(array(values[12], values[13], values[14], values[15]), axes[1]);
    return weighted(array(values_0, values_1, values_2, values_3), axes[0]);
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
    let slopes = slopes_at(positions[0], sizes[0]);
    let blend_result = blend(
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
    let slopes_1 = slopes_at(positions[1], sizes[1]);
    let blend_result_1 = blend(
        sums,
        array(
            axes[0],
            array(
                Tap(axes[1][0].index, axes[1][0].inside, slopes_1[0]),
                Tap(axes[1][1].index, axes[1][1].inside, slopes_1[1]),
                Tap(axes[1][2].index, axes[1][2].inside, slopes_1[2]),
                Tap(axes[1][3].index, axes[1][3].inside, slopes_1[3]),
            ),
        ),
    );
    parts[point_start] = marked(blend_result_1, nan);
}

@compute @workgroup_size(256)
fn sample_slopes(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = thread % params.grid_shape1;
    let rest = thread / params.grid_shape1;
    let group = rest % params.parts_shape1;
    let n = rest / params.parts_shape1;
    let sizes = array(params.sizes_0, params.sizes_1);
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, sizes);
    let axes = taps_around(positions, sizes);
    // The weights are the same for all channels, so they are applied last.
    var sums_0 = 0.0;
    var sums_1 = 0.0;
    var sums_2 = 0.0;
    var sums_3 = 0.0;
    var sums_4 = 0.0;
    var sums_5 = 0.0;
    var sums_6 = 0.0;
    var sums_7 = 0.0;
    var sums_8 = 0.0;
    var sums_9 = 0.0;
    var sums_10 = 0.0;
    var sums_11 = 0.0;
    var sums_12 = 0.0;
    var sums_13 = 0.0;
    var sums_14 = 0.0;
    var sums_15 = 0.0;
    let min_value = min((group + 1) * params.together, params.planes);
    for (var plane = group * params.together; plane < min_value; plane++) {
        let grads = grad[(n * params.grad_shape1 + plane) * params.grad_shape2 + point];
        let pixels = pixels_at((n * params.planes + plane) * params.sizes_0 * params.sizes_1, axes);
        sums_0 += grads * pixels[0];
        sums_1 += grads * pixels[1];
        sums_2 += grads * pixels[2];
        sums_3 += grads * pixels[3];
        sums_4 += grads * pixels[4];
        sums_5 += grads * pixels[5];
        sums_6 += grads * pixels[6];
        sums_7 += grads * pixels[7];
        sums_8 += grads * pixels[8];
        sums_9 += grads * pixels[9];
        sums_10 += grads * pixels[10];
        sums_11 += grads * pixels[11];
        sums_12 += grads * pixels[12];
        sums_13 += grads * pixels[13];
        sums_14 += grads * pixels[14];
        sums_15 += grads * pixels[15];
    }
    store_slopes(
        ((n * params.parts_shape1 + group) * params.parts_shape2 + point) * params.parts_shape3,
        array(
            sums_0, sums_1, sums_2, sums_3, sums_4, sums_5, sums_6, sums_7, sums_8, sums_9, sums_10,
            sums_11, sums_12, sums_13, sums_14, sums_15,
        ),
        positions,
        sizes,
    );
}
