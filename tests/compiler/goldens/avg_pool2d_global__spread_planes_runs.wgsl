// spread_planes_runs, from gradients.py
// For a window that is a whole plane.

const LENGTH = 4;

struct Params {
    shape_0: i32,
    shape_1: i32,
    divisor: f32,
    out_len: i32,
    grad_row_stride: i32,
    grad_column_stride: i32,
    grad_offset: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> grad: array<f32>;

fn unravel(flat: i32, shape: array<i32, 2>) -> array<i32, 2> {
    let new_flat = flat / max(shape[1], 1);
    return array(new_flat, flat % max(shape[1], 1));
}

fn next_point(point: array<i32, 2>, shape: array<i32, 2>) -> array<i32, 2> {
    var moved = point[1] + 1;
    var carry = moved == shape[1];
    let following = select(moved, 0, carry);
    moved = point[0] + i32(carry);
    carry = moved == shape[0];
    return array(select(moved, 0, carry), following);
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
    let first = unravel(LENGTH * i, shape);
    var points = array<array<i32, 2>, 4>();
    points[1] = next_point(first, shape);
    points[2] = next_point(points[1], shape);
    points[3] = next_point(points[2], shape);
    let run = array(
        grad[
            first[0] * params.grad_row_stride + first[1] * params.grad_column_stride
                + params.grad_offset
        ],
        grad[
            points[1][0] * params.grad_row_stride + points[1][1] * params.grad_column_stride
                + params.grad_offset
        ],
        grad[
            points[2][0] * params.grad_row_stride + points[2][1] * params.grad_column_stride
                + params.grad_offset
        ],
        grad[
            points[3][0] * params.grad_row_stride + points[3][1] * params.grad_column_stride
                + params.grad_offset
        ],
    );
    var results = array<f32, 4>();
    for (var k = 0; k < LENGTH; k++) {
        results[k] = spread_planes(run[k], params.divisor);
    }
    out[i] = vec4f(results[0], results[1], results[2], results[3]);
}
