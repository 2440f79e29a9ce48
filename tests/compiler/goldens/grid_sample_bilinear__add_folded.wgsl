// add_folded, from _sums.py
// Fold the second axis onto the shorter one of `out`, which counts as zeros if it is new.

struct Params {
    is_new: i32,
    length: i32,
    source_shape2: i32,
    source_shape3: i32,
    folded: i32,
    out_shape2: i32,
    out_shape3: i32,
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

fn term(terms_start: i32, k: i32, inner: array<i32, 2>) -> f32 {
    if k < params.length {
        return source[
            terms_start + (k * params.source_shape2 + inner[0]) * params.source_shape3 + inner[1]
        ];
    }
    return 0.0;
}

@compute @workgroup_size(256)
fn add_folded(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let is_new = params.is_new != 0;
    var rest = thread / params.out_shape3;
    let inner = array(rest % params.out_shape2, thread % params.out_shape3);
    rest /= params.out_shape2;
    let k = rest % params.folded;
    let outer = rest / params.folded;
    var chosen = 0.0;
    let out_index =
        ((outer * params.folded + k) * params.out_shape2 + inner[0]) * params.out_shape3 + inner[1];
    if !is_new {
        chosen = out[out_index];
    }
    var total = chosen;
    // Eight loads are in flight together.
    let product = 8 * max(params.folded, 1);
    for (var first = k; first < params.length; first = advance(first, params.length, product)) {
        let terms_start = outer * params.length * params.source_shape2 * params.source_shape3;
        var sum = term(terms_start, first, inner) + term(terms_start, first + params.folded, inner)
            + term(terms_start, first + 2 * params.folded, inner);
        sum = sum + term(terms_start, first + 3 * params.folded, inner)
            + term(terms_start, first + 4 * params.folded, inner)
            + term(terms_start, first + 5 * params.folded, inner);
        total += sum + term(terms_start, first + 6 * params.folded, inner)
            + term(terms_start, first + 7 * params.folded, inner);
    }
    out[out_index] = total;
}
