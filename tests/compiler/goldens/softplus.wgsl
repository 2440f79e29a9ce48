// softplus_runs, from showcase.py

const LENGTH = 4;

struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> x: array<vec4f>;

fn log1p(x: f32) -> f32 {
    if abs(x) > 0.4 {
        return log(1.0 + x);
    }
    // 1 + x would lose the digits of a small x; this is the series of 2 atanh(s), and 2s = x - sx.
    let s = x / (2.0 + x);
    let q = s * s;
    return x
        - s
            * (
                x - q
                    * (0.6666667 + q * (0.4 + q * (0.2857143 + q * (0.22222222 + q * 0.18181819))))
            );
}

fn softplus(x: f32) -> f32 {
    if x > 20.0 {
        return x;
    }
    return log1p(exp(x));
}

@compute @workgroup_size(256)
fn softplus_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let run = x[i];
    var results = array<f32, 4>();
    for (var k = 0; k < LENGTH; k++) {
        results[k] = softplus(run[k]);
    }
    out[i] = vec4f(results[0], results[1], results[2], results[3]);
}
