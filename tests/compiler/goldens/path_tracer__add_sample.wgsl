// add_sample, from path_tracer.py
// Trace one more path for each pixel, and give the picture so far.

const GLASS = 2;
const MATTE = 0;
const MAX_BOUNCES = 50;
const PI = 3.141592653589793;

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

struct Sphere { centre: vec3f, radius: f32, colour: vec3f, material: i32 }

struct NearestResult { found: i32, far: f32 }

fn pcg_hash(state: u32) -> u32 {
    // One step of O'Neill's PCG generator (RXS-M-XS, 32 bits).
    let new_state = state * 0x2C9277B5u + 0xAC564B05u;
    let word = ((new_state >> ((new_state >> 28u) + 4u)) ^ new_state) * 0x108EF2D9u;
    return (word >> 22u) ^ word;
}

fn seed_state(seed: u32, stream: u32) {
    // Rounds of a Feistel network, so that no two pairs of a seed and a stream start alike.
    var new_stream = seed ^ pcg_hash(stream + 0x9E3779B9u);
    var stream_1 = stream ^ pcg_hash(new_stream + 0x3C6EF372u);
    new_stream ^= pcg_hash(stream_1 + 0xDAA66D2Bu);
    stream_1 ^= pcg_hash(new_stream + 0x78DDE6E4u);
    new_stream ^= pcg_hash(stream_1 + 0x1715609Du);
    rng[0] = new_stream;
    stream_1 ^= pcg_hash(new_stream + 0xB54CDA56u);
    rng[1] = stream_1;
    new_stream ^= pcg_hash(stream_1 + 0x5384540Fu);
    rng[2] = new_stream;
    stream_1 ^= pcg_hash(new_stream + 0xF1BBCDC8u);
    rng[3] = stream_1;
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

fn load_spheres(index: i32) -> Sphere {
    let at = index * 8;
    let colour_at = at + 4;
    return Sphere(
        vec3f(
            bitcast<f32>(spheres[at]), bitcast<f32>(spheres[at + 1]), bitcast<f32>(spheres[at + 2]),
        ),
        bitcast<f32>(spheres[at + 3]),
        vec3f(
            bitcast<f32>(spheres[colour_at]),
            bitcast<f32>(spheres[colour_at + 1]),
            bitcast<f32>(spheres[colour_at + 2]),
        ),
        i32(spheres[at + 7]),
    );
}

// Which sphere a ray hits first, or -1, and how far away.
fn nearest(origin: vec3f, direction: vec3f) -> NearestResult {
    var found = -1;
    var far = 1e30;
    for (var position = 0; position < params.spheres_len; position++) {
        let sphere = load_spheres(position);
        let way = sphere.centre - origin;
        let along = dot(way, direction);
        let square = sphere.radius * sphere.radius - dot(way, way) + along * along;
        let distance = along - sqrt(abs(square));
        let new_distance = along + sqrt(abs(square));
        for (var k = 0; k < 2; k++) {
            let distance_1 = array<f32, 2>(distance, new_distance)[k];
            if square > 0.0 && 0.001 < distance_1 && distance_1 < far {
                found = position;
                far = distance_1;
            }
        }
    }
    return NearestResult(found, far);
}

fn store_total(index: i32, value: vec3f) {
    let at = index * 3;
    total[at] = value.x;
    total[at + 1] = value.y;
    total[at + 2] = value.z;
}

fn load_total(index: i32) -> vec3f {
    let at = index * 3;
    return vec3f(total[at], total[at + 1], total[at + 2]);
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
    var next_float_result = next_float();
    let radius = sqrt(-2.0 * log1p(-next_float_result));
    next_float_result = next_float();
    return loc + scale * radius * cos(PI * next_float_result);
}

fn scattered(material: i32, direction: vec3f, outward: vec3f) -> vec3f {
    let entering = dot(direction, outward) < 0.0;
    let normal = select(-outward, outward, entering);
    if material == MATTE {
        let next_normal_result = next_normal(0.0, 1.0);
        let other_next_normal_result = next_normal(0.0, 1.0);
        let next_normal_result_1 = next_normal(0.0, 1.0);
        return normalize(
            normal
                + 0.999
                    * normalize(
                        vec3f(next_normal_result, other_next_normal_result, next_normal_result_1)
                    )
        );
    }
    let bent = refract(direction, normal, select(1.5, 0.6666667, entering));
    // Schlick's
    let sum = 1.0 + dot(direction, normal);
    let product = sum * sum;
    let reflectance = 0.04 + 0.96 * (product * product * sum);
    var test = false;
    if material == GLASS {
        test = false;
        if !(bent.x == 0.0 && bent.y == 0.0 && bent.z == 0.0) {
            let next_float_result = next_float();
            test = next_float_result > reflectance;
        }
    }
    if test {
        return bent;
    }
    return reflect(direction, normal);
}

fn store_image(index: i32, value: vec3f) {
    let at = index * 3;
    image[at] = value.x;
    image[at + 1] = value.y;
    image[at + 2] = value.z;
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
    var next_float_result = next_float();
    let u = (f32(x) + next_float_result - f32(params.width) / 2.0) / f32(params.width);
    next_float_result = next_float();
    let v = (f32(y) + next_float_result - f32(params.height) / 2.0) / f32(params.width);
    var origin = eye;
    var direction = normalize(ahead + u * right + v * cross(ahead, right));
    var light = vec3f(1.0);
    for (var unused = 0; unused < MAX_BOUNCES; unused++) {
        let nearest_result = nearest(origin, direction);
        let k = nearest_result.found;
        let distance = nearest_result.far;
        if k < 0 {
            store_total(
                offset,
                load_total(offset) + light * mix(vec3f(1.0), zenith, vec3f(sqrt(abs(direction.y)))),
            );
            break;
        }
        let hit = load_spheres(k);
        origin += distance * direction;
        direction = scattered(hit.material, direction, normalize(origin - hit.centre));
        light *= hit.colour;
    }
    store_image(offset, sqrt(load_total(offset) / f32(params.number + 1)));
}
