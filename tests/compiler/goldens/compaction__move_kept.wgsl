// move_kept, from compaction.py
struct Params { values_len: i32, out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> ranks: array<i32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

fn is_kept(value: f32) -> i32 {
    return i32(value > 0.0);
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

@compute @workgroup_size(256)
fn move_kept(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.values_len { return; }
    if is_kept(values[i]) != 0 {
        out[wrap_index(ranks[i] - 1, params.out_len)] = values[i];
    }
}
