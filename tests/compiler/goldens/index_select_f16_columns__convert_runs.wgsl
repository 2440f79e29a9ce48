// convert_runs, from _casts.py

struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec2u>;
@group(0) @binding(2) var<storage, read> x: array<vec4f>;

fn half_bits(x: f32) -> u32 {
    // Rounds to the nearest f16 by hand: pack2x16float is undefined for NaN and past 65504.
    let bits = bitcast<u32>(x);
    let sign = (bits >> 16u) & 0x8000u;
    let size = bits & 0x7FFFFFFFu;
    let normal = min((size - 0x38000000u + 0xFFFu + ((size >> 13u) & 1u)) >> 13u, 0x7C00u);
    // Beside 0.5, the last bit of an f32 is worth as much as that of a denormal f16.
    let denormal = bitcast<u32>(abs(x) + 0.5) - 0x3F000000u;
    let nan = 0x7C00u | max((size >> 13u) & 0x3FFu, 1u);
    return sign | select(select(normal, denormal, size < 0x38800000u), nan, size > 0x7F800000u);
}

fn pack_halves(v: vec2f) -> u32 {
    return half_bits(v.x) | (half_bits(v.y) << 16u);
}

fn pack_word(values: array<f32, 2>) -> u32 {
    return pack_halves(vec2f(values[0], values[1]));
}

@compute @workgroup_size(256)
fn convert_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let run = x[i];
    var results = array<u32, 2>();
    for (var k = 0; k < 2; k++) {
        results[k] = pack_word(array(run[k * 2], run[k * 2 + 1]));
    }
    out[i] = vec2u(results[0], results[1]);
}
