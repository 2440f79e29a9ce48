// histogram, from plain.py

struct Params {
    x_len: i32,
    bins_len: i32,
    thread_count: i32,
    stride: i32,
    bins_words: i32,
    bins_copy_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<vec4i>;
@group(0) @binding(2) var<storage, read_write> bins: array<atomic<i32>>;
var<workgroup> bins_copies: array<atomic<i32>, 1024>;

fn advance(value: i32, stop: i32, step: i32) -> i32 {
    // The last step ends at `stop`, because one past it could overflow and never end the loop.
    let gap = u32(select(value - stop, stop - value, step > 0));
    return select(stop, value + step, gap > u32(abs(step)));
}

fn clear_copies(thread: i32, count: i32, neutral: i32) {
    for (var slot = thread; slot < count; slot = advance(slot, count, 256)) {
        atomicStore(&bins_copies[slot], neutral);
    }
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn iteration(i: i32, local_id: i32) {
    atomicAdd(
        &bins_copies[
            wrap_index(x[i / 4][i % 4], params.bins_len) * params.bins_copy_count
                + (local_id & (params.bins_copy_count - 1))
        ],
        1,
    );
}

fn add(a: i32, b: i32) -> i32 {
    return a + b;
}

fn flush_copies(thread: i32, words: i32, count: i32, offset: i32, neutral: i32) {
    for (var word = thread; word < words; word = advance(word, words, 256)) {
        var total = neutral;
        for (var copy = 0; copy < count; copy++) {
            // Each thread starts at another copy, and so in another bank.
            total =
                add(total, atomicLoad(&bins_copies[word * count + ((word + copy) & (count - 1))]));
        }
        if u32(total) != u32(neutral) {
            atomicAdd(&bins[offset + word], total);
        }
    }
}

// Each thread does 4 iterations, which lie 1 apart.
// Launch `stride` threads. Each takes several turns.
// Each workgroup sums up its atomics on `bins`, of at most 1024 words.
@compute @workgroup_size(256)
fn histogram(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local_invocation_index: u32,
) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    let local_id = i32(local_invocation_index);
    clear_copies(local_id, params.bins_words * params.bins_copy_count, 0);
    workgroupBarrier();
    for (
        var turn = thread; turn < params.thread_count; turn =
            advance(turn, params.thread_count, params.stride)
    ) {
        let first = turn * 4;
        let left = params.x_len - first;
        if left >= 4 {
            let x_lanes = x[turn];
            let bins_copies_offset = local_id & (params.bins_copy_count - 1);
            atomicAdd(
                &bins_copies[
                    wrap_index(x_lanes.x, params.bins_len) * params.bins_copy_count
                        + bins_copies_offset
                ],
                1,
            );
            atomicAdd(
                &bins_copies[
                    wrap_index(x_lanes.y, params.bins_len) * params.bins_copy_count
                        + bins_copies_offset
                ],
                1,
            );
            atomicAdd(
                &bins_copies[
                    wrap_index(x_lanes.z, params.bins_len) * params.bins_copy_count
                        + bins_copies_offset
                ],
                1,
            );
            atomicAdd(
                &bins_copies[
                    wrap_index(x_lanes.w, params.bins_len) * params.bins_copy_count
                        + bins_copies_offset
                ],
                1,
            );
        } else {
            for (var lane = 0; lane < left; lane++) {
                iteration(first + lane, local_id);
            }
        }
    }
    workgroupBarrier();
    flush_copies(local_id, params.bins_words, params.bins_copy_count, 0, 0);
}
