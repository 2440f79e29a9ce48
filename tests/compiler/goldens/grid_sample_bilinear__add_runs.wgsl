// add_runs, from gradient_choice.py

const LENGTH = 4;

struct Params { out_len: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;

fn add(a: f32, b: f32) -> f32 {
    return a + b;
}

@compute @workgroup_size(256)
fn add_runs(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.out_len { return; }
    let run = array(out[i], b[i]);
    var results = array<f32, 4>();
    for (var k = 0; k < LENGTH; k++) {
        results[k] = add(run[0][k], run[1][k]);
    }
    out[i] = vec4f(results[0], results[1], results[2], results[3]);
}
