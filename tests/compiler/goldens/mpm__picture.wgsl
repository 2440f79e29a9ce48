// picture, from mpm.py
//
// Its steps, each with its arrays:
//     assign(target)
//     picture(particles, image)

struct AssignParams {
    source_x: f32,
    source_y: f32,
    source_z: f32,
    target_columns: i32,
    thread_count: i32,
}

@group(0) @binding(2) var<uniform> assign_params: AssignParams;
@group(0) @binding(1) var<storage, read_write> target_: array<f32>;

fn store_target(index: i32, value: vec3f) {
    let at = index * 3;
    target_[at] = value.x;
    target_[at + 1] = value.y;
    target_[at + 2] = value.z;
}

// arrays.py:60
@compute @workgroup_size(256)
fn assign(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let params = assign_params;
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let source = vec3f(params.source_x, params.source_y, params.source_z);
    let point = array(thread / params.target_columns, thread % params.target_columns);
    store_target(point[0] * params.target_columns + point[1], source);
}

struct PictureParams { size: i32, particles_len: i32, array_rows: i32, array_columns: i32 }

@group(0) @binding(5) var<uniform> picture_params: PictureParams;
@group(0) @binding(3) var<storage, read> particles: array<f32>;
@group(0) @binding(4) var<storage, read_write> image: array<atomic<u32>>;

struct Particle { pos: vec2f, vel: vec2f, affine: mat2x2f, strain: mat2x2f, volume: f32 }

fn load_particles(index: i32) -> Particle {
    let at = index * 13;
    let vel_at = at + 2;
    let affine_at = at + 4;
    let strain_at = at + 8;
    return Particle(
        vec2f(particles[at], particles[at + 1]),
        vec2f(particles[vel_at], particles[vel_at + 1]),
        mat2x2f(
            particles[affine_at],
            particles[affine_at + 1],
            particles[affine_at + 2],
            particles[affine_at + 3],
        ),
        mat2x2f(
            particles[strain_at],
            particles[strain_at + 1],
            particles[strain_at + 2],
            particles[strain_at + 3],
        ),
        particles[at + 12],
    );
}

fn wrap_index(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < 0);
}

fn atomic_add_f32(index: i32, value: f32) -> f32 {
    // WGSL has no atomics on floats: retry until no other thread comes between.
    var old = atomicLoad(&image[index]);
    loop {
        let wanted = bitcast<u32>(bitcast<f32>(old) + value);
        let attempt = atomicCompareExchangeWeak(&image[index], old, wanted);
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
    let params = picture_params;
    let i = i32(id.y * groups.x * 256u + id.x);
    if i >= params.particles_len { return; }
    let p = load_particles(i);
    let product = vec2i(p.pos.yx * f32(params.size));
    let image_index = (
        wrap_index(product.x, params.array_rows) * params.array_columns
            + wrap_index(product.y, params.array_columns)
    ) * 3;
    let min_value = min(p.volume, 1.2);
    let other_product = min_value * min_value;
    let product_1 = vec3f(0.4, 0.45, 0.5) * (other_product * other_product);
    atomic_add_f32(image_index, product_1.x);
    atomic_add_f32(image_index + 1, product_1.y);
    atomic_add_f32(image_index + 2, product_1.z);
}
