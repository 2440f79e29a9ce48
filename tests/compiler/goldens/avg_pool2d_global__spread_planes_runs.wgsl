// spread_planes_runs, from gradients.py
// For a window that is a whole plane.
struct Params {
    shape_0: i32,
    shape_1: i32,
    divisor: f32,
    out_len: i32,
    grad_stride0: i32,
    grad_stride1: i32,
    grad_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> grad: array<f32>;

fn unravel(flat: i32, shape: array<i32, 2>) -> array<i32, 2> {
    let flat_1 = flat / max(shape[1], 1);
    let point_0 = flat % max(shape[1], 1);
    return array(flat_1, point_0);
}

fn next_point(point: array<i32, 2>, shape: array<i32, 2>) -> array<i32, 2> {
    let moved = point[1] + 1;
    let carry = moved == shape[1];
    let following_0 = select(moved, 0, carry);
    let moved_1 = point[0] + i32(carry);
    let carry_1 = moved_1 == shape[0];
    let following_0_1 = select(moved_1, 0, carry_1);
    return array(following_0_1, following_0);
}

// For a window that is a whole plane.
fn spread_planes(grad: f32, divisor: f32) -> f32 {
    return grad / divisor;
}

@compute @workgroup_size(256)
fn spread_planes_runs(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let shape = array(params.shape_0, params.shape_1);
    let first = unravel(4 * i, shape);
    let points_1 = next_point(first, shape);
    let points_2 = next_point(points_1, shape);
    let points_3 = next_point(points_2, shape);
    let run_0 =
        grad[first[0] * params.grad_stride0 + first[1] * params.grad_stride1 + params.grad_offset];
    let run_1 = grad[
        points_1[0] * params.grad_stride0 + points_1[1] * params.grad_stride1 + params.grad_offset
    ];
    let run_2 = grad[
        points_2[0] * params.grad_stride0 + points_2[1] * params.grad_stride1 + params.grad_offset
    ];
    let run_3 = grad[
        points_3[0] * params.grad_stride0 + points_3[1] * params.grad_stride1 + params.grad_offset
    ];
    let results_0 = spread_planes(run_0, params.divisor);
    let results_1 = spread_planes(run_1, params.divisor);
    let results_2 = spread_planes(run_2, params.divisor);
    let results_3 = spread_planes(run_3, params.divisor);
    out[i] = vec4f(results_0, results_1, results_2, results_3);
}
