// scatter_runs, from kernels.py
// The same, where a thread takes a run of points, and holds the sums for its latest taps.
// With Out=f32, Point=vec2f, how=Sampling(mode='bicubic', padding='zeros', align_corners=False),
// abreast=32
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

fn are_alike(first: array<Tap, 3>, second: array<Tap, 3>) -> bool {
    return ((first[0].index == second[0].index) & (first[0].inside == second[0].inside))
        && ((first[1].index == second[1].index) & (first[1].inside == second[1].inside))
        && ((first[2].index == second[2].index) & (first[2].inside == second[2].inside));
}

fn are_alike_1(first: array<Tap, 4>, second: array<Tap, 4>) -> bool {
    return ((first[0].index == second[0].index) & (first[0].inside == second[0].inside))
        && ((first[1].index == second[1].index) & (first[1].inside == second[1].inside))
        && ((first[2].index == second[2].index) & (first[2].inside == second[2].inside))
        && ((first[3].index == second[3].index) & (first[3].inside == second[3].inside));
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&totals[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&totals[index], old, new_);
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
    if axes[0][0].inside {
        let row_start = plane_start + axes[0][0].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[0],
            );
        }
    }
    if axes[0][1].inside {
        let row_start = plane_start + axes[0][1].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[4],
            );
        }
    }
    if axes[0][2].inside {
        let row_start = plane_start + axes[0][2].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[8],
            );
        }
    }
    if axes[0][3].inside {
        let row_start = plane_start + axes[0][3].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[12],
            );
        }
    }
}

// `sums` has one for each combination of taps, and `which` counts along the last axis.
fn add_columns_1(plane_start: i32, axes: array<array<Tap, 4>, 2>, sums: array<f32, 16>) {
    if axes[0][0].inside {
        let row_start = plane_start + axes[0][0].index * params.totals_stride2;
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[1],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[2],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[3],
            );
        }
    }
    if axes[0][1].inside {
        let row_start = plane_start + axes[0][1].index * params.totals_stride2;
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[5],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[6],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[7],
            );
        }
    }
    if axes[0][2].inside {
        let row_start = plane_start + axes[0][2].index * params.totals_stride2;
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[9],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[10],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[11],
            );
        }
    }
    if axes[0][3].inside {
        let row_start = plane_start + axes[0][3].index * params.totals_stride2;
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[13],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[14],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[15],
            );
        }
    }
}

// `sums` has one for each combination of taps, and `which` counts along the last axis.
fn add_columns_2(plane_start: i32, axes: array<array<Tap, 4>, 2>, sums: array<f32, 16>) {
    if axes[0][0].inside {
        let row_start = plane_start + axes[0][0].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[0],
            );
        }
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[1],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[2],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[3],
            );
        }
    }
    if axes[0][1].inside {
        let row_start = plane_start + axes[0][1].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[4],
            );
        }
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[5],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[6],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[7],
            );
        }
    }
    if axes[0][2].inside {
        let row_start = plane_start + axes[0][2].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[8],
            );
        }
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[9],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[10],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[11],
            );
        }
    }
    if axes[0][3].inside {
        let row_start = plane_start + axes[0][3].index * params.totals_stride2;
        if axes[1][0].inside {
            atomic_add_f32(
                row_start + axes[1][0].index * params.totals_stride3 + params.totals_offset,
                sums[12],
            );
        }
        if axes[1][1].inside {
            atomic_add_f32(
                row_start + axes[1][1].index * params.totals_stride3 + params.totals_offset,
                sums[13],
            );
        }
        if axes[1][2].inside {
            atomic_add_f32(
                row_start + axes[1][2].index * params.totals_stride3 + params.totals_offset,
                sums[14],
            );
        }
        if axes[1][3].inside {
            atomic_add_f32(
                row_start + axes[1][3].index * params.totals_stride3 + params.totals_offset,
                sums[15],
            );
        }
    }
}

