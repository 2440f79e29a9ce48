// total, from plain.py

struct Params { x_len: i32, thread_count: i32, stride: i32, out_words: i32, out_copy_count: i32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<atomic<u32>>;
var<workgroup> out_copies: array<atomic<u32>, 1024>;

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

fn clear_copies(thread: i32, count: i32, neutral: f32) {
    for (var slot = thread; slot < count; slot = advance(slot, count, 256)) {
        atomicStore(&out_copies[slot], bitcast<u32>(neutral));
    }
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&out_copies[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&out_copies[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

fn iteration(i: i32, local_id: i32) {
    atomic_add_f32(
        0 * params.out_copy_count + (local_id & (params.out_copy_count - 1)), x[i / 4][i % 4],
    );
}

fn add(a: f32, b: f32) -> f32 {
    return a + b;
}

fn atomic_add_f32_1(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&out[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&out[index], old, wanted);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

fn flush_copies(thread: i32, words: i32, count: i32, offset: i32, neutral: f32) {
    for (var word = thread; word < words; word = advance(word, words, 256)) {
        var total = neutral;
        for (var copy = 0; copy < count; copy++) {
            // Each thread starts at another copy, and so in another bank.
            total = add(
                total,
                bitcast<f32>(atomicLoad(&out_copies[word * count + ((word + copy) & (count - 1))])),
            );
        }
        if bitcast<u32>(total) != bitcast<u32>(neutral) {
            atomic_add_f32_1(offset + word, total);
        }
    }
}

// Each thread does 4 iterations, which lie 1 apart.
// Launch `stride` threads. Each takes several turns.
// Each workgroup sums up its atomics on `out`, of at most 1024 words.
@compute @workgroup_size(256)
fn total(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    let local_id = i32(local_invocation_index);
    clear_copies(local_id, params.out_words * params.out_copy_count, 0.0);
    workgroupBarrier();
    var out_part = 0.0;
    for (
        var turn = thread; turn < params.thread_count; turn =
            advance(turn, params.thread_count, params.stride)
    ) {
        let first = turn * 4;
        let left = params.x_len - first;
        if left >= 4 {
            let x_lanes = x[turn];
            out_part += x_lanes.x + x_lanes.y + x_lanes.z + x_lanes.w;
        } else {
            for (var lane = 0; lane < left; lane++) {
                iteration(first + lane, local_id);
            }
        }
    }
    if bitcast<u32>(out_part) != bitcast<u32>(f32(0.0)) {
        atomic_add_f32(
            0 * params.out_copy_count + (local_id & (params.out_copy_count - 1)), out_part,
        );
    }
    workgroupBarrier();
    flush_copies(local_id, params.out_words, params.out_copy_count, 0, 0.0);
}
