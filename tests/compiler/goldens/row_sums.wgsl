// row_sums, from showcase.py
// With width=32

const WIDTH = 32;

struct Params { rows: i32, cols: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> partial: array<f32, 32>;

fn reduce_workgroup(value: f32, local_id: i32) -> f32 {
    partial[local_id] = value;
    for (var level = 4; level >= 0; level--) {
        let step = 1 << u32(level);
        workgroupBarrier();
        if local_id < step {
            partial[local_id] += partial[local_id + step];
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

// The sum of `value` over the workgroup, in every thread.
fn workgroup_sum(value: f32, local_id: i32) -> f32 {
    return reduce_workgroup(value, local_id);
}

@compute @workgroup_size(32)
fn row_sums(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let row = i32(id.y * groups.x + id.x);
    if row >= params.rows { return; }
    let local_id = i32(local_invocation_index);
    var total = 0.0;
    for (var c = local_id; c < params.cols; c += WIDTH) {
        total += x[row * params.cols + c];
    }
    total = workgroup_sum(total, local_id);
    if local_id == 0 {
        out[row] = total;
    }
}
