// histogram, from plain.py

struct Params { x_len: i32, bins_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<i32>;
@group(0) @binding(2) var<storage, read_write> bins: array<atomic<i32>>;

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

@compute @workgroup_size(256)
fn histogram(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.x_len { return; }
    atomicAdd(&bins[wrap_index(x[i], params.bins_len)], 1);
}
