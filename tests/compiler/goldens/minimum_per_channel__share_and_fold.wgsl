// share_and_fold, from kernels.py
// For an `own` that is repeated along an axis, whose shares it sums in runs.
// With axis=2, size=256

const TERMS = 32;

struct Params {
    grad_shape1: i32,
    length: i32,
    grad_shape3: i32,
    other_shape1: i32,
    other_shape2: i32,
    other_shape3: i32,
    sums_shape1: i32,
    sums_shape2: i32,
    sums_shape3: i32,
    to_other_shape1: i32,
    to_other_shape2: i32,
    to_other_shape3: i32,
    thread_count: i32,
    own_stride0: i32,
    own_stride1: i32,
    own_stride3: i32,
    own_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> grad: array<f32>;
@group(0) @binding(2) var<storage, read> own: array<f32>;
@group(0) @binding(3) var<storage, read> other: array<f32>;
@group(0) @binding(4) var<storage, read_write> sums: array<f32>;
@group(0) @binding(5) var<storage, read_write> to_other: array<f32>;

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u;
}

// The part of the gradient that goes to `own`.
fn share(grad: f32, own: f32, other: f32) -> f32 {
    if is_nan(own) || is_nan(other) || own < other {
        return grad;
    }
    return select(0.0, 0.5 * grad, own == other);
}

@compute @workgroup_size(256)
fn share_and_fold(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let rest = thread / params.sums_shape3;
    let other_rest = rest / params.sums_shape2;
    let point = array(
        other_rest / params.sums_shape1,
        other_rest % params.sums_shape1,
        rest % params.sums_shape2,
        thread % params.sums_shape3,
    );
    let value = own[
        point[0] * params.own_stride0 + point[1] * params.own_stride1
            + point[3] * params.own_stride3 + params.own_offset
    ];
    var total = 0.0;
    let min_value = min((point[2] + 1) * TERMS, params.length);
    for (var first = point[2] * TERMS; first < min_value; first += 8) {
        let places_0_2 = min(first, params.length - 1);
        let places_1_2 = min(first + 1, params.length - 1);
        let places_2_2 = min(first + 2, params.length - 1);
        let places_3_2 = min(first + 3, params.length - 1);
        let places_4_2 = min(first + 4, params.length - 1);
        let places_5_2 = min(first + 5, params.length - 1);
        let places_6_2 = min(first + 6, params.length - 1);
        let places_7_2 = min(first + 7, params.length - 1);
        // all in flight together
        var loaded = array<array<f32, 2>, 8>();
        for (var k = 0; k < 8; k++) {
            let place = array<i32, 8>(
                places_0_2, places_1_2, places_2_2, places_3_2, places_4_2, places_5_2, places_6_2,
                places_7_2,
            )[k];
            loaded[k][0] = grad[
                ((point[0] * params.grad_shape1 + point[1]) * params.length + place)
                    * params.grad_shape3 + point[3]
            ];
            loaded[k][1] = other[
                ((point[0] * params.other_shape1 + point[1]) * params.other_shape2 + place)
                    * params.other_shape3 + point[3]
            ];
        }
        for (var k = 0; k < 8; k++) {
            let rival = array<i32, 8>(
                places_0_2, places_1_2, places_2_2, places_3_2, places_4_2, places_5_2, places_6_2,
                places_7_2,
            )[k];
            if first + k < params.length {
                total += share(loaded[k][0], value, loaded[k][1]);
                to_other[
                    (
                        (point[0] * params.to_other_shape1 + point[1]) * params.to_other_shape2
                            + rival
                    ) * params.to_other_shape3 + point[3]
                ] = share(loaded[k][0], loaded[k][1], value);
            }
        }
    }
    sums[
        ((point[0] * params.sums_shape1 + point[1]) * params.sums_shape2 + point[2])
            * params.sums_shape3 + point[3]
    ] = total;
}
