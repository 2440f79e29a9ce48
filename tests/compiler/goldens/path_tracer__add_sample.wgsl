// add_sample, from path_tracer.py
// Trace one more path for each pixel, and give the picture so far.
struct Params {
    number: i32,
    zenith_x: f32,
    zenith_y: f32,
    zenith_z: f32,
    height: i32,
    width: i32,
    spheres_len: i32,
    eye_x: f32,
    eye_y: f32,
    eye_z: f32,
    ahead_x: f32,
    ahead_y: f32,
    ahead_z: f32,
    right_x: f32,
    right_y: f32,
    right_z: f32,
    thread_count: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> total: array<f32>;
@group(0) @binding(2) var<storage, read> spheres: array<u32>;
@group(0) @binding(3) var<storage, read_write> image: array<f32>;
var<private> rng = array<u32, 4>();

struct NearestResult { found: i32, far: f32 }

fn pcg_hash(state: u32) -> u32 {
    // One step of O'Neill's PCG generator (RXS-M-XS, 32 bits).
    let state_1 = state * 0x2C9277B5u + 0xAC564B05u;
    let word = ((state_1 >> ((state_1 >> 28u) + 4u)) ^ state_1) * 0x108EF2D9u;
    return (word >> 22u) ^ word;
}

fn seed_state(seed: u32, stream: u32) {
    // Rounds of a Feistel network, so that no two pairs of a seed and a stream start alike.
    let stream_1 = seed ^ pcg_hash(stream + 0x9E3779B9u);
    let stream_2 = stream ^ pcg_hash(stream_1 + 0x3C6EF372u);
    let stream_3 = stream_1 ^ pcg_hash(stream_2 + 0xDAA66D2Bu);
    let stream_4 = stream_2 ^ pcg_hash(stream_3 + 0x78DDE6E4u);
    let stream_5 = stream_3 ^ pcg_hash(stream_4 + 0x1715609Du);
    rng[0] = stream_5;
    let stream_6 = stream_4 ^ pcg_hash(stream_5 + 0xB54CDA56u);
    rng[1] = stream_6;
    let stream_7 = stream_5 ^ pcg_hash(stream_6 + 0x5384540Fu);
    rng[2] = stream_7;
    let stream_8 = stream_6 ^ pcg_hash(stream_7 + 0xF1BBCDC8u);
    rng[3] = stream_8;
}

fn rotate_left(word: u32) -> u32 {
    return (word << 11u) | (word >> 21u);
}

fn rotate_left_1(word: u32) -> u32 {
    return (word << 7u) | (word >> 25u);
}

fn next_word() -> u32 {
    let a = rng[0];
    let b = rng[1];
    let c = rng[2] ^ rng[0];
    let d = rng[3] ^ rng[1];
    rng[0] = a ^ d;
    rng[1] = b ^ c;
    rng[2] = c ^ (b << 9u);
    rng[3] = rotate_left(d);
    return rotate_left_1(b * 5u) * 9u;
}

fn next_float() -> f32 {
    let next_word_result = next_word();
    return f32(next_word_result >> 8u) * 5.9604645e-8;
}

// Which sphere a ray hits first, or -1, and how far away.
fn nearest(origin: vec3f, direction: vec3f) -> NearestResult {
    var found = -1;
    var far = 1e30;
    for (var position = 0; position < params.spheres_len; position++) {
        let spheres_index = position * 8;
        let sphere_centre = vec3f(
            bitcast<f32>(spheres[spheres_index]),
            bitcast<f32>(spheres[spheres_index + 1]),
            bitcast<f32>(spheres[spheres_index + 2]),
        );
        let sphere_radius = bitcast<f32>(spheres[spheres_index + 3]);
        let way = sphere_centre - origin;
        let along = dot(way, direction);
        let square = sphere_radius * sphere_radius - dot(way, way) + along * along;
        let distance = along - sqrt(abs(square));
        let distance_1 = along + sqrt(abs(square));
        if square > 0.0 && 0.001 < distance && distance < far {
            found = position;
            far = distance;
        }
        if square > 0.0 && 0.001 < distance_1 && distance_1 < far {
            found = position;
            far = distance_1;
        }
    }
    return NearestResult(found, far);
}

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

fn next_normal(loc: f32, scale: f32) -> f32 {
    // Box and Muller's method. The angle stays where a GPU's cosine is accurate.
    let next_float_result = next_float();
    let radius = sqrt(-2.0 * log1p(-next_float_result));
    let next_float_result_1 = next_float();
    return loc + scale * radius * cos(3.1415927 * next_float_result_1);
}

fn scattered(material: i32, direction: vec3f, outward: vec3f) -> vec3f {
    let entering = dot(direction, outward) < 0.0;
    let normal = select(-outward, outward, entering);
    if material == 0 {
        let next_normal_result = next_normal(0.0, 1.0);
        let next_normal_result_1 = next_normal(0.0, 1.0);
        let next_normal_result_2 = next_normal(0.0, 1.0);
        return normalize(
            normal
                + 0.999
                    * normalize(
                        vec3f(next_normal_result, next_normal_result_1, next_normal_result_2)
                    )
        );
    }
    let bent = refract(direction, normal, select(1.5, 0.6666667, entering));
    // Schlick's
    let sum = 1.0 + dot(direction, normal);
    let product = sum * sum;
    let reflectance = 0.04 + 0.96 * (product * product * sum);
    var test = false;
    if material == 2 {
        var test_1 = false;
        if !(bent.x == 0.0 && bent.y == 0.0 && bent.z == 0.0) {
            let next_float_result = next_float();
            test_1 = next_float_result > reflectance;
        }
        test = test_1;
    }
    if test {
        return bent;
    }
    return reflect(direction, normal);
}

@compute @workgroup_size(256)
fn add_sample(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = i32(id.y * groups.x * 256u + id.x);
    if thread >= params.thread_count { return; }
    let zenith = vec3f(params.zenith_x, params.zenith_y, params.zenith_z);
    let eye = vec3f(params.eye_x, params.eye_y, params.eye_z);
    let ahead = vec3f(params.ahead_x, params.ahead_y, params.ahead_z);
    let right = vec3f(params.right_x, params.right_y, params.right_z);
    let x = thread % params.width;
    let y = thread / params.width;
    rng = array<u32, 4>();
    let offset = y * params.width + x;
    seed_state(u32(params.number), u32(offset));
    let next_float_result = next_float();
    let u = (f32(x) + next_float_result - f32(params.width) / 2.0) / f32(params.width);
    let next_float_result_1 = next_float();
    let v = (f32(y) + next_float_result_1 - f32(params.height) / 2.0) / f32(params.width);
    var origin = eye;
    var direction = normalize(ahead + u * right + v * cross(ahead, right));
    var light = vec3f(1.0);
    let offset_1 = offset * 3;
    for (var unused = 0; unused < 50; unused++) {
        let nearest_result = nearest(origin, direction);
        let k = nearest_result.found;
        let distance = nearest_result.far;
        if k < 0 {
            let total_index = offset_1;
            let sum = vec3f(total[total_index], total[total_index + 1], total[total_index + 2])
                + light * mix(vec3f(1.0), zenith, vec3f(sqrt(abs(direction.y))));
            total[total_index] = sum.x;
            total[total_index + 1] = sum.y;
            total[total_index + 2] = sum.z;
            break;
        }
        let spheres_index = k * 8;
        let hit_centre = vec3f(
            bitcast<f32>(spheres[spheres_index]),
            bitcast<f32>(spheres[spheres_index + 1]),
            bitcast<f32>(spheres[spheres_index + 2]),
        );
        let spheres_index_1 = spheres_index + 4;
        let hit_colour = vec3f(
            bitcast<f32>(spheres[spheres_index_1]),
            bitcast<f32>(spheres[spheres_index_1 + 1]),
            bitcast<f32>(spheres[spheres_index_1 + 2]),
        );
        let hit_material = i32(spheres[spheres_index + 7]);
        origin += distance * direction;
        direction = scattered(hit_material, direction, normalize(origin - hit_centre));
        light *= hit_colour;
    }
    let total_index = offset_1;
    let sqrt_value = sqrt(
        vec3f(total[total_index], total[total_index + 1], total[total_index + 2])
            / f32(params.number + 1)
    );
    let image_index = offset_1;
    image[image_index] = sqrt_value.x;
    image[image_index + 1] = sqrt_value.y;
    image[image_index + 2] = sqrt_value.z;
}
