// add_runs, from choice.py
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
    let run = out[i];
    let run_1 = b[i];
    let results_0 = add(run.x, run_1.x);
    let results_1 = add(run.y, run_1.y);
    let results_2 = add(run.z, run_1.z);
    let results_3 = add(run.w, run_1.w);
    out[i] = vec4f(results_0, results_1, results_2, results_3);
}
