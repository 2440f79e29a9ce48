// Runs the folder that pywgsl exported, on WebGPU. It has no dependencies.
//
//   import { load } from "./run.js";
//   const program = await load();
//   const { out } = await program.run({ x: new Float32Array([1, 2, 3]) });

const VERSION = 1;

const ARRAYS = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  float16: Uint16Array, // the bits; an input may also be a Float16Array
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  uint64: BigUint64Array,
  int64: BigInt64Array,
  float64: Float64Array,
};
const ALSO = { float16: "Float16Array", uint8: "Uint8ClampedArray" };
const WORDS = { f32: Float32Array, i32: Int32Array, u32: Uint32Array, bool: Uint32Array };

/**
 * Fetches the folder and compiles its shaders.
 *
 * `device` is a GPUDevice to use instead of a new one. `base` is the folder's URL, if this file is
 * not in it. `read` gives a file's ArrayBuffer from its URL, where `fetch` cannot.
 */
export async function load({ device, base = import.meta.url, read = download } = {}) {
  const bytes = (name) => read(new URL(name, new URL(base, globalThis.location?.href)));
  const text = async (name) => new TextDecoder().decode(await bytes(name));
  const manifest = JSON.parse(await text("manifest.json"));
  if (manifest.format !== "pywgsl-export" || manifest.version > VERSION) {
    throw new Error(`this run.js reads pywgsl exports up to version ${VERSION}`);
  }
  const owned = !device;
  device ??= await requestDevice(manifest);
  const [sources, contents] = await Promise.all([
    Promise.all(manifest.shaders.map((shader) => text(shader.file))),
    Promise.all(manifest.buffers.map((buffer) => buffer.file && bytes(buffer.file))),
  ]);
  const program = await checked(device, () => new Program(device, manifest, sources, contents));
  program.ownsDevice = owned;
  return program;
}

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} could not be fetched: ${response.status}`);
  return response.arrayBuffer();
}

async function requestDevice({ requiredFeatures, requiredLimits }) {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter();
  if (!adapter) throw new Error("WebGPU is not available; it needs https or localhost");
  return adapter.requestDevice({ requiredFeatures, requiredLimits });
}

/** Calls `action`, and throws what WebGPU would only log. */
async function checked(device, action) {
  const filters = ["internal", "out-of-memory", "validation"];
  for (const filter of filters) device.pushErrorScope(filter);
  let result, scopes;
  try {
    result = action();
  } finally {
    scopes = Promise.all(filters.map(() => device.popErrorScope()));
  }
  const error = (await unlessLost(device, scopes)).find(Boolean);
  if (error) throw new Error(error.message);
  return result;
}

const losses = new WeakMap();

/** Awaits `work`. On a lost device WebGPU's calls do nothing, or fail without saying why. */
async function unlessLost(device, work) {
  if (!losses.has(device)) {
    losses.set(device, null);
    device.lost.then((info) => losses.set(device, info));
  }
  const [outcome] = await Promise.allSettled([work]);
  // The news of the loss may come just after the failure.
  if (outcome.reason) await new Promise((resolve) => setTimeout(resolve, 100));
  const loss = losses.get(device);
  if (loss) throw new Error(`the GPU device was lost (${loss.reason}): ${loss.message}`);
  if (outcome.reason) throw outcome.reason;
  return outcome.value;
}

class Program {
  #contents;
  #owned = [];
  #previous = Promise.resolve();
  #report;
  #steps;

  constructor(device, manifest, sources, contents) {
    this.device = device;
    this.manifest = manifest;
    this.#contents = contents;
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    this.buffers = manifest.buffers.map(({ size }, k) => this.#buffer(size, usage, contents[k]));
    this.#report = this.#buffer(manifest.report.size, usage);
    const pipelines = manifest.shaders.map((shader, k) => this.#pipeline(shader, sources[k]));
    this.#steps = manifest.steps.map((step) => this.#step(step, pipelines));
  }

  /** Takes a typed array in C order for each input, and gives one for each output. */
  async run(inputs = {}) {
    const names = this.manifest.inputs.map((input) => input.name);
    const unknown = Object.keys(inputs).find((name) => !names.includes(name));
    if (unknown !== undefined) {
      throw new TypeError(`there is no input called "${unknown}", only: ${names.join(", ")}`);
    }
    const uploads = this.#uploads(inputs);
    const result = this.#previous.then(() => this.#run(uploads));
    this.#previous = result.catch(() => {});
    return result;
  }

  /** Frees the buffers, and the device unless it was given to `load`. */
  destroy() {
    for (const buffer of this.#owned) buffer.destroy();
    if (this.ownsDevice) this.device.destroy();
  }

  #buffer(size, usage, data) {
    const buffer = this.device.createBuffer({ size, usage });
    if (data) this.device.queue.writeBuffer(buffer, 0, data);
    this.#owned.push(buffer);
    return buffer;
  }

  #pipeline({ name, entryPoint, bindings }, code) {
    const types = { uniform: "uniform", read: "read-only-storage", read_write: "storage" };
    const entries = bindings.map(({ binding, access }) => ({
      binding,
      visibility: GPUShaderStage.COMPUTE,
      buffer: { type: types[access] },
    }));
    const bindGroupLayouts = [this.device.createBindGroupLayout({ entries })];
    return this.device.createComputePipeline({
      label: name,
      layout: this.device.createPipelineLayout({ bindGroupLayouts }),
      compute: { module: this.device.createShaderModule({ label: name, code }), entryPoint },
    });
  }

  /** Gives a function that encodes the step. */
  #step(step, pipelines) {
    const { buffers } = this;
    if (step.op === "clear") return (encoder) => encoder.clearBuffer(buffers[step.buffer], 0, step.size);
    if (step.op === "copy") {
      const { source, sourceOffset, target, targetOffset, size } = step;
      return (encoder) =>
        encoder.copyBufferToBuffer(buffers[source], sourceOffset, buffers[target], targetOffset, size);
    }
    const entries = step.bindings.map(({ binding, buffer, offset, size }) => ({
      binding,
      resource: buffer === "report" ? { buffer: this.#report } : { buffer: buffers[buffer], offset, size },
    }));
    if (step.uniforms.length) {
      const data = new ArrayBuffer(16 * Math.ceil(step.uniforms.length / 4));
      step.uniforms.forEach(({ type, value }, k) => (new WORDS[type](data)[k] = Number(value)));
      const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
      entries.push({ binding: 0, resource: { buffer: this.#buffer(data.byteLength, usage, data) } });
    }
    const pipeline = pipelines[step.shader];
    const group = this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    return (encoder) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(...step.workgroups);
      pass.end();
    };
  }

  /** By buffer, the bytes with which this run starts. */
  #uploads(inputs) {
    const uploads = new Map();
    const bytesOf = (k) => {
      if (!uploads.has(k)) {
        uploads.set(k, new Uint8Array(this.manifest.buffers[k].size));
        if (this.#contents[k]) uploads.get(k).set(new Uint8Array(this.#contents[k]));
      }
      return uploads.get(k);
    };
    this.manifest.buffers.forEach(({ reset }, k) => reset && bytesOf(k));
    for (const view of this.manifest.inputs) {
      const array = Object.hasOwn(inputs, view.name) ? inputs[view.name] : undefined;
      const kind = array?.[Symbol.toStringTag];
      const wanted = ARRAYS[view.dtype].name;
      if (!kind || (kind !== wanted && kind !== ALSO[view.dtype]) || array.length !== count(view)) {
        const given = kind ? `${kind}(${array.length})` : typeof array;
        throw new TypeError(
          `"${view.name}" must be a ${wanted}(${count(view)}) for the shape [${view.shape}], not ${given}`,
        );
      }
      const whole = bytesOf(view.buffer);
      const flat = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      forEachRun(view, (at, position, size) => whole.set(flat.subarray(position, position + size), at));
    }
    return uploads;
  }

  async #run(uploads) {
    const { device, manifest } = this;
    const wanted = [this.#report, ...manifest.outputs.map((view) => this.buffers[view.buffer])];
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const staging = [];
    try {
      await checked(device, () => {
        for (const [k, bytes] of uploads) device.queue.writeBuffer(this.buffers[k], 0, bytes);
        const encoder = device.createCommandEncoder();
        encoder.clearBuffer(this.#report);
        for (const step of this.#steps) step(encoder);
        for (const buffer of wanted) {
          staging.push(device.createBuffer({ size: buffer.size, usage }));
          encoder.copyBufferToBuffer(buffer, 0, staging.at(-1), 0, buffer.size);
        }
        device.queue.submit([encoder.finish()]);
      });
      await unlessLost(device, Promise.all(staging.map((buffer) => buffer.mapAsync(GPUMapMode.READ))));
      const [report, ...results] = staging.map((buffer) => buffer.getMappedRange());
      this.#throwReported(report);
      return Object.fromEntries(manifest.outputs.map((view, k) => [view.name, gathered(view, results[k])]));
    } finally {
      for (const buffer of staging) buffer.destroy();
    }
  }

  /** A `raise` in a kernel becomes an Error with the name of Python's exception. */
  #throwReported(report) {
    const [taken, shader, site] = new Uint32Array(report);
    if (!taken) return;
    const { type, message, values } = this.manifest.shaders[shader].errors[site - 1];
    const words = values.map((each, k) => [each, new WORDS[each](report)[this.manifest.report.valuesAt + k]]);
    const text = message.replace(/\{\{|\}\}|\{[^}]*\}/g, (field) =>
      field === "{{" || field === "}}" ? field[0] : shown(...words.shift(), field),
    );
    throw Object.assign(new Error(text), { name: type });
  }
}

/** About as Python shows it. Of a format spec, only the decimals count. */
function shown(type, value, field) {
  const decimals = field.match(/\.(\d\d?)f\}/);
  if (decimals) return value.toFixed(decimals[1]);
  if (type === "bool") return value ? "True" : "False";
  for (let digits = 1; type === "f32" && digits < 10; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}

function count({ shape }) {
  return shape.reduce((product, length) => product * length, 1);
}

function gathered(view, data) {
  const array = new ARRAYS[view.dtype](count(view));
  const [whole, flat] = [new Uint8Array(data), new Uint8Array(array.buffer)];
  forEachRun(view, (at, position, size) => flat.set(whole.subarray(at, at + size), position));
  return array;
}

/** Calls `visit(byte in the buffer, byte in C order, size)` for each contiguous stretch of a view. */
function forEachRun({ dtype, shape, strides, offset }, visit) {
  let rank = shape.length;
  let size = ARRAYS[dtype].BYTES_PER_ELEMENT;
  while (rank && (strides[rank - 1] === size || shape[rank - 1] === 1)) size *= shape[--rank];
  let position = 0;
  const walk = (axis, at) => {
    if (axis < rank) {
      for (let k = 0; k < shape[axis]; k++) walk(axis + 1, at + k * strides[axis]);
    } else {
      visit(at, position, size);
      position += size;
    }
  };
  walk(0, offset);
}
