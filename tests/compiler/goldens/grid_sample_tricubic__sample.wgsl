// sample, from kernels.py
// A thread finds the taps of the points in `repeats` elements of `out`, and samples there.
// With Pixel=f32, Point=f32, Out=f32, how=Sampling(mode='bicubic', padding='border',
// align_corners=True), together=2, repeats=1
struct Params {
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
    sizes_2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    channels: i32,
    slots: i32,
    groups: i32,
    bands: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

struct Tap { index: i32, weight: f32 }

// From -1 ... 1 to pixels.
fn pixel_position(coordinate: f32, size: i32) -> f32 {
    return (coordinate + 1.0) * 0.5 * f32(size - 1);
}

fn positions_of(point_start: i32, sizes: array<i32, 3>) -> array<f32, 3> {
    let coordinates_0 = grid[point_start];
    let coordinates_1 = grid[point_start + 1];
    let coordinates_2 = grid[point_start + 2];
    // The grid lists x first, and the input has it last.
    return array(
        pixel_position(coordinates_2, sizes[0]),
        pixel_position(coordinates_1, sizes[1]),
        pixel_position(coordinates_0, sizes[2]),
    );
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
        Tap(clamp(indices_0, 0, size - 1), weights[0]),
        Tap(clamp(first, 0, size - 1), weights[1]),
        Tap(clamp(indices_2, 0, size - 1), weights[2]),
        Tap(clamp(indices_3, 0, size - 1), weights[3]),
    );
}

fn taps_around(positions: array<f32, 3>, sizes: array<i32, 3>) -> array<array<Tap, 4>, 3> {
    return array(
        taps_at(positions[0], sizes[0]),
        taps_at(positions[1], sizes[1]),
        taps_at(positions[2], sizes[2]),
    );
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions: array<f32, 3>) -> u32 {
    return select(
        0x7FC00000u,
        0u,
        is_finite(positions[0]) && is_finite(positions[1]) && is_finite(positions[2]),
    );
}

fn weighted(values: array<f32, 4>, taps: array<Tap, 4>) -> f32 {
    return taps[0].weight * select(0.0, values[0], true)
        + taps[1].weight * select(0.0, values[1], true)
        + taps[2].weight * select(0.0, values[2], true)
        + taps[3].weight * select(0.0, values[3], true);
}

// The sample, from a value for each combination of taps, last axis fastest.
fn blend(values: array<f32, 64>, axes: array<array<Tap, 4>, 3>) -> f32 {
    let values_0 = weighted(array(values[0], values[1], values[2], values[3]), axes[2]);
    let values_1 = weighted(array(values[4], values[5], values[6], values[7]), axes[2]);
    let values_2 = weighted(array(values[8], values[9], values[10], values[11]), axes[2]);
    let values_3 = weighted(array(values[12], values[13], values[14], values[15]), axes[2]);
    let values_4 = weighted(array(values[16], values[17], values[18], values[19]), axes[2]);
    let values_5 = weighted(array(values[20], values[21], values[22], values[23]), axes[2]);
    let values_6 = weighted(array(values[24], values[25], values[26], values[27]), axes[2]);
    let values_7 = weighted(array(values[28], values[29], values[30], values[31]), axes[2]);
    let values_8 = weighted(array(values[32], values[33], values[34], values[35]), axes[2]);
    let values_9 = weighted(array(values[36], values[37], values[38], values[39]), axes[2]);
    let values_10 = weighted(array(values[40], values[41], values[42], values[43]), axes[2]);
    let values_11 = weighted(array(values[44], values[45], values[46], values[47]), axes[2]);
    let values_12 = weighted(array(values[48], values[49], values[50], values[51]), axes[2]);
    let values_13 = weighted(array(values[52], values[53], values[54], values[55]), axes[2]);
    let values_14 = weighted(array(values[56], values[57], values[58], values[59]), axes[2]);
    let values_15 = weighted(array(values[60], values[61], values[62], values[63]), axes[2]);
    let values_0_1 = weighted(array(values_0, values_1, values_2, values_3), axes[1]);
    let values_1_1 = weighted(array(values_4, values_5, values_6, values_7), axes[1]);
    let values_2_1 = weighted(array(values_8, values_9, values_10, values_11), axes[1]);
    let values_3_1 = weighted(array(values_12, values_13, values_14, values_15), axes[1]);
    return weighted(array(values_0_1, values_1_1, values_2_1, values_3_1), axes[0]);
}

