// matmul, from matmul.py
// A workgroup makes 128 by 128 numbers of `out`, and goes through the depth in steps of 16.
struct Params {
    a_shape0: i32,
    depth: i32,
    b_shape0: i32,
    b_shape1: i32,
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
fn load(row: i32, column: i32) -> vec4f {
    var chosen = vec4f(0.0);
    if row < params.a_shape0 && column < params.depth {
        chosen = a[row * params.depth + column];
    }
    return chosen;
}

// Past its edges a matrix is zero, so it need not be a whole number of tiles.
fn load_1(row: i32, column: i32) -> vec4f {
    var chosen = vec4f(0.0);
    if row < params.b_shape0 && column < params.b_shape1 {
        chosen = b[row * params.b_shape1 + column];
    }
    return chosen;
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
    var sums_0_0 = vec4f(0.0);
    var sums_0_1 = vec4f(0.0);
    var sums_1_0 = vec4f(0.0);
    var sums_1_1 = vec4f(0.0);
    var sums_2_0 = vec4f(0.0);
    var sums_2_1 = vec4f(0.0);
    var sums_3_0 = vec4f(0.0);
    var sums_3_1 = vec4f(0.0);
    var sums_4_0 = vec4f(0.0);
    var sums_4_1 = vec4f(0.0);
    var sums_5_0 = vec4f(0.0);
    var sums_5_1 = vec4f(0.0);
    var sums_6_0 = vec4f(0.0);
    var sums_6_1 = vec4f(0.0);
    var sums_7_0 = vec4f(0.0);
    var sums_7_1 = vec4f(0.0);
    for (var start = 0; start < params.depth; start += 4) {
        let slot_1 = slot + 256;
        left[slot / 4 * 4 + slot % 4] = load(down * 128 + slot / 4, start + slot % 4);
        right[slot / 32 * 32 + slot % 32] = load_1(start * 4 + slot / 32, across * 32 + slot % 32);
        left[slot_1 / 4 * 4 + slot_1 % 4] = load(down * 128 + slot_1 / 4, start + slot_1 % 4);
        right[slot_1 / 32 * 32 + slot_1 % 32] =
            load_1(start * 4 + slot_1 / 32, across * 32 + slot_1 % 32);
        workgroupBarrier();
        let factors_0 = left[y * 4];
        let left_index = (y + 16) * 4;
        let factors_1 = left[left_index];
        let left_index_1 = (y + 32) * 4;
        let factors_2 = left[left_index_1];
        let left_index_2 = (y + 48) * 4;
        let factors_3 = left[left_index_2];
        let left_index_3 = (y + 64) * 4;
        let factors_4 = left[left_index_3];
        let left_index_4 = (y + 80) * 4;
        let factors_5 = left[left_index_4];
        let left_index_5 = (y + 96) * 4;
        let factors_6 = left[left_index_5];
        let left_index_6 = (y + 112) * 4;
        let factors_7 = left[left_index_6];
        let terms_0 = right[x];
        let terms_1 = right[x + 16];
        let sums_0_0_1 = sums_0_0 + factors_0.x * terms_0;
        let sums_0_1_1 = sums_0_1 + factors_0.x * terms_1;
        let sums_1_0_1 = sums_1_0 + factors_1.x * terms_0;
        let sums_1_1_1 = sums_1_1 + factors_1.x * terms_1;
        let sums_2_0_1 = sums_2_0 + factors_2.x * terms_0;
        let sums_2_1_1 = sums_2_1 + factors_2.x * terms_1;
        let sums_3_0_1 = sums_3_0 + factors_3.x * terms_0;
        let sums_3_1_1 = sums_3_1 + factors_3.x * terms_1;
        let sums_4_0_1 = sums_4_0 + factors_4.x * terms_0;
        let sums_4_1_1 = sums_4_1 + factors_4.x * terms_1;
        let sums_5_0_1 = sums_5_0 + factors_5.x * terms_0;
        let sums_5_1_1 = sums_5_1 + factors_5.x * terms_1;
        let sums_6_0_1 = sums_6_0 + factors_6.x * terms_0;
        let sums_6_1_1 = sums_6_1 + factors_6.x * terms_1;
        let sums_7_0_1 = sums_7_0 + factors_7.x * terms_0;
        let sums_7_1_1 = sums_7_1 + factors_7.x * terms_1;
        let terms_0_1 = right[32 + x];
        let terms_1_1 = right[32 + x + 16];
        let sums_0_0_2 = sums_0_0_1 + factors_0.y * terms_0_1;
        let sums_0_1_2 = sums_0_1_1 + factors_0.y * terms_1_1;
        let sums_1_0_2 = sums_1_0_1 + factors_1.y * terms_0_1;
        let sums_1_1_2 = sums_1_1_1 + factors_1.y * terms_1_1;
        let sums_2_0_2 = sums_2_0_1 + factors_2.y * terms_0_1;
        let sums_2_1_2 = sums_2_1_1 + factors_2.y * terms_1_1;
        let sums_3_0_2 = sums_3_0_1 + factors_3.y * terms_0_1;
        let sums_3_1_2 = sums_3_1_1 + factors_3.y * terms_1_1;
        let sums_4_0_2 = sums_4_0_1 + factors_4.y * terms_0_1;
        let sums_4_1_2 = sums_4_1_1 + factors_4.y * terms_1_1;
        let sums_5_0_2 = sums_5_0_1 + factors_5.y * terms_0_1;
        let sums_5_1_2 = sums_5_1_1 + factors_5.y * terms_1_1;
        let sums_6_0_2 = sums_6_0_1 + factors_6.y * terms_0_1;
        let sums_6_1_2 = sums_6_1_1 + factors_6.y * terms_1_1;
        let sums_7_0_2 = sums_7_0_1 + factors_7.y * terms_0_1;
        let sums_7_1_2 = sums_7_1_1 + factors_7.y * terms_1_1;
        let terms_0_2 = right[64 + x];
        let terms_1_2 = right[64 + x + 16];
        let sums_0_0_3 = sums_0_0_2 + factors_0.z * terms_0_2;
        let sums_0_1_3 = sums_0_1_2 + factors_0.z * terms_1_2;
        let sums_1_0_3 = sums_1_0_2 + factors_1.z * terms_0_2;
        let sums_1_1_3 = sums_1_1_2 + factors_1.z * terms_1_2;
        let sums_2_0_3 = sums_2_0_2 + factors_2.z * terms_0_2;
        let sums_2_1_3 = sums_2_1_2 + factors_2.z * terms_1_2;
        let sums_3_0_3 = sums_3_0_2 + factors_3.z * terms_0_2;
        let sums_3_1_3 = sums_3_1_2 + factors_3.z * terms_1_2;
        let sums_4_0_3 = sums_4_0_2 + factors_4.z * terms_0_2;
        let sums_4_1_3 = sums_4_1_2 + factors_4.z * terms_1_2;
        let sums_5_0_3 = sums_5_0_2 + factors_5.z * terms_0_2;
        let sums_5_1_3 = sums_5_1_2 + factors_5.z * terms_1_2;
        let sums_6_0_3 = sums_6_0_2 + factors_6.z * terms_0_2;
        let sums_6_1_3 = sums_6_1_2 + factors_6.z * terms_1_2;
        let sums_7_0_3 = sums_7_0_2 + factors_7.z * terms_0_2;
        let sums_7_1_3 = sums_7_1_2 + factors_7.z * terms_1_2;
        let terms_0_3 = right[96 + x];
        let terms_1_3 = right[96 + x + 16];
        let sums_0_0_4 = sums_0_0_3 + factors_0.w * terms_0_3;
        let sums_0_1_4 = sums_0_1_3 + factors_0.w * terms_1_3;
        let sums_1_0_4 = sums_1_0_3 + factors_1.w * terms_0_3;
        let sums_1_1_4 = sums_1_1_3 + factors_1.w * terms_1_3;
        let sums_2_0_4 = sums_2_0_3 + factors_2.w * terms_0_3;
        let sums_2_1_4 = sums_2_1_3 + factors_2.w * terms_1_3;
        let sums_3_0_4 = sums_3_0_3 + factors_3.w * terms_0_3;
        let sums_3_1_4 = sums_3_1_3 + factors_3.w * terms_1_3;
        let sums_4_0_4 = sums_4_0_3 + factors_4.w * terms_0_3;
        let sums_4_1_4 = sums_4_1_3 + factors_4.w * terms_1_3;
        let sums_5_0_4 = sums_5_0_3 + factors_5.w * terms_0_3;
        let sums_5_1_4 = sums_5_1_3 + factors_5.w * terms_1_3;
        let sums_6_0_4 = sums_6_0_3 + factors_6.w * terms_0_3;
        let sums_6_1_4 = sums_6_1_3 + factors_6.w * terms_1_3;
        let sums_7_0_4 = sums_7_0_3 + factors_7.w * terms_0_3;
        let sums_7_1_4 = sums_7_1_3 + factors_7.w * terms_1_3;
        let factors_0_1 = left[y * 4 + 1];
        let factors_1_1 = left[left_index + 1];
        let factors_2_1 = left[left_index_1 + 1];
        let factors_3_1 = left[left_index_2 + 1];
        let factors_4_1 = left[left_index_3 + 1];
        let factors_5_1 = left[left_index_4 + 1];
        let factors_6_1 = left[left_index_5 + 1];
        let factors_7_1 = left[left_index_6 + 1];
        let terms_0_4 = right[128 + x];
        let terms_1_4 = right[128 + x + 16];
        let sums_0_0_5 = sums_0_0_4 + factors_0_1.x * terms_0_4;
        let sums_0_1_5 = sums_0_1_4 + factors_0_1.x * terms_1_4;
        let sums_1_0_5 = sums_1_0_4 + factors_1_1.x * terms_0_4;
        let sums_1_1_5 = sums_1_1_4 + factors_1_1.x * terms_1_4;
        let sums_2_0_5 = sums_2_0_4 + factors_2_1.x * terms_0_4;
        let sums_2_1_5 = sums_2_1_4 + factors_2_1.x * terms_1_4;
        let sums_3_0_5 = sums_3_0_4 + factors_3_1.x * terms_0_4;
        let sums_3_1_5 = sums_3_1_4 + factors_3_1.x * terms_1_4;
        let sums_4_0_5 = sums_4_0_4 + factors_4_1.x * terms_0_4;
        let sums_4_1_5 = sums_4_1_4 + factors_4_1.x * terms_1_4;
        let sums_5_0_5 = sums_5_0_4 + factors_5_1.x * terms_0_4;
        let sums_5_1_5 = sums_5_1_4 + factors_5_1.x * terms_1_4;
        let sums_6_0_5 = sums_6_0_4 + factors_6_1.x * terms_0_4;
        let sums_6_1_5 = sums_6_1_4 + factors_6_1.x * terms_1_4;
        let sums_7_0_5 = sums_7_0_4 + factors_7_1.x * terms_0_4;
        let sums_7_1_5 = sums_7_1_4 + factors_7_1.x * terms_1_4;
        let terms_0_5 = right[160 + x];
        let terms_1_5 = right[160 + x + 16];
        let sums_0_0_6 = sums_0_0_5 + factors_0_1.y * terms_0_5;
        let sums_0_1_6 = sums_0_1_5 + factors_0_1.y * terms_1_5;
        let sums_1_0_6 = sums_1_0_5 + factors_1_1.y * terms_0_5;
        let sums_1_1_6 = sums_1_1_5 + factors_1_1.y * terms_1_5;
        let sums_2_0_6 = sums_2_0_5 + factors_2_1.y * terms_0_5;
        let sums_2_1_6 = sums_2_1_5 + factors_2_1.y * terms_1_5;
        let sums_3_0_6 = sums_3_0_5 + factors_3_1.y * terms_0_5;
        let sums_3_1_6 = sums_3_1_5 + factors_3_1.y * terms_1_5;
        let sums_4_0_6 = sums_4_0_5 + factors_4_1.y * terms_0_5;
        let sums_4_1_6 = sums_4_1_5 + factors_4_1.y * terms_1_5;
        let sums_5_0_6 = sums_5_0_5 + factors_5_1.y * terms_0_5;
        let sums_5_1_6 = sums_5_1_5 + factors_5_1.y * terms_1_5;
        let sums_6_0_6 = sums_6_0_5 + factors_6_1.y * terms_0_5;
        let sums_6_1_6 = sums_6_1_5 + factors_6_1.y * terms_1_5;
        let sums_7_0_6 = sums_7_0_5 + factors_7_1.y * terms_0_5;
        let sums_7_1_6 = sums_7_1_5 + factors_7_1.y * terms_1_5;
        let terms_0_6 = right[192 + x];
        let terms_1_6 = right[192 + x + 16];
        let sums_0_0_7 = sums_0_0_6 + factors_0_1.z * terms_0_6;
        let sums_0_1_7 = sums_0_1_6 + factors_0_1.z * terms_1_6;
        let sums_1_0_7 = sums_1_0_6 + factors_1_1.z * terms_0_6;
        let sums_1_1_7 = sums_1_1_6 + factors_1_1.z * terms_1_6;
        let sums_2_0_7 = sums_2_0_6 + factors_2_1.z * terms_0_6;
        let sums_2_1_7 = sums_2_1_6 + factors_2_1.z * terms_1_6;
        let sums_3_0_7 = sums_3_0_6 + factors_3_1.z * terms_0_6;
        let sums_3_1_7 = sums_3_1_6 + factors_3_1.z * terms_1_6;
        let sums_4_0_7 = sums_4_0_6 + factors_4_1.z * terms_0_6;
        let sums_4_1_7 = sums_4_1_6 + factors_4_1.z * terms_1_6;
        let sums_5_0_7 = sums_5_0_6 + factors_5_1.z * terms_0_6;
        let sums_5_1_7 = sums_5_1_6 + factors_5_1.z * terms_1_6;
        let sums_6_0_7 = sums_6_0_6 + factors_6_1.z * terms_0_6;
        let sums_6_1_7 = sums_6_1_6 + factors_6_1.z * terms_1_6;
        let sums_7_0_7 = sums_7_0_6 + factors_7_1.z * terms_0_6;
        let sums_7_1_7 = sums_7_1_6 + factors_7_1.z * terms_1_6;
        let terms_0_7 = right[224 + x];
        let terms_1_7 = right[224 + x + 16];
        let sums_0_0_8 = sums_0_0_7 + factors_0_1.w * terms_0_7;
        let sums_0_1_8 = sums_0_1_7 + factors_0_1.w * terms_1_7;
        let sums_1_0_8 = sums_1_0_7 + factors_1_1.w * terms_0_7;
        let sums_1_1_8 = sums_1_1_7 + factors_1_1.w * terms_1_7;
        let sums_2_0_8 = sums_2_0_7 + factors_2_1.w * terms_0_7;
        let sums_2_1_8 = sums_2_1_7 + factors_2_1.w * terms_1_7;
        let sums_3_0_8 = sums_3_0_7 + factors_3_1.w * terms_0_7;
        let sums_3_1_8 = sums_3_1_7 + factors_3_1.w * terms_1_7;
        let sums_4_0_8 = sums_4_0_7 + factors_4_1.w * terms_0_7;
        let sums_4_1_8 = sums_4_1_7 + factors_4_1.w * terms_1_7;
        let sums_5_0_8 = sums_5_0_7 + factors_5_1.w * terms_0_7;
        let sums_5_1_8 = sums_5_1_7 + factors_5_1.w * terms_1_7;
        let sums_6_0_8 = sums_6_0_7 + factors_6_1.w * terms_0_7;
        let sums_6_1_8 = sums_6_1_7 + factors_6_1.w * terms_1_7;
        let sums_7_0_8 = sums_7_0_7 + factors_7_1.w * terms_0_7;
        let sums_7_1_8 = sums_7_1_7 + factors_7_1.w * terms_1_7;
        let factors_0_2 = left[y * 4 + 2];
        let factors_1_2 = left[left_index + 2];
        let factors_2_2 = left[left_index_1 + 2];
        let factors_3_2 = left[left_index_2 + 2];
        let factors_4_2 = left[left_index_3 + 2];
        let factors_5_2 = left[left_index_4 + 2];
        let factors_6_2 = left[left_index_5 + 2];
        let factors_7_2 = left[left_index_6 + 2];
        let terms_0_8 = right[256 + x];
        let terms_1_8 = right[256 + x + 16];
        let sums_0_0_9 = sums_0_0_8 + factors_0_2.x * terms_0_8;
        let sums_0_1_9 = sums_0_1_8 + factors_0_2.x * terms_1_8;
        let sums_1_0_9 = sums_1_0_8 + factors_1_2.x * terms_0_8;
        let sums_1_1_9 = sums_1_1_8 + factors_1_2.x * terms_1_8;
        let sums_2_0_9 = sums_2_0_8 + factors_2_2.x * terms_0_8;
        let sums_2_1_9 = sums_2_1_8 + factors_2_2.x * terms_1_8;
        let sums_3_0_9 = sums_3_0_8 + factors_3_2.x * terms_0_8;
        let sums_3_1_9 = sums_3_1_8 + factors_3_2.x * terms_1_8;
        let sums_4_0_9 = sums_4_0_8 + factors_4_2.x * terms_0_8;
        let sums_4_1_9 = sums_4_1_8 + factors_4_2.x * terms_1_8;
        let sums_5_0_9 = sums_5_0_8 + factors_5_2.x * terms_0_8;
        let sums_5_1_9 = sums_5_1_8 + factors_5_2.x * terms_1_8;
        let sums_6_0_9 = sums_6_0_8 + factors_6_2.x * terms_0_8;
        let sums_6_1_9 = sums_6_1_8 + factors_6_2.x * terms_1_8;
        let sums_7_0_9 = sums_7_0_8 + factors_7_2.x * terms_0_8;
        let sums_7_1_9 = sums_7_1_8 + factors_7_2.x * terms_1_8;
        let terms_0_9 = right[288 + x];
        let terms_1_9 = right[288 + x + 16];
        let sums_0_0_10 = sums_0_0_9 + factors_0_2.y * terms_0_9;
        let sums_0_1_10 = sums_0_1_9 + factors_0_2.y * terms_1_9;
        let sums_1_0_10 = sums_1_0_9 + factors_1_2.y * terms_0_9;
        let sums_1_1_10 = sums_1_1_9 + factors_1_2.y * terms_1_9;
        let sums_2_0_10 = sums_2_0_9 + factors_2_2.y * terms_0_9;
        let sums_2_1_10 = sums_2_1_9 + factors_2_2.y * terms_1_9;
        let sums_3_0_10 = sums_3_0_9 + factors_3_2.y * terms_0_9;
        let sums_3_1_10 = sums_3_1_9 + factors_3_2.y * terms_1_9;
        let sums_4_0_10 = sums_4_0_9 + factors_4_2.y * terms_0_9;
        let sums_4_1_10 = sums_4_1_9 + factors_4_2.y * terms_1_9;
        let sums_5_0_10 = sums_5_0_9 + factors_5_2.y * terms_0_9;
        let sums_5_1_10 = sums_5_1_9 + factors_5_2.y * terms_1_9;
        let sums_6_0_10 = sums_6_0_9 + factors_6_2.y * terms_0_9;
        let sums_6_1_10 = sums_6_1_9 + factors_6_2.y * terms_1_9;
        let sums_7_0_10 = sums_7_0_9 + factors_7_2.y * terms_0_9;
        let sums_7_1_10 = sums_7_1_9 + factors_7_2.y * terms_1_9;
        let terms_0_10 = right[320 + x];
        let terms_1_10 = right[320 + x + 16];
        let sums_0_0_11 = sums_0_0_10 + factors_0_2.z * terms_0_10;
        let sums_0_1_11 = sums_0_1_10 + factors_0_2.z * terms_1_10;
        let sums_1_0_11 = sums_1_0_10 + factors_1_2.z * terms_0_10;
        let sums_1_1_11 = sums_1_1_10 + factors_1_2.z * terms_1_10;
        let sums_2_0_11 = sums_2_0_10 + factors_2_2.z * terms_0_10;
        let sums_2_1_11 = sums_2_1_10 + factors_2_2.z * terms_1_10;
        let sums_3_0_11 = sums_3_0_10 + factors_3_2.z * terms_0_10;
        let sums_3_1_11 = sums_3_1_10 + factors_3_2.z * terms_1_10;
        let sums_4_0_11 = sums_4_0_10 + factors_4_2.z * terms_0_10;
        let sums_4_1_11 = sums_4_1_10 + factors_4_2.z * terms_1_10;
        let sums_5_0_11 = sums_5_0_10 + factors_5_2.z * terms_0_10;
        let sums_5_1_11 = sums_5_1_10 + factors_5_2.z * terms_1_10;
        let sums_6_0_11 = sums_6_0_10 + factors_6_2.z * terms_0_10;
        let sums_6_1_11 = sums_6_1_10 + factors_6_2.z * terms_1_10;
        let sums_7_0_11 = sums_7_0_10 + factors_7_2.z * terms_0_10;
        let sums_7_1_11 = sums_7_1_10 + factors_7_2.z * terms_1_10;
        let terms_0_11 = right[352 + x];
        let terms_1_11 = right[352 + x + 16];
        let sums_0_0_12 = sums_0_0_11 + factors_0_2.w * terms_0_11;
        let sums_0_1_12 = sums_0_1_11 + factors_0_2.w * terms_1_11;
        let sums_1_0_12 = sums_1_0_11 + factors_1_2.w * terms_0_11;
        let sums_1_1_12 = sums_1_1_11 + factors_1_2.w * terms_1_11;
        let sums_2_0_12 = sums_2_0_11 + factors_2_2.w * terms_0_11;
        let sums_2_1_12 = sums_2_1_11 + factors_2_2.w * terms_1_11;
        let sums_3_0_12 = sums_3_0_11 + factors_3_2.w * terms_0_11;
        let sums_3_1_12 = sums_3_1_11 + factors_3_2.w * terms_1_11;
        let sums_4_0_12 = sums_4_0_11 + factors_4_2.w * terms_0_11;
        let sums_4_1_12 = sums_4_1_11 + factors_4_2.w * terms_1_11;
        let sums_5_0_12 = sums_5_0_11 + factors_5_2.w * terms_0_11;
        let sums_5_1_12 = sums_5_1_11 + factors_5_2.w * terms_1_11;
        let sums_6_0_12 = sums_6_0_11 + factors_6_2.w * terms_0_11;
        let sums_6_1_12 = sums_6_1_11 + factors_6_2.w * terms_1_11;
        let sums_7_0_12 = sums_7_0_11 + factors_7_2.w * terms_0_11;
        let sums_7_1_12 = sums_7_1_11 + factors_7_2.w * terms_1_11;
        let factors_0_3 = left[y * 4 + 3];
        let factors_1_3 = left[left_index + 3];
        let factors_2_3 = left[left_index_1 + 3];
        let factors_3_3 = left[left_index_2 + 3];
        let factors_4_3 = left[left_index_3 + 3];
        let factors_5_3 = left[left_index_4 + 3];
        let factors_6_3 = left[left_index_5 + 3];
        let factors_7_3 = left[left_index_6 + 3];
        let terms_0_12 = right[384 + x];
        let terms_1_12 = right[384 + x + 16];
        let sums_0_0_13 = sums_0_0_12 + factors_0_3.x * terms_0_12;
        let sums_0_1_13 = sums_0_1_12 + factors_0_3.x * terms_1_12;
        let sums_1_0_13 = sums_1_0_12 + factors_1_3.x * terms_0_12;
        let sums_1_1_13 = sums_1_1_12 + factors_1_3.x * terms_1_12;
        let sums_2_0_13 = sums_2_0_12 + factors_2_3.x * terms_0_12;
        let sums_2_1_13 = sums_2_1_12 + factors_2_3.x * terms_1_12;
        let sums_3_0_13 = sums_3_0_12 + factors_3_3.x * terms_0_12;
        let sums_3_1_13 = sums_3_1_12 + factors_3_3.x * terms_1_12;
        let sums_4_0_13 = sums_4_0_12 + factors_4_3.x * terms_0_12;
        let sums_4_1_13 = sums_4_1_12 + factors_4_3.x * terms_1_12;
        let sums_5_0_13 = sums_5_0_12 + factors_5_3.x * terms_0_12;
        let sums_5_1_13 = sums_5_1_12 + factors_5_3.x * terms_1_12;
        let sums_6_0_13 = sums_6_0_12 + factors_6_3.x * terms_0_12;
        let sums_6_1_13 = sums_6_1_12 + factors_6_3.x * terms_1_12;
        let sums_7_0_13 = sums_7_0_12 + factors_7_3.x * terms_0_12;
        let sums_7_1_13 = sums_7_1_12 + factors_7_3.x * terms_1_12;
        let terms_0_13 = right[416 + x];
        let terms_1_13 = right[416 + x + 16];
        let sums_0_0_14 = sums_0_0_13 + factors_0_3.y * terms_0_13;
        let sums_0_1_14 = sums_0_1_13 + factors_0_3.y * terms_1_13;
        let sums_1_0_14 = sums_1_0_13 + factors_1_3.y * terms_0_13;
        let sums_1_1_14 = sums_1_1_13 + factors_1_3.y * terms_1_13;
        let sums_2_0_14 = sums_2_0_13 + factors_2_3.y * terms_0_13;
        let sums_2_1_14 = sums_2_1_13 + factors_2_3.y * terms_1_13;
        let sums_3_0_14 = sums_3_0_13 + factors_3_3.y * terms_0_13;
        let sums_3_1_14 = sums_3_1_13 + factors_3_3.y * terms_1_13;
        let sums_4_0_14 = sums_4_0_13 + factors_4_3.y * terms_0_13;
        let sums_4_1_14 = sums_4_1_13 + factors_4_3.y * terms_1_13;
        let sums_5_0_14 = sums_5_0_13 + factors_5_3.y * terms_0_13;
        let sums_5_1_14 = sums_5_1_13 + factors_5_3.y * terms_1_13;
        let sums_6_0_14 = sums_6_0_13 + factors_6_3.y * terms_0_13;
        let sums_6_1_14 = sums_6_1_13 + factors_6_3.y * terms_1_13;
        let sums_7_0_14 = sums_7_0_13 + factors_7_3.y * terms_0_13;
        let sums_7_1_14 = sums_7_1_13 + factors_7_3.y * terms_1_13;
        let terms_0_14 = right[448 + x];
        let terms_1_14 = right[448 + x + 16];
        let sums_0_0_15 = sums_0_0_14 + factors_0_3.z * terms_0_14;
        let sums_0_1_15 = sums_0_1_14 + factors_0_3.z * terms_1_14;
        let sums_1_0_15 = sums_1_0_14 + factors_1_3.z * terms_0_14;
        let sums_1_1_15 = sums_1_1_14 + factors_1_3.z * terms_1_14;
        let sums_2_0_15 = sums_2_0_14 + factors_2_3.z * terms_0_14;
        let sums_2_1_15 = sums_2_1_14 + factors_2_3.z * terms_1_14;
        let sums_3_0_15 = sums_3_0_14 + factors_3_3.z * terms_0_14;
        let sums_3_1_15 = sums_3_1_14 + factors_3_3.z * terms_1_14;
        let sums_4_0_15 = sums_4_0_14 + factors_4_3.z * terms_0_14;
        let sums_4_1_15 = sums_4_1_14 + factors_4_3.z * terms_1_14;
        let sums_5_0_15 = sums_5_0_14 + factors_5_3.z * terms_0_14;
        let sums_5_1_15 = sums_5_1_14 + factors_5_3.z * terms_1_14;
        let sums_6_0_15 = sums_6_0_14 + factors_6_3.z * terms_0_14;
        let sums_6_1_15 = sums_6_1_14 + factors_6_3.z * terms_1_14;
        let sums_7_0_15 = sums_7_0_14 + factors_7_3.z * terms_0_14;
        let sums_7_1_15 = sums_7_1_14 + factors_7_3.z * terms_1_14;
        let terms_0_15 = right[480 + x];
        let terms_1_15 = right[480 + x + 16];
        sums_0_0 = sums_0_0_15 + factors_0_3.w * terms_0_15;
        sums_0_1 = sums_0_1_15 + factors_0_3.w * terms_1_15;
        sums_1_0 = sums_1_0_15 + factors_1_3.w * terms_0_15;
        sums_1_1 = sums_1_1_15 + factors_1_3.w * terms_1_15;
        sums_2_0 = sums_2_0_15 + factors_2_3.w * terms_0_15;
        sums_2_1 = sums_2_1_15 + factors_2_3.w * terms_1_15;
        sums_3_0 = sums_3_0_15 + factors_3_3.w * terms_0_15;
        sums_3_1 = sums_3_1_15 + factors_3_3.w * terms_1_15;
        sums_4_0 = sums_4_0_15 + factors_4_3.w * terms_0_15;
        sums_4_1 = sums_4_1_15 + factors_4_3.w * terms_1_15;
        sums_5_0 = sums_5_0_15 + factors_5_3.w * terms_0_15;
        sums_5_1 = sums_5_1_15 + factors_5_3.w * terms_1_15;
        sums_6_0 = sums_6_0_15 + factors_6_3.w * terms_0_15;
        sums_6_1 = sums_6_1_15 + factors_6_3.w * terms_1_15;
        sums_7_0 = sums_7_0_15 + factors_7_3.w * terms_0_15;
        sums_7_1 = sums_7_1_15 + factors_7_3.w * terms_1_15;
        workgroupBarrier();
    }
    let row = down * 128 + y;
    let row_1 = row;
    let column = across * 32 + x;
    let column_1 = column;
    if row_1 < params.rows && column_1 < params.columns {
        out[row_1 * params.columns + column_1] = sums_0_0;
    }
    let row_2 = row;
    let column_2 = column + 16;
    let column_3 = column_2;
    if row_2 < params.rows && column_3 < params.columns {
        out[row_2 * params.columns + column_3] = sums_0_1;
    }
    let row_3 = row + 16;
    let row_4 = row_3;
    let column_4 = column;
    if row_4 < params.rows && column_4 < params.columns {
        out[row_4 * params.columns + column_4] = sums_1_0;
    }
    let row_5 = row_3;
    let column_5 = column_2;
    if row_5 < params.rows && column_5 < params.columns {
        out[row_5 * params.columns + column_5] = sums_1_1;
    }
    let row_6 = row + 32;
    let row_7 = row_6;
    let column_6 = column;
    if row_7 < params.rows && column_6 < params.columns {
        out[row_7 * params.columns + column_6] = sums_2_0;
    }
    let row_8 = row_6;
    let column_7 = column_2;
    if row_8 < params.rows && column_7 < params.columns {
        out[row_8 * params.columns + column_7] = sums_2_1;
    }
    let row_9 = row + 48;
    let row_10 = row_9;
    let column_8 = column;
    if row_10 < params.rows && column_8 < params.columns {
        out[row_10 * params.columns + column_8] = sums_3_0;
    }
    let row_11 = row_9;
    let column_9 = column_2;
    if row_11 < params.rows && column_9 < params.columns {
        out[row_11 * params.columns + column_9] = sums_3_1;
    }
    let row_12 = row + 64;
    let row_13 = row_12;
    let column_10 = column;
    if row_13 < params.rows && column_10 < params.columns {
        out[row_13 * params.columns + column_10] = sums_4_0;
    }
    let row_14 = row_12;
    let column_11 = column_2;
    if row_14 < params.rows && column_11 < params.columns {
        out[row_14 * params.columns + column_11] = sums_4_1;
    }
    let row_15 = row + 80;
    let row_16 = row_15;
    let column_12 = column;
    if row_16 < params.rows && column_12 < params.columns {
        out[row_16 * params.columns + column_12] = sums_5_0;
    }
    let row_17 = row_15;
    let column_13 = column_2;
    if row_17 < params.rows && column_13 < params.columns {
        out[row_17 * params.columns + column_13] = sums_5_1;
    }
    let row_18 = row + 96;
    let row_19 = row_18;
    let column_14 = column;
    if row_19 < params.rows && column_14 < params.columns {
        out[row_19 * params.columns + column_14] = sums_6_0;
    }
    let row_20 = row_18;
    let column_15 = column_2;
    if row_20 < params.rows && column_15 < params.columns {
        out[row_20 * params.columns + column_15] = sums_6_1;
    }
    let row_21 = row + 112;
    let row_22 = row_21;
    let column_16 = column;
    if row_22 < params.rows && column_16 < params.columns {
        out[row_22 * params.columns + column_16] = sums_7_0;
    }
    let row_23 = row_21;
    let column_17 = column_2;
    if row_23 < params.rows && column_17 < params.columns {
        out[row_23 * params.columns + column_17] = sums_7_1;
    }
}
