// signs, from showcase.py

struct Params { shift: i32, x_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> x: array<i32>;

fn floor_div(a: i32, b: i32) -> i32 {
    // Signed division of negative numbers is wrong on some drivers, so this uses magnitudes.
    let size_a = u32(abs(a));
    let size_b = u32(abs(b));
    if (a < 0) != (b < 0) {
        return i32(0u - (size_a + size_b - 1u) / size_b);
    }
    return i32(size_a / size_b);
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

@compute @workgroup_size(256)
fn signs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.x_len { return; }
    // Nothing here can be negative, so WGSL's own operators will do.
    var plain = x[i / 3] + i % 5 + x[max(i - 1, 0)];
    if 0 <= params.shift && params.shift < params.x_len {
        plain += x[params.shift];
    }
    // Here it can.
    x[i] = floor_div(plain, 3) + (plain & 7) + x[wrap_index(i - params.shift, params.x_len)]
        + x[params.x_len - 1];
}