@compute @workgroup_size(256)
fn scatter_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let lane = thread % 32;
    let rest = thread / 32;
    let run = rest % params.run_count;
    let rest_1 = rest / params.run_count;
    let group = rest_1 % params.group_count;
    let n = rest_1 / params.group_count;
    let channel = group * 32 + lane;
    if channel >= params.channels { return; }
    var held_0_0_index = 0;
    var held_0_0_inside = false;
    var held_0_0_weight = 0.0;
    var held_0_1_index = 0;
    var held_0_1_inside = false;
    var held_0_1_weight = 0.0;
    var held_0_2_index = 0;
    var held_0_2_inside = false;
    var held_0_2_weight = 0.0;
    var held_0_3_index = 0;
    var held_0_3_inside = false;
    var held_0_3_weight = 0.0;
    var held_1_0_index = 0;
    var held_1_0_inside = false;
    var held_1_0_weight = 0.0;
    var held_1_1_index = 0;
    var held_1_1_inside = false;
    var held_1_1_weight = 0.0;
    var held_1_2_index = 0;
    var held_1_2_inside = false;
    var held_1_2_weight = 0.0;
    var held_1_3_index = 0;
    var held_1_3_inside = false;
    var held_1_3_weight = 0.0;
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
    let min_value = min((run + 1) * 16, params.points);
    let plane_start = n * params.totals_stride0 + channel * params.totals_stride1;
    for (var point = run * 16; point < min_value; point++) {
        let value = grad[(n * params.grad_shape1 + channel) * params.grad_shape2 + point];
        let sizes = array(params.sizes_0, params.sizes_1);
        let positions = positions_of((n * params.points + point) * params.grid_shape2, sizes);
        if nan_bits(positions) != 0u { continue; }
        let axes = taps_around(positions, sizes);
        var follows = are_alike(
            array(
                Tap(held_1_1_index, held_1_1_inside, held_1_1_weight),
                Tap(held_1_2_index, held_1_2_inside, held_1_2_weight),
                Tap(held_1_3_index, held_1_3_inside, held_1_3_weight),
            ),
            array(axes[1][0], axes[1][1], axes[1][2]),
        );
        follows &= are_alike_1(
            array(
                Tap(held_0_0_index, held_0_0_inside, held_0_0_weight),
                Tap(held_0_1_index, held_0_1_inside, held_0_1_weight),
                Tap(held_0_2_index, held_0_2_inside, held_0_2_weight),
                Tap(held_0_3_index, held_0_3_inside, held_0_3_weight),
            ),
            axes[0],
        );
        add_columns(
            plane_start,
            array(
                array(
                    Tap(held_0_0_index, held_0_0_inside, held_0_0_weight),
                    Tap(held_0_1_index, held_0_1_inside, held_0_1_weight),
                    Tap(held_0_2_index, held_0_2_inside, held_0_2_weight),
                    Tap(held_0_3_index, held_0_3_inside, held_0_3_weight),
                ),
                array(
                    Tap(held_1_0_index, held_1_0_inside, held_1_0_weight),
                    Tap(held_1_1_index, held_1_1_inside, held_1_1_weight),
                    Tap(held_1_2_index, held_1_2_inside, held_1_2_weight),
                    Tap(held_1_3_index, held_1_3_inside, held_1_3_weight),
                ),
            ),
            array(
                sums_0, sums_1, sums_2, sums_3, sums_4, sums_5, sums_6, sums_7, sums_8, sums_9,
                sums_10, sums_11, sums_12, sums_13, sums_14, sums_15,
            ),
        );
        if !follows {
            add_columns_1(
                plane_start,
                array(
                    array(
                        Tap(held_0_0_index, held_0_0_inside, held_0_0_weight),
                        Tap(held_0_1_index, held_0_1_inside, held_0_1_weight),
                        Tap(held_0_2_index, held_0_2_inside, held_0_2_weight),
                        Tap(held_0_3_index, held_0_3_inside, held_0_3_weight),
                    ),
                    array(
                        Tap(held_1_0_index, held_1_0_inside, held_1_0_weight),
                        Tap(held_1_1_index, held_1_1_inside, held_1_1_weight),
                        Tap(held_1_2_index, held_1_2_inside, held_1_2_weight),
                        Tap(held_1_3_index, held_1_3_inside, held_1_3_weight),
                    ),
                ),
                array(
                    sums_0, sums_1, sums_2, sums_3, sums_4, sums_5, sums_6, sums_7, sums_8, sums_9,
                    sums_10, sums_11, sums_12, sums_13, sums_14, sums_15,
                ),
            );
        }
        let weights_0 = axes[0][0].weight * axes[1][0].weight;
        let weights_1 = axes[0][0].weight * axes[1][1].weight;
        let weights_2 = axes[0][0].weight * axes[1][2].weight;
        let weights_3 = axes[0][0].weight * axes[1][3].weight;
        let weights_4 = axes[0][1].weight * axes[1][0].weight;
        let weights_5 = axes[0][1].weight * axes[1][1].weight;
        let weights_6 = axes[0][1].weight * axes[1][2].weight;
        let weights_7 = axes[0][1].weight * axes[1][3].weight;
        let weights_8 = axes[0][2].weight * axes[1][0].weight;
        let weights_9 = axes[0][2].weight * axes[1][1].weight;
        let weights_10 = axes[0][2].weight * axes[1][2].weight;
        let weights_11 = axes[0][2].weight * axes[1][3].weight;
        let weights_12 = axes[0][3].weight * axes[1][0].weight;
        let weights_13 = axes[0][3].weight * axes[1][1].weight;
        let weights_14 = axes[0][3].weight * axes[1][2].weight;
        let weights_15 = axes[0][3].weight * axes[1][3].weight;
        sums_0 = value * weights_0 + select(0.0, sums_1, follows);
        sums_1 = value * weights_1 + select(0.0, sums_2, follows);
        sums_2 = value * weights_2 + select(0.0, sums_3, follows);
        sums_3 = value * weights_3 + 0.0;
        sums_4 = value * weights_4 + select(0.0, sums_5, follows);
        sums_5 = value * weights_5 + select(0.0, sums_6, follows);
        sums_6 = value * weights_6 + select(0.0, sums_7, follows);
        sums_7 = value * weights_7 + 0.0;
        sums_8 = value * weights_8 + select(0.0, sums_9, follows);
        sums_9 = value * weights_9 + select(0.0, sums_10, follows);
        sums_10 = value * weights_10 + select(0.0, sums_11, follows);
        sums_11 = value * weights_11 + 0.0;
        sums_12 = value * weights_12 + select(0.0, sums_13, follows);
        sums_13 = value * weights_13 + select(0.0, sums_14, follows);
        sums_14 = value * weights_14 + select(0.0, sums_15, follows);
        sums_15 = value * weights_15 + 0.0;
        held_0_0_index = axes[0][0].index;
        held_0_0_inside = axes[0][0].inside;
        held_0_0_weight = axes[0][0].weight;
        held_0_1_index = axes[0][1].index;
        held_0_1_inside = axes[0][1].inside;
        held_0_1_weight = axes[0][1].weight;
        held_0_2_index = axes[0][2].index;
        held_0_2_inside = axes[0][2].inside;
        held_0_2_weight = axes[0][2].weight;
        held_0_3_index = axes[0][3].index;
        held_0_3_inside = axes[0][3].inside;
        held_0_3_weight = axes[0][3].weight;
        held_1_0_index = axes[1][0].index;
        held_1_0_inside = axes[1][0].inside;
        held_1_0_weight = axes[1][0].weight;
        held_1_1_index = axes[1][1].index;
        held_1_1_inside = axes[1][1].inside;
        held_1_1_weight = axes[1][1].weight;
        held_1_2_index = axes[1][2].index;
        held_1_2_inside = axes[1][2].inside;
        held_1_2_weight = axes[1][2].weight;
        held_1_3_index = axes[1][3].index;
        held_1_3_inside = axes[1][3].inside;
        held_1_3_weight = axes[1][3].weight;
    }
    add_columns_2(
        plane_start,
        array(
            array(
                Tap(held_0_0_index, held_0_0_inside, held_0_0_weight),
                Tap(held_0_1_index, held_0_1_inside, held_0_1_weight),
                Tap(held_0_2_index, held_0_2_inside, held_0_2_weight),
                Tap(held_0_3_index, held_0_3_inside, held_0_3_weight),
            ),
            array(
                Tap(held_1_0_index, held_1_0_inside, held_1_0_weight),
                Tap(held_1_1_index, held_1_1_inside, held_1_1_weight),
                Tap(held_1_2_index, held_1_2_inside, held_1_2_weight),
                Tap(held_1_3_index, held_1_3_inside, held_1_3_weight),
            ),
        ),
        array(
            sums_0, sums_1, sums_2, sums_3, sums_4, sums_5, sums_6, sums_7, sums_8, sums_9, sums_10,
            sums_11, sums_12, sums_13, sums_14, sums_15,
        ),
    );
}