// One for each combination of taps, last axis fastest.
fn pixels_at(plane_start: i32, axes: array<array<Tap, 4>, 3>) -> array<f32, 64> {
    let rows_0_start = plane_start + axes[0][0].index * params.sizes_1 * params.sizes_2;
    let rows_1_start = plane_start + axes[0][1].index * params.sizes_1 * params.sizes_2;
    let rows_2_start = plane_start + axes[0][2].index * params.sizes_1 * params.sizes_2;
    let rows_3_start = plane_start + axes[0][3].index * params.sizes_1 * params.sizes_2;
    let rows_0_start_1 = rows_0_start + axes[1][0].index * params.sizes_2;
    let rows_1_start_1 = rows_0_start + axes[1][1].index * params.sizes_2;
    let rows_2_start_1 = rows_0_start + axes[1][2].index * params.sizes_2;
    let rows_3_start_1 = rows_0_start + axes[1][3].index * params.sizes_2;
    let rows_4_start = rows_1_start + axes[1][0].index * params.sizes_2;
    let rows_5_start = rows_1_start + axes[1][1].index * params.sizes_2;
    let rows_6_start = rows_1_start + axes[1][2].index * params.sizes_2;
    let rows_7_start = rows_1_start + axes[1][3].index * params.sizes_2;
    let rows_8_start = rows_2_start + axes[1][0].index * params.sizes_2;
    let rows_9_start = rows_2_start + axes[1][1].index * params.sizes_2;
    let rows_10_start = rows_2_start + axes[1][2].index * params.sizes_2;
    let rows_11_start = rows_2_start + axes[1][3].index * params.sizes_2;
    let rows_12_start = rows_3_start + axes[1][0].index * params.sizes_2;
    let rows_13_start = rows_3_start + axes[1][1].index * params.sizes_2;
    let rows_14_start = rows_3_start + axes[1][2].index * params.sizes_2;
    let rows_15_start = rows_3_start + axes[1][3].index * params.sizes_2;
    return array(
        input[rows_0_start_1 + axes[2][0].index],
        input[rows_0_start_1 + axes[2][1].index],
        input[rows_0_start_1 + axes[2][2].index],
        input[rows_0_start_1 + axes[2][3].index],
        input[rows_1_start_1 + axes[2][0].index],
        input[rows_1_start_1 + axes[2][1].index],
        input[rows_1_start_1 + axes[2][2].index],
        input[rows_1_start_1 + axes[2][3].index],
        input[rows_2_start_1 + axes[2][0].index],
        input[rows_2_start_1 + axes[2][1].index],
        input[rows_2_start_1 + axes[2][2].index],
        input[rows_2_start_1 + axes[2][3].index],
        input[rows_3_start_1 + axes[2][0].index],
        input[rows_3_start_1 + axes[2][1].index],
        input[rows_3_start_1 + axes[2][2].index],
        input[rows_3_start_1 + axes[2][3].index],
        input[rows_4_start + axes[2][0].index],
        input[rows_4_start + axes[2][1].index],
        input[rows_4_start + axes[2][2].index],
        input[rows_4_start + axes[2][3].index],
        input[rows_5_start + axes[2][0].index],
        input[rows_5_start + axes[2][1].index],
        input[rows_5_start + axes[2][2].index],
        input[rows_5_start + axes[2][3].index],
        input[rows_6_start + axes[2][0].index],
        input[rows_6_start + axes[2][1].index],
        input[rows_6_start + axes[2][2].index],
        input[rows_6_start + axes[2][3].index],
        input[rows_7_start + axes[2][0].index],
        input[rows_7_start + axes[2][1].index],
        input[rows_7_start + axes[2][2].index],
        input[rows_7_start + axes[2][3].index],
        input[rows_8_start + axes[2][0].index],
        input[rows_8_start + axes[2][1].index],
        input[rows_8_start + axes[2][2].index],
        input[rows_8_start + axes[2][3].index],
        input[rows_9_start + axes[2][0].index],
        input[rows_9_start + axes[2][1].index],
        input[rows_9_start + axes[2][2].index],
        input[rows_9_start + axes[2][3].index],
        input[rows_10_start + axes[2][0].index],
        input[rows_10_start + axes[2][1].index],
        input[rows_10_start + axes[2][2].index],
        input[rows_10_start + axes[2][3].index],
        input[rows_11_start + axes[2][0].index],
        input[rows_11_start + axes[2][1].index],
        input[rows_11_start + axes[2][2].index],
        input[rows_11_start + axes[2][3].index],
        input[rows_12_start + axes[2][0].index],
        input[rows_12_start + axes[2][1].index],
        input[rows_12_start + axes[2][2].index],
        input[rows_12_start + axes[2][3].index],
        input[rows_13_start + axes[2][0].index],
        input[rows_13_start + axes[2][1].index],
        input[rows_13_start + axes[2][2].index],
        input[rows_13_start + axes[2][3].index],
        input[rows_14_start + axes[2][0].index],
        input[rows_14_start + axes[2][1].index],
        input[rows_14_start + axes[2][2].index],
        input[rows_14_start + axes[2][3].index],
        input[rows_15_start + axes[2][0].index],
        input[rows_15_start + axes[2][1].index],
        input[rows_15_start + axes[2][2].index],
        input[rows_15_start + axes[2][3].index],
    );
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
}

// The channels in `together` elements of an image, from the element `first` on.
fn sample_point(image_start: i32, point_start: i32, first: i32) -> array<f32, 2> {
    let sizes = array(params.sizes_0, params.sizes_1, params.sizes_2);
    let positions = positions_of(point_start, sizes);
    let axes = taps_around(positions, sizes);
    let nan = nan_bits(positions);
    let samples_0 = blend(
        pixels_at(
            image_start
                + min(first, params.planes - 1) * params.sizes_0 * params.sizes_1 * params.sizes_2,
            axes,
        ),
        axes,
    );
    let samples_1 = blend(
        pixels_at(
            image_start
                + min(first + 1, params.planes - 1) * params.sizes_0 * params.sizes_1
                    * params.sizes_2,
            axes,
        ),
        axes,
    );
    return array(marked(samples_0, nan), marked(samples_1, nan));
}

@compute @workgroup_size(256)
fn sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let band = thread % params.bands;
    let rest = thread / params.bands;
    let group = rest % params.groups;
    let n = rest / params.groups;
    let first = group * 2;
    // All loads come before the first store, so that they are in flight together.
    let samples_0_0 = sample_point(
        n * params.planes * params.sizes_0 * params.sizes_1 * params.sizes_2,
        (n * params.grid_shape1 + min(band, params.slots - 1)) * params.grid_shape2,
        first,
    );
    if first < params.channels && band < params.slots {
        out[(n * params.channels + first) * params.slots + band] = samples_0_0[0];
    }
    let channel = first + 1;
    if channel < params.channels && band < params.slots {
        out[(n * params.channels + channel) * params.slots + band] = samples_0_0[1];
    }
}
