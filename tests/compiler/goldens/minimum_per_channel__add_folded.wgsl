// add_folded, from _sums.py
// Fold the second axis onto the shorter one of `out`, which counts as zeros if it is new.

struct Params {
    is_new: i32,
    length: i32,
    source_shape2: i32,
    folded: i32,
    out_shape2: i32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

@compute @workgroup_size(256)
fn add_folded(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let is_new = params.is_new != 0;
    let inner = thread % params.out_shape2;
    let rest = thread / params.out_shape2;
    let k = rest % params.folded;
    let outer = rest / params.folded;
    var chosen = 0.0;
    let out_index = (outer * params.folded + k) * params.out_shape2 + inner;
    if !is_new {
        chosen = out[out_index];
    }
    var total = chosen;
    let product = 8 * max(params.folded, 1);
    for (var first = k; first < params.length; first = advance(first, params.length, product)) {
        // whose loads are in flight together
        chosen = 0.0;
        if first < params.length {
            chosen = source[(outer * params.length + first) * params.source_shape2 + inner];
        }
        var other_chosen = 0.0;
        if first + params.folded < params.length {
            other_chosen = source[
                (outer * params.length + first + params.folded) * params.source_shape2 + inner
            ];
        }
        var chosen_1 = 0.0;
        var offset = first + 2 * params.folded;
        if offset < params.length {
            chosen_1 = source[(outer * params.length + offset) * params.source_shape2 + inner];
        }
        var chosen_2 = 0.0;
        offset = first + 3 * params.folded;
        if offset < params.length {
            chosen_2 = source[(outer * params.length + offset) * params.source_shape2 + inner];
        }
        var chosen_3 = 0.0;
        offset = first + 4 * params.folded;
        if offset < params.length {
            chosen_3 = source[(outer * params.length + offset) * params.source_shape2 + inner];
        }
        var chosen_4 = 0.0;
        offset = first + 5 * params.folded;
        if offset < params.length {
            chosen_4 = source[(outer * params.length + offset) * params.source_shape2 + inner];
        }
        var chosen_5 = 0.0;
        offset = first + 6 * params.folded;
        if offset < params.length {
            chosen_5 = source[(outer * params.length + offset) * params.source_shape2 + inner];
        }
        var chosen_6 = 0.0;
        offset = first + 7 * params.folded;
        if offset < params.length {
            chosen_6 = source[(outer * params.length + offset) * params.source_shape2 + inner];
        }
        total +=
            chosen + other_chosen + chosen_1 + chosen_2 + chosen_3 + chosen_4 + chosen_5 + chosen_6;
    }
    out[out_index] = total;
}
