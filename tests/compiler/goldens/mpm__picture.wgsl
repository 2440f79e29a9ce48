// picture, from mpm.py
//
// Its steps, each with its arrays:
//     assign(array)
//     picture(particles, array)

struct AssignParams {
    source_x: f32,
    source_y: f32,
    source_z: f32,
    target_shape1: i32,
    thread_count: i32,
}

@group(0) @binding(2) var<uniform> assign_params: AssignParams;
@group(0) @binding(1) var<storage, read_write> target_: array<f32>;

// arrays.py:52
@compute @workgroup_size(256)
fn assign(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= assign_params.thread_count { return; }
    let source = vec3f(assign_params.source_x, assign_params.source_y, assign_params.source_z);
    let point_1 = thread % assign_params.target_shape1;
    let point_0 = thread / assign_params.target_shape1;
    let target_index = (point_0 * assign_params.target_shape1 + point_1) * 3;
    target_[target_index] = source.x;
    target_[target_index + 1] = source.y;
    target_[target_index + 2] = source.z;
}

struct PictureParams { size: i32, particles_len: i32, array_shape0: i32, array_shape1: i32 }

@group(0) @binding(5) var<uniform> picture_params: PictureParams;
@group(0) @binding(3) var<storage, read> particles: array<f32>;
@group(0) @binding(4) var<storage, read_write> image: array<atomic<u32>>;

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&image[index]);
    loop {
        let new_ = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&image[index], old, new_);
        old = attempt.old_value;
        let exchanged = attempt.exchanged;
        if exchanged {
            return bitcast<f32>(old);
        }
    }
    return 0.0;
}

// mpm.py:96
@compute @workgroup_size(256)
fn picture(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= picture_params.particles_len { return; }
    let particles_index = i * 13;
    let p_pos = vec2f(particles[particles_index], particles[particles_index + 1]);
    let p_volume = particles[particles_index + 12];
    let product = vec2i(p_pos.yx * f32(picture_params.size));
    let image_index = (
        wrap_index(product.x, picture_params.array_shape0) * picture_params.array_shape1
            + wrap_index(product.y, picture_params.array_shape1)
    ) * 3;
    let min_value = min(p_volume, 1.2);
    let product_1 = min_value * min_value;
    let product_2 = vec3f(0.4, 0.45, 0.5) * (product_1 * product_1);
    atomic_add_f32(image_index, product_2.x);
    atomic_add_f32(image_index + 1, product_2.y);
    atomic_add_f32(image_index + 2, product_2.z);
}
