// sample_slopes, from kernels.py
// The gradient for the grid, in one part for each `together` elements of channels.
// With Out=f32, Pixel=f32, Point=f32, how=Sampling(mode='bicubic', padding='border',
// align_corners=True)
struct Params {
    together: i32,
    grad_shape1: i32,
    grad_shape2: i32,
    planes: i32,
    sizes_0: i32,
    sizes_1: i32,
    sizes_2: i32,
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
@group(0) @binding(3) var<storage, read> grid: array<f32>;
@group(0) @binding(4) var<storage, read_write> parts: array<f32>;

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

// The derivatives of `cubic_weights`.
fn cubic_slopes(t: f32) -> array<f32, 4> {
    let s = 1.0 - t;
    let left = (3.75 * t - 4.5) * t;
    let right = (3.75 * s - 4.5) * s;
    return array(-0.75 * s * (s - 2.0 * t), left, -right, -0.75 * t * (2.0 * s - t));
}

// The derivatives of the taps' weights by the grid's coordinate.
fn slopes_at(position: f32, size: i32) -> array<f32, 4> {
    let scale = 0.5 * f32(size - 1);
    let cubic_slopes_result = cubic_slopes(position - floor(position));
    return array(
        scale * cubic_slopes_result[0],
        scale * cubic_slopes_result[1],
        scale * cubic_slopes_result[2],
        scale * cubic_slopes_result[3],
    );
}

fn marked(value: f32, nan: u32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | nan);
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

// `sums` has, for each combination of taps, its pixel times the gradient over the channels.
fn store_slopes(
    point_start: i32,
    sums: array<f32, 64>,
    positions: array<f32, 3>,
    sizes: array<i32, 3>,
) {
    let axes = taps_around(positions, sizes);
    let nan = nan_bits(positions);
    // The derivative along an axis is a sample with slopes for that axis's weights.
    let slopes = slopes_at(positions[0], sizes[0]);
    parts[point_start + 2] = marked(
        blend(
            sums,
            array(
                array(
                    Tap(axes[0][0].index, slopes[0]),
                    Tap(axes[0][1].index, slopes[1]),
                    Tap(axes[0][2].index, slopes[2]),
                    Tap(axes[0][3].index, slopes[3]),
                ),
                axes[1],
                axes[2],
            ),
        ),
        nan,
    );
    let slopes_1 = slopes_at(positions[1], sizes[1]);
    parts[point_start + 1] = marked(
        blend(
            sums,
            array(
                axes[0],
                array(
                    Tap(axes[1][0].index, slopes_1[0]),
                    Tap(axes[1][1].index, slopes_1[1]),
                    Tap(axes[1][2].index, slopes_1[2]),
                    Tap(axes[1][3].index, slopes_1[3]),
                ),
                axes[2],
            ),
        ),
        nan,
    );
    let slopes_2 = slopes_at(positions[2], sizes[2]);
    parts[point_start] = marked(
        blend(
            sums,
            array(
                axes[0],
                axes[1],
                array(
                    Tap(axes[2][0].index, slopes_2[0]),
                    Tap(axes[2][1].index, slopes_2[1]),
                    Tap(axes[2][2].index, slopes_2[2]),
                    Tap(axes[2][3].index, slopes_2[3]),
                ),
            ),
        ),
        nan,
    );
}

@compute @workgroup_size(256)
fn sample_slopes(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let point = thread % params.grid_shape1;
    let rest = thread / params.grid_shape1;
    let group = rest % params.parts_shape1;
    let n = rest / params.parts_shape1;
    let sizes = array(params.sizes_0, params.sizes_1, params.sizes_2);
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
    var sums_16 = 0.0;
    var sums_17 = 0.0;
    var sums_18 = 0.0;
    var sums_19 = 0.0;
    var sums_20 = 0.0;
    var sums_21 = 0.0;
    var sums_22 = 0.0;
    var sums_23 = 0.0;
    var sums_24 = 0.0;
    var sums_25 = 0.0;
    var sums_26 = 0.0;
    var sums_27 = 0.0;
    var sums_28 = 0.0;
    var sums_29 = 0.0;
    var sums_30 = 0.0;
    var sums_31 = 0.0;
    var sums_32 = 0.0;
    var sums_33 = 0.0;
    var sums_34 = 0.0;
    var sums_35 = 0.0;
    var sums_36 = 0.0;
    var sums_37 = 0.0;
    var sums_38 = 0.0;
    var sums_39 = 0.0;
    var sums_40 = 0.0;
    var sums_41 = 0.0;
    var sums_42 = 0.0;
    var sums_43 = 0.0;
    var sums_44 = 0.0;
    var sums_45 = 0.0;
    var sums_46 = 0.0;
    var sums_47 = 0.0;
    var sums_48 = 0.0;
    var sums_49 = 0.0;
    var sums_50 = 0.0;
    var sums_51 = 0.0;
    var sums_52 = 0.0;
    var sums_53 = 0.0;
    var sums_54 = 0.0;
    var sums_55 = 0.0;
    var sums_56 = 0.0;
    var sums_57 = 0.0;
    var sums_58 = 0.0;
    var sums_59 = 0.0;
    var sums_60 = 0.0;
    var sums_61 = 0.0;
    var sums_62 = 0.0;
    var sums_63 = 0.0;
    let min_value = min((group + 1) * params.together, params.planes);
    for (var plane = group * params.together; plane < min_value; plane++) {
        let grads = grad[(n * params.grad_shape1 + plane) * params.grad_shape2 + point];
        let pixels = pixels_at(
            (n * params.planes + plane) * params.sizes_0 * params.sizes_1 * params.sizes_2, axes,
        );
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
        sums_16 += grads * pixels[16];
        sums_17 += grads * pixels[17];
        sums_18 += grads * pixels[18];
        sums_19 += grads * pixels[19];
        sums_20 += grads * pixels[20];
        sums_21 += grads * pixels[21];
        sums_22 += grads * pixels[22];
        sums_23 += grads * pixels[23];
        sums_24 += grads * pixels[24];
        sums_25 += grads * pixels[25];
        sums_26 += grads * pixels[26];
        sums_27 += grads * pixels[27];
        sums_28 += grads * pixels[28];
        sums_29 += grads * pixels[29];
        sums_30 += grads * pixels[30];
        sums_31 += grads * pixels[31];
        sums_32 += grads * pixels[32];
        sums_33 += grads * pixels[33];
        sums_34 += grads * pixels[34];
        sums_35 += grads * pixels[35];
        sums_36 += grads * pixels[36];
        sums_37 += grads * pixels[37];
        sums_38 += grads * pixels[38];
        sums_39 += grads * pixels[39];
        sums_40 += grads * pixels[40];
        sums_41 += grads * pixels[41];
        sums_42 += grads * pixels[42];
        sums_43 += grads * pixels[43];
        sums_44 += grads * pixels[44];
        sums_45 += grads * pixels[45];
        sums_46 += grads * pixels[46];
        sums_47 += grads * pixels[47];
        sums_48 += grads * pixels[48];
        sums_49 += grads * pixels[49];
        sums_50 += grads * pixels[50];
        sums_51 += grads * pixels[51];
        sums_52 += grads * pixels[52];
        sums_53 += grads * pixels[53];
        sums_54 += grads * pixels[54];
        sums_55 += grads * pixels[55];
        sums_56 += grads * pixels[56];
        sums_57 += grads * pixels[57];
        sums_58 += grads * pixels[58];
        sums_59 += grads * pixels[59];
        sums_60 += grads * pixels[60];
        sums_61 += grads * pixels[61];
        sums_62 += grads * pixels[62];
        sums_63 += grads * pixels[63];
    }
    store_slopes(
        ((n * params.parts_shape1 + group) * params.parts_shape2 + point) * params.parts_shape3,
        array(
            sums_0, sums_1, sums_2, sums_3, sums_4, sums_5, sums_6, sums_7, sums_8, sums_9, sums_10,
            sums_11, sums_12, sums_13, sums_14, sums_15, sums_16, sums_17, sums_18, sums_19,
            sums_20, sums_21, sums_22, sums_23, sums_24, sums_25, sums_26, sums_27, sums_28,
            sums_29, sums_30, sums_31, sums_32, sums_33, sums_34, sums_35, sums_36, sums_37,
            sums_38, sums_39, sums_40, sums_41, sums_42, sums_43, sums_44, sums_45, sums_46,
            sums_47, sums_48, sums_49, sums_50, sums_51, sums_52, sums_53, sums_54, sums_55,
            sums_56, sums_57, sums_58, sums_59, sums_60, sums_61, sums_62, sums_63,
        ),
        positions,
        sizes,
    );
}
