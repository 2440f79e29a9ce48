// matmul, from plain.py

struct Params {
    a_columns: i32,
    b_rows: i32,
    b_columns: i32,
    out_columns: i32,
    height: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

fn whole_rounds(start: i32, stop: i32, stride: i32) -> i32 {
    // Where the last whole stride ends.
    let end = max(start, stop);
    let spare = (u32(end) - u32(start)) % u32(stride);
    return min(max(end - i32(spare), start), end);
}

fn iteration(thread: i32) {
    let j = thread % params.out_columns;
    let i = thread / params.out_columns;
    var out_held = out[thread];
    var changed = false;
    for (var k = 0; k < params.b_rows; k++) {
        out_held += a[i * params.a_columns + k] * b[k * params.b_columns + j];
        changed = true;
    }
    if changed {
        out[thread] = out_held;
    }
}

// Each thread does one column of 4 rows.
@compute @workgroup_size(256)
fn matmul(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let column = thread % params.out_columns;
    let tile = thread / params.out_columns;
    let top = tile * 4;
    let first = top * params.out_columns + column;
    let left = params.height - top;
    if left >= 4 {
        let out_index = first + params.out_columns;
        let out_index_1 = first + 2 * params.out_columns;
        let out_index_2 = first + 3 * params.out_columns;
        var out_held = out[first];
        var out_held_1 = out[out_index];
        var out_held_2 = out[out_index_1];
        var out_held_3 = out[out_index_2];
        var changed = false;
        let start = 0;
        let whole = whole_rounds(start, params.b_rows, 4);
        for (var k = start; k < whole; k += 4) {
            let a_index = top * params.a_columns + k;
            let b_index = k * params.b_columns + column;
            let b_value = b[b_index];
            out_held += a[a_index] * b_value;
            out_held_1 += a[a_index + params.a_columns] * b_value;
            let a_index_1 = a_index + 2 * params.a_columns;
            out_held_2 += a[a_index_1] * b_value;
            let a_index_2 = a_index + 3 * params.a_columns;
            out_held_3 += a[a_index_2] * b_value;
            changed = true;
            let b_value_1 = b[b_index + params.b_columns];
            out_held += a[a_index + 1] * b_value_1;
            out_held_1 += a[a_index + params.a_columns + 1] * b_value_1;
            out_held_2 += a[a_index_1 + 1] * b_value_1;
            out_held_3 += a[a_index_2 + 1] * b_value_1;
            changed = true;
            let b_value_2 = b[b_index + 2 * params.b_columns];
            out_held += a[a_index + 2] * b_value_2;
            out_held_1 += a[a_index + params.a_columns + 2] * b_value_2;
            out_held_2 += a[a_index_1 + 2] * b_value_2;
            out_held_3 += a[a_index_2 + 2] * b_value_2;
            changed = true;
            let b_value_3 = b[b_index + 3 * params.b_columns];
            out_held += a[a_index + 3] * b_value_3;
            out_held_1 += a[a_index + params.a_columns + 3] * b_value_3;
            out_held_2 += a[a_index_1 + 3] * b_value_3;
            out_held_3 += a[a_index_2 + 3] * b_value_3;
            changed = true;
        }
        for (var k = whole; k < params.b_rows; k++) {
            let a_index = top * params.a_columns + k;
            let b_value = b[k * params.b_columns + column];
            out_held += a[a_index] * b_value;
            out_held_1 += a[a_index + params.a_columns] * b_value;
            out_held_2 += a[a_index + 2 * params.a_columns] * b_value;
            out_held_3 += a[a_index + 3 * params.a_columns] * b_value;
            changed = true;
        }
        if changed {
            out[first] = out_held;
            out[out_index] = out_held_1;
            out[out_index_1] = out_held_2;
            out[out_index_2] = out_held_3;
        }
    } else {
        for (var lane = 0; lane < left; lane++) {
            iteration(first + lane * params.out_columns);
        }
    }
}
