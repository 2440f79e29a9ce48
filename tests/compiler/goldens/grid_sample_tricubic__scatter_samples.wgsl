// scatter_samples, from kernels.py
// The gradient for the input. A thread takes `together` channels of one point.
// With Out=f32, Point=f32, how=Sampling(mode='bicubic', padding='border', align_corners=True),
// abreast=2, together=1
struct Params {
    grad_shape1: i32,
    grad_shape2: i32,
    grid_shape1: i32,
    grid_shape2: i32,
    channels: i32,
    sizes_0: i32,
    sizes_1: i32,
    sizes_2: i32,
    totals_stride0: i32,
    totals_stride1: i32,
    totals_stride2: i32,
    totals_stride3: i32,
    totals_stride4: i32,
    totals_offset: i32,
    groups: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> grid: array<f32>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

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

fn scatter_point(totals_start: i32, channels_0: i32, grads_0: f32, axes: array<array<Tap, 4>, 3>) {
    let weight = axes[0][0].weight * axes[1][0].weight * axes[2][0].weight;
    let offset = channels_0 * params.totals_stride1 + axes[0][0].index * params.totals_stride2;
    let offset_1 = offset + axes[1][0].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_1 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight,
        );
    }
    let weight_1 = axes[0][0].weight * axes[1][0].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_1 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_1,
        );
    }
    let weight_2 = axes[0][0].weight * axes[1][0].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_1 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_2,
        );
    }
    let weight_3 = axes[0][0].weight * axes[1][0].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_1 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_3,
        );
    }
    let weight_4 = axes[0][0].weight * axes[1][1].weight * axes[2][0].weight;
    let offset_2 = offset + axes[1][1].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_2 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_4,
        );
    }
    let weight_5 = axes[0][0].weight * axes[1][1].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_2 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_5,
        );
    }
    let weight_6 = axes[0][0].weight * axes[1][1].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_2 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_6,
        );
    }
    let weight_7 = axes[0][0].weight * axes[1][1].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_2 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_7,
        );
    }
    let weight_8 = axes[0][0].weight * axes[1][2].weight * axes[2][0].weight;
    let offset_3 = offset + axes[1][2].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_3 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_8,
        );
    }
    let weight_9 = axes[0][0].weight * axes[1][2].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_3 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_9,
        );
    }
    let weight_10 = axes[0][0].weight * axes[1][2].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_3 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_10,
        );
    }
    let weight_11 = axes[0][0].weight * axes[1][2].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_3 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_11,
        );
    }
    let weight_12 = axes[0][0].weight * axes[1][3].weight * axes[2][0].weight;
    let offset_4 = offset + axes[1][3].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_4 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_12,
        );
    }
    let weight_13 = axes[0][0].weight * axes[1][3].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_4 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_13,
        );
    }
    let weight_14 = axes[0][0].weight * axes[1][3].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_4 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_14,
        );
    }
    let weight_15 = axes[0][0].weight * axes[1][3].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_4 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_15,
        );
    }
    let weight_16 = axes[0][1].weight * axes[1][0].weight * axes[2][0].weight;
    let offset_5 = channels_0 * params.totals_stride1 + axes[0][1].index * params.totals_stride2;
    let offset_6 = offset_5 + axes[1][0].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_6 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_16,
        );
    }
    let weight_17 = axes[0][1].weight * axes[1][0].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_6 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_17,
        );
    }
    let weight_18 = axes[0][1].weight * axes[1][0].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_6 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_18,
        );
    }
    let weight_19 = axes[0][1].weight * axes[1][0].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_6 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_19,
        );
    }
    let weight_20 = axes[0][1].weight * axes[1][1].weight * axes[2][0].weight;
    let offset_7 = offset_5 + axes[1][1].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_7 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_20,
        );
    }
    let weight_21 = axes[0][1].weight * axes[1][1].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_7 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_21,
        );
    }
    let weight_22 = axes[0][1].weight * axes[1][1].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_7 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_22,
        );
    }
    let weight_23 = axes[0][1].weight * axes[1][1].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_7 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_23,
        );
    }
    let weight_24 = axes[0][1].weight * axes[1][2].weight * axes[2][0].weight;
    let offset_8 = offset_5 + axes[1][2].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_8 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_24,
        );
    }
    let weight_25 = axes[0][1].weight * axes[1][2].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_8 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_25,
        );
    }
    let weight_26 = axes[0][1].weight * axes[1][2].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_8 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_26,
        );
    }
    let weight_27 = axes[0][1].weight * axes[1][2].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_8 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_27,
        );
    }
    let weight_28 = axes[0][1].weight * axes[1][3].weight * axes[2][0].weight;
    let offset_9 = offset_5 + axes[1][3].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_9 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_28,
        );
    }
    let weight_29 = axes[0][1].weight * axes[1][3].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_9 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_29,
        );
    }
    let weight_30 = axes[0][1].weight * axes[1][3].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_9 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_30,
        );
    }
    let weight_31 = axes[0][1].weight * axes[1][3].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_9 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_31,
        );
    }
    let weight_32 = axes[0][2].weight * axes[1][0].weight * axes[2][0].weight;
    let offset_10 = channels_0 * params.totals_stride1 + axes[0][2].index * params.totals_stride2;
    let offset_11 = offset_10 + axes[1][0].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_11 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_32,
        );
    }
    let weight_33 = axes[0][2].weight * axes[1][0].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_11 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_33,
        );
    }
    let weight_34 = axes[0][2].weight * axes[1][0].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_11 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_34,
        );
    }
    let weight_35 = axes[0][2].weight * axes[1][0].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_11 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_35,
        );
    }
    let weight_36 = axes[0][2].weight * axes[1][1].weight * axes[2][0].weight;
    let offset_12 = offset_10 + axes[1][1].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_12 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_36,
        );
    }
    let weight_37 = axes[0][2].weight * axes[1][1].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_12 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_37,
        );
    }
    let weight_38 = axes[0][2].weight * axes[1][1].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_12 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_38,
        );
    }
    let weight_39 = axes[0][2].weight * axes[1][1].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_12 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_39,
        );
    }
    let weight_40 = axes[0][2].weight * axes[1][2].weight * axes[2][0].weight;
    let offset_13 = offset_10 + axes[1][2].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_13 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_40,
        );
    }
    let weight_41 = axes[0][2].weight * axes[1][2].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_13 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_41,
        );
    }
    let weight_42 = axes[0][2].weight * axes[1][2].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_13 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_42,
        );
    }
    let weight_43 = axes[0][2].weight * axes[1][2].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_13 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_43,
        );
    }
    let weight_44 = axes[0][2].weight * axes[1][3].weight * axes[2][0].weight;
    let offset_14 = offset_10 + axes[1][3].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_14 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_44,
        );
    }
    let weight_45 = axes[0][2].weight * axes[1][3].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_14 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_45,
        );
    }
    let weight_46 = axes[0][2].weight * axes[1][3].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_14 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_46,
        );
    }
    let weight_47 = axes[0][2].weight * axes[1][3].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_14 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_47,
        );
    }
    let weight_48 = axes[0][3].weight * axes[1][0].weight * axes[2][0].weight;
    let offset_15 = channels_0 * params.totals_stride1 + axes[0][3].index * params.totals_stride2;
    let offset_16 = offset_15 + axes[1][0].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_16 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_48,
        );
    }
    let weight_49 = axes[0][3].weight * axes[1][0].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_16 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_49,
        );
    }
    let weight_50 = axes[0][3].weight * axes[1][0].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_16 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_50,
        );
    }
    let weight_51 = axes[0][3].weight * axes[1][0].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_16 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_51,
        );
    }
    let weight_52 = axes[0][3].weight * axes[1][1].weight * axes[2][0].weight;
    let offset_17 = offset_15 + axes[1][1].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_17 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_52,
        );
    }
    let weight_53 = axes[0][3].weight * axes[1][1].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_17 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_53,
        );
    }
    let weight_54 = axes[0][3].weight * axes[1][1].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_17 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_54,
        );
    }
    let weight_55 = axes[0][3].weight * axes[1][1].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_17 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_55,
        );
    }
    let weight_56 = axes[0][3].weight * axes[1][2].weight * axes[2][0].weight;
    let offset_18 = offset_15 + axes[1][2].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_18 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_56,
        );
    }
    let weight_57 = axes[0][3].weight * axes[1][2].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_18 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_57,
        );
    }
    let weight_58 = axes[0][3].weight * axes[1][2].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_18 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_58,
        );
    }
    let weight_59 = axes[0][3].weight * axes[1][2].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_18 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_59,
        );
    }
    let weight_60 = axes[0][3].weight * axes[1][3].weight * axes[2][0].weight;
    let offset_19 = offset_15 + axes[1][3].index * params.totals_stride3;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_19 + axes[2][0].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_60,
        );
    }
    let weight_61 = axes[0][3].weight * axes[1][3].weight * axes[2][1].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_19 + axes[2][1].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_61,
        );
    }
    let weight_62 = axes[0][3].weight * axes[1][3].weight * axes[2][2].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_19 + axes[2][2].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_62,
        );
    }
    let weight_63 = axes[0][3].weight * axes[1][3].weight * axes[2][3].weight;
    if channels_0 < params.channels {
        atomic_add_f32(
            totals_start + offset_19 + axes[2][3].index * params.totals_stride4
                + params.totals_offset,
            grads_0 * weight_63,
        );
    }
}

@compute @workgroup_size(256)
fn scatter_samples(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let lane = thread % 2;
    let rest = thread / 2;
    let point = rest % params.grid_shape1;
    let rest_1 = rest / params.grid_shape1;
    let group = rest_1 % params.groups;
    let n = rest_1 / params.groups;
    let own_0 = group * 2 + lane;
    let grads_0 = grad[
        (n * params.grad_shape1 + min(own_0, params.channels - 1)) * params.grad_shape2 + point
    ];
    let sizes = array(params.sizes_0, params.sizes_1, params.sizes_2);
    let positions = positions_of((n * params.grid_shape1 + point) * params.grid_shape2, sizes);
    if !(nan_bits(positions) != 0u) {
        scatter_point(n * params.totals_stride0, own_0, grads_0, taps_around(positions, sizes));
    }
}
