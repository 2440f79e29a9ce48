// scatter_runs, from scattering.py
// The same, where a thread takes a run of points, and holds the sums for its latest taps.
// With Out=f32, Point=vec2f, how=Sampling(mode='bicubic', padding='zeros', align_corners=False),
// abreast=30

const A = -0.75;
const ABREAST = 30;
const FAR = 1000000000.0;
const RUN = 16;

struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    points: i32,
    grid_shape2: i32,
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    group_count: i32,
    run_count: i32,
    thread_count: i32,
    totals_stride0: i32,
    totals_stride1: i32,
    totals_stride2: i32,
    totals_stride3: i32,
    totals_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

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

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) < 0x7F800000u;
}

// What to `|` into a result. Drivers may simplify away the NaN weights of such a position.
fn nan_bits(positions: array<f32, 2>) -> u32 {
    return select(0x7FC00000u, 0u, is_finite(positions[0]) && is_finite(positions[1]));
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

fn are_alike_Tap_3(first: array<Tap, 3>, second: array<Tap, 3>) -> bool {
    return ((first[0].index == second[0].index) & (first[0].inside == second[0].inside))
        && ((first[1].index == second[1].index) & (first[1].inside == second[1].inside))
        && ((first[2].index == second[2].index) & (first[2].inside == second[2].inside));
}

fn are_alike_Tap_4(first: array<Tap, 4>, second: array<Tap, 4>) -> bool {
    return ((first[0].index == second[0].index) & (first[0].inside == second[0].inside))
        && ((first[1].index == second[1].index) & (first[1].inside == second[1].inside))
        && ((first[2].index == second[2].index) & (first[2].inside == second[2].inside))
        && ((first[3].index == second[3].index) & (first[3].inside == second[3].inside));
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&totals[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&totals[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

// `sums` has one for each combination of taps, and `which` counts along the last axis.
fn add_columns(plane_start: i32, axes: array<array<Tap, 4>, 2>, sums: array<f32, 16>) {
    for (var k = 0; k < 4; k++) {
        if axes[0][k].inside {
            let row_start = plane_start + axes[0][k].index * params.totals_stride2;
            if axes[1][0].inside {
                atomic_add_f32(
                    row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                    sums[k * 4],
                );
            }
        }
    }
}

// `sums` has one for each combination of taps, and `which` counts along the last axis.
fn add_columns_1(plane_start: i32, axes: array<array<Tap, 4>, 2>, sums: array<f32, 16>) {
    for (var k = 0; k < 4; k++) {
        if axes[0][k].inside {
            let row_start = plane_start + axes[0][k].index * params.totals_stride2;
            for (var column = 1; column < 4; column++) {
                if axes[1][column].inside {
                    atomic_add_f32(
                        row_start + axes[1][column].index * params.totals_stride3
                            + params.totals_offset,
                        sums[column + k * 4],
                    );
                }
            }
        }
    }
}

// `sums` has one for each combination of taps, and `which` counts along the last axis.
fn add_columns_2(plane_start: i32, axes: array<array<Tap, 4>, 2>, sums: array<f32, 16>) {
    for (var k = 0; k < 4; k++) {
        if axes[0][k].inside {
            let row_start = plane_start + axes[0][k].index * params.totals_stride2;
            for (var column = 0; column < 4; column++) {
                if axes[1][column].inside {
                    atomic_add_f32(
                        row_start + axes[1][column].index * params.totals_stride3
                            + params.totals_offset,
                        sums[column + k * 4],
                    );
                }
            }
        }
    }
}

@compute @workgroup_size(256)
fn scatter_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let lane = thread % ABREAST;
    var rest = thread / ABREAST;
    let run = rest % params.run_count;
    rest /= params.run_count;
    let group = rest % params.group_count;
    let n = rest / params.group_count;
    let channel = group * ABREAST + lane;
    if channel >= params.channels { return; }
    var held_index = array<array<i32, 4>, 2>();
    var held_inside = array<array<bool, 4>, 2>();
    var held_weight = array<array<f32, 4>, 2>();
    var sums = array<f32, 16>();
    let min_value = min((run + 1) * RUN, params.points);
    let plane_start = n * params.totals_stride0 + channel * params.totals_stride1;
    for (var point = run * RUN; point < min_value; point++) {
        let value = grad[(n * params.grad_shape1 + channel) * params.grad_shape2 + point];
        let sizes = array(params.sizes_0, params.sizes_1);
        let positions = positions_of((n * params.points + point) * params.grid_shape2, sizes);
        if nan_bits(positions) != 0u { continue; }
        let axes = taps_around(positions, sizes);
        var follows = are_alike_Tap_3(
            array(
                Tap(held_index[1][1], held_inside[1][1], held_weight[1][1]),
                Tap(held_index[1][2], held_inside[1][2], held_weight[1][2]),
                Tap(held_index[1][3], held_inside[1][3], held_weight[1][3]),
            ),
            array(axes[1][0], axes[1][1], axes[1][2]),
        );
        follows &= are_alike_Tap_4(
            array(
                Tap(held_index[0][0], held_inside[0][0], held_weight[0][0]),
                Tap(held_index[0][1], held_inside[0][1], held_weight[0][1]),
                Tap(held_index[0][2], held_inside[0][2], held_weight[0][2]),
                Tap(held_index[0][3], held_inside[0][3], held_weight[0][3]),
            ),
            axes[0],
        );
        add_columns(
            plane_start,
            array(
                array(
                    Tap(held_index[0][0], held_inside[0][0], held_weight[0][0]),
                    Tap(held_index[0][1], held_inside[0][1], held_weight[0][1]),
                    Tap(held_index[0][2], held_inside[0][2], held_weight[0][2]),
                    Tap(held_index[0][3], held_inside[0][3], held_weight[0][3]),
                ),
                array(
                    Tap(held_index[1][0], held_inside[1][0], held_weight[1][0]),
                    Tap(held_index[1][1], held_inside[1][1], held_weight[1][1]),
                    Tap(held_index[1][2], held_inside[1][2], held_weight[1][2]),
                    Tap(held_index[1][3], held_inside[1][3], held_weight[1][3]),
                ),
            ),
            sums,
        );
        if !follows {
            add_columns_1(
                plane_start,
                array(
                    array(
                        Tap(held_index[0][0], held_inside[0][0], held_weight[0][0]),
                        Tap(held_index[0][1], held_inside[0][1], held_weight[0][1]),
                        Tap(held_index[0][2], held_inside[0][2], held_weight[0][2]),
                        Tap(held_index[0][3], held_inside[0][3], held_weight[0][3]),
                    ),
                    array(
                        Tap(held_index[1][0], held_inside[1][0], held_weight[1][0]),
                        Tap(held_index[1][1], held_inside[1][1], held_weight[1][1]),
                        Tap(held_index[1][2], held_inside[1][2], held_weight[1][2]),
                        Tap(held_index[1][3], held_inside[1][3], held_weight[1][3]),
                    ),
                ),
                sums,
            );
        }
        var weights = array<f32, 16>();
        for (var k = 0; k < 4; k++) {
            for (var j = 0; j < 4; j++) {
                weights[k * 4 + j] = axes[0][k].weight * axes[1][j].weight;
            }
        }
        sums[0] = value * weights[0] + select(0.0, sums[1], follows);
        sums[1] = value * weights[1] + select(0.0, sums[2], follows);
        sums[2] = value * weights[2] + select(0.0, sums[3], follows);
        sums[3] = value * weights[3];
        sums[4] = value * weights[4] + select(0.0, sums[5], follows);
        sums[5] = value * weights[5] + select(0.0, sums[6], follows);
        sums[6] = value * weights[6] + select(0.0, sums[7], follows);
        sums[7] = value * weights[7];
        sums[8] = value * weights[8] + select(0.0, sums[9], follows);
        sums[9] = value * weights[9] + select(0.0, sums[10], follows);
        sums[10] = value * weights[10] + select(0.0, sums[11], follows);
        sums[11] = value * weights[11];
        sums[12] = value * weights[12] + select(0.0, sums[13], follows);
        sums[13] = value * weights[13] + select(0.0, sums[14], follows);
        sums[14] = value * weights[14] + select(0.0, sums[15], follows);
        sums[15] = value * weights[15];
        held_index[0][0] = axes[0][0].index;
        held_inside[0][0] = axes[0][0].inside;
        held_weight[0][0] = axes[0][0].weight;
        held_index[0][1] = axes[0][1].index;
        held_inside[0][1] = axes[0][1].inside;
        held_weight[0][1] = axes[0][1].weight;
        held_index[0][2] = axes[0][2].index;
        held_inside[0][2] = axes[0][2].inside;
        held_weight[0][2] = axes[0][2].weight;
        held_index[0][3] = axes[0][3].index;
        held_inside[0][3] = axes[0][3].inside;
        held_weight[0][3] = axes[0][3].weight;
        held_index[1][0] = axes[1][0].index;
        held_inside[1][0] = axes[1][0].inside;
        held_weight[1][0] = axes[1][0].weight;
        held_index[1][1] = axes[1][1].index;
        held_inside[1][1] = axes[1][1].inside;
        held_weight[1][1] = axes[1][1].weight;
        held_index[1][2] = axes[1][2].index;
        held_inside[1][2] = axes[1][2].inside;
        held_weight[1][2] = axes[1][2].weight;
        held_index[1][3] = axes[1][3].index;
        held_inside[1][3] = axes[1][3].inside;
        held_weight[1][3] = axes[1][3].weight;
    }
    add_columns_2(
        plane_start,
        array(
            array(
                Tap(held_index[0][0], held_inside[0][0], held_weight[0][0]),
                Tap(held_index[0][1], held_inside[0][1], held_weight[0][1]),
                Tap(held_index[0][2], held_inside[0][2], held_weight[0][2]),
                Tap(held_index[0][3], held_inside[0][3], held_weight[0][3]),
            ),
            array(
                Tap(held_index[1][0], held_inside[1][0], held_weight[1][0]),
                Tap(held_index[1][1], held_inside[1][1], held_weight[1][1]),
                Tap(held_index[1][2], held_inside[1][2], held_weight[1][2]),
                Tap(held_index[1][3], held_inside[1][3], held_weight[1][3]),
            ),
        ),
        sums,
    );
}
