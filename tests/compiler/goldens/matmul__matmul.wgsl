// matmul, from matmul.py
// A workgroup makes 128 by 128 numbers of `out`, and goes through the depth in steps of 16.

struct Params {
    depth: i32,
    b_rows: i32,
    rows: i32,
    columns: i32,
    across_count: i32,
    workgroup_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;
var<workgroup> left: array<vec4f, 512>;
var<workgroup> right: array<vec4f, 512>;

// Past its edges a matrix is zero, so it need not be a whole number of tiles.
fn load_a(row: i32, column: i32) -> vec4f {
    if row < params.rows && column < params.depth {
        return a[row * params.depth + column];
    }
    return vec4f(0.0);
}

// Past its edges a matrix is zero, so it need not be a whole number of tiles.
fn load_b(row: i32, column: i32) -> vec4f {
    if row < params.b_rows && column < params.columns {
        return b[row * params.columns + column];
    }
    return vec4f(0.0);
}

@compute @workgroup_size(256)
fn matmul(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let group = i32(id.y * groups.x + id.x);
    if group >= params.workgroup_count { return; }
    let slot = i32(local_invocation_index);
    let across = group % params.across_count;
    let down = group / params.across_count;
    let x = slot % 16;
    let y = slot / 16;
    var sums = array<array<vec4f, 2>, 8>();
    for (var start = 0; start < params.depth; start += 4) {
        let slot_1 = slot + 256;
        for (var k = 0; k < 2; k++) {
            let new_slot = array<i32, 2>(slot, slot_1)[k];
            left[new_slot] = load_a(down * 128 + new_slot / 4, start + new_slot % 4);
            right[new_slot] = load_b(start * 4 + new_slot / 32, across * 32 + new_slot % 32);
        }
        workgroupBarrier();
        for (var quad = 0; quad < 4; quad++) {
            var factors = array<vec4f, 8>();
            for (var r = 0; r < 8; r++) {
                factors[r] = left[(y + r * 16) * 4 + quad];
            }
            for (var k = 0; k < 4; k++) {
                var terms = array<vec4f, 2>();
                for (var c = 0; c < 2; c++) {
                    terms[c] = right[k * 32 + quad * 128 + x + c * 16];
                }
                for (var r = 0; r < 8; r++) {
                    for (var c = 0; c < 2; c++) {
                        sums[r][c] += factors[r][k] * terms[c];
                    }
                }
            }
        }
        workgroupBarrier();
    }
    for (var r = 0; r < 8; r++) {
        for (var c = 0; c < 2; c++) {
            let row = down * 128 + y + r * 16;
            let column = across * 32 + x + c * 16;
            if row < params.rows && column < params.columns {
                out[row * params.columns + column] = sums[r][c];
            }
        }
    }
}
