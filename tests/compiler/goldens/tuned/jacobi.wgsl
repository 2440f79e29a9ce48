// jacobi, from plain.py

struct Params { height: i32, width: i32, out_columns: i32, height_1: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> u: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

fn iteration(thread: i32) {
    let x = thread % params.width;
    let y = thread / params.width;
    if 0 < y && y < params.height - 1 && 0 < x && x < params.width - 1 {
        out[y * params.out_columns + x] =
            (u[thread - params.width] + u[thread + params.width] + u[thread - 1] + u[thread + 1])
            / 4.0;
    }
}

// Each thread does one column of 4 rows.
@compute @workgroup_size(256)
fn jacobi(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let column = thread % params.width;
    let tile = thread / params.width;
    let top = tile * 4;
    let first = top * params.width + column;
    let left = params.height_1 - top;
    if left >= 4 {
        let rows_before = top + 1;
        let rows_before_1 = top + 2;
        let rows_before_2 = top + 3;
        let u_index = first - params.width;
        let u_value = u[u_index];
        let u_value_1 = u[u_index + params.width];
        let u_index_1 = u_index + 2 * params.width;
        let u_value_2 = u[u_index_1];
        let u_index_2 = u_index + 3 * params.width;
        let u_value_3 = u[u_index_2];
        let u_index_3 = u_index + 4 * params.width;
        let u_value_4 = u[u_index_3];
        let u_value_5 = u[u_index + 5 * params.width];
        let u_value_6 = u[u_index + params.width - 1];
        let u_value_7 = u[u_index_1 - 1];
        let u_value_8 = u[u_index_2 - 1];
        let u_value_9 = u[u_index_3 - 1];
        let u_value_10 = u[u_index + params.width + 1];
        let u_value_11 = u[u_index_1 + 1];
        let u_value_12 = u[u_index_2 + 1];
        let u_value_13 = u[u_index_3 + 1];
        let condition = 0 < column && column < params.width - 1;
        if 0 < top && top < params.height - 1 && condition {
            out[top * params.out_columns + column] =
                (u_value + u_value_2 + u_value_6 + u_value_10) / 4.0;
        }
        if 0 < rows_before && rows_before < params.height - 1 && condition {
            out[rows_before * params.out_columns + column] =
                (u_value_1 + u_value_3 + u_value_7 + u_value_11) / 4.0;
        }
        if 0 < rows_before_1 && rows_before_1 < params.height - 1 && condition {
            out[rows_before_1 * params.out_columns + column] =
                (u_value_2 + u_value_4 + u_value_8 + u_value_12) / 4.0;
        }
        if 0 < rows_before_2 && rows_before_2 < params.height - 1 && condition {
            out[rows_before_2 * params.out_columns + column] =
                (u_value_3 + u_value_5 + u_value_9 + u_value_13) / 4.0;
        }
    } else {
        for (var lane = 0; lane < left; lane++) {
            iteration(first + lane * params.width);
        }
    }
}
