// smaller_elements, from kernels.py

struct Params { start: i32, thread_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec2u>;
@group(0) @binding(2) var<storage, read> a: array<vec2u>;
@group(0) @binding(3) var<storage, read> b: array<vec2u>;

fn high_word(a: vec2u) -> i32 {
    return i32(a.y);
}

fn less64(a: vec2u, b: vec2u) -> bool {
    let x = a;
    let y = b;
    return select((high_word(a) < high_word(b)), (x.x < y.x), x.y == y.y);
}

fn min64(a: vec2u, b: vec2u) -> vec2u {
    return select(a, b, less64(b, a));
}

fn smaller(a: vec2u, b: vec2u) -> vec2u {
    return min64(a, b);
}

@compute @workgroup_size(256)
fn smaller_elements(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.thread_count { return; }
    let point = max(params.start, 0) + i;
    out[point] = smaller(a[point], b[point]);
}
