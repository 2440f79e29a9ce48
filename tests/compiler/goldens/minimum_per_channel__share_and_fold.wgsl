// share_and_fold, from kernels.py
// For an `own` that is repeated along the first axis, whose shares it sums in runs.

const TERMS = 32;

struct Params {
    grad_shape0: i32,
    sums_shape1: i32,
    sums_shape2: i32,
    sums_shape3: i32,
    thread_count: i32,
    grad_stride0: i32,
    grad_stride1: i32,
    grad_stride2: i32,
    grad_stride3: i32,
    grad_offset: i32,
    own_stride1: i32,
    own_stride2: i32,
    own_stride3: i32,
    own_offset: i32,
    other_stride0: i32,
    other_stride1: i32,
    other_stride2: i32,
    other_stride3: i32,
    other_offset: i32,
    sums_stride0: i32,
    sums_stride1: i32,
    sums_stride2: i32,
    sums_stride3: i32,
    sums_offset: i32,
    to_other_stride0: i32,
    to_other_stride1: i32,
    to_other_stride2: i32,
    to_other_stride3: i32,
    to_other_offset: i32,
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
    let rest_1 = array(
        other_rest % params.sums_shape1, rest % params.sums_shape2, thread % params.sums_shape3,
    );
    let run = other_rest / params.sums_shape1;
    let value = own[
        rest_1[0] * params.own_stride1 + rest_1[1] * params.own_stride2
            + rest_1[2] * params.own_stride3 + params.own_offset
    ];
    var total = 0.0;
    let min_value = min((run + 1) * TERMS, params.grad_shape0);
    for (var k = run * TERMS; k < min_value; k++) {
        let whole = grad[
            k * params.grad_stride0 + rest_1[0] * params.grad_stride1
                + rest_1[1] * params.grad_stride2 + rest_1[2] * params.grad_stride3
                + params.grad_offset
        ];
        let rival = other[
            k * params.other_stride0 + rest_1[0] * params.other_stride1
                + rest_1[1] * params.other_stride2 + rest_1[2] * params.other_stride3
                + params.other_offset
        ];
        total += share(whole, value, rival);
        to_other[
            k * params.to_other_stride0 + rest_1[0] * params.to_other_stride1
                + rest_1[1] * params.to_other_stride2 + rest_1[2] * params.to_other_stride3
                + params.to_other_offset
        ] = share(whole, rival, value);
    }
    sums[
        run * params.sums_stride0 + rest_1[0] * params.sums_stride1
            + rest_1[1] * params.sums_stride2 + rest_1[2] * params.sums_stride3 + params.sums_offset
    ] = total;
}
