// The object that `load` gives, and its arrays. index.d.ts describes both.
import { bind, described } from "./arguments.js";
import { Host } from "./host.js";
import { capture, draw } from "./images.js";
import { error } from "./python.js";
import { Queue } from "./queue.js";
import { View, ceilTo, shown } from "./views.js";

const DTYPES = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  complex64: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};
const INFERRED = { Float16Array: "float16", Uint8ClampedArray: "uint8" };
const dtypeOf = (data) => {
  const tag = data?.[Symbol.toStringTag];
  return INFERRED[tag] ?? tag?.replace("Array", "").replace("Big", "").toLowerCase();
};

export async function open(library, { device, base, read = download } = {}) {
  const bytes = async ({ name, url }) => {
    const where = base ? new URL(name, new URL(base, globalThis.location?.href)) : url;
    try {
      return await new Response(await read(where)).arrayBuffer();
    } catch (cause) {
      throw new Error(`${name} could not be read from ${String(where).slice(0, 200)}: ${cause.message}`, { cause });
    }
  };
  const weights = library.weights && tensorsIn(await bytes(library.weights));
  const gpu = await gpuFor(library, device);
  return new Gpu(library, new Queue(gpu, bytes), weights, !device);
}

async function download(url) {
  const files = url.protocol === "file:" && globalThis.process?.getBuiltinModule?.("node:fs/promises");
  if (files) return files.readFile(url);
  const response = await fetch(url);
  // A development server may answer with its start page.
  if (response.ok && !response.headers.get("content-type")?.includes("html")) return response.arrayBuffer();
  throw new Error(response.ok ? "the server sent a page in its place" : `status ${response.status}`);
}

async function gpuFor({ features, limits }, device) {
  const source = device ?? (await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" }));
  if (!source) throw new Error("WebGPU is not available: it needs https or localhost, and in Node a `device`");
  const lacking = features.filter((each) => !source.features.has(each));
  for (const [name, amount] of Object.entries(limits)) {
    if (source.limits[name] < amount) lacking.push(`${name} of ${amount} (it has ${source.limits[name]})`);
  }
  if (lacking.length) throw error("DeviceError", `these kernels need what this device lacks: ${lacking.join(", ")}`);
  const { maxBufferSize, maxStorageBufferBindingSize } = source.limits;
  const requiredLimits = { ...limits, maxBufferSize, maxStorageBufferBindingSize };
  return device ?? source.requestDevice({ requiredFeatures: features, requiredLimits });
}

function tensorsIn(file) {
  try {
    const start = 8 + new DataView(file).getUint32(0, true);
    const { __metadata__, ...header } = JSON.parse(new TextDecoder().decode(new Uint8Array(file, 8, start - 8)));
    const opened = ({ data_offsets: [low, high], ...rest }) => ({
      ...rest,
      bytes: new Uint8Array(file, start + low, high - low),
    });
    return new Map(Object.entries(header).map(([name, entry]) => [name, opened(entry)]));
  } catch (cause) {
    throw new Error("weights.safetensors is damaged or cut short", { cause });
  }
}

/** For each array, its view, its queue, and the set of all that its library has not yet freed. */
const held = new WeakMap();
const collector = new FinalizationRegistry(free);

function free(own) {
  if (!own.alive.delete(own)) return;
  own.queue.soon(() => {
    own.isReleased = true;
    own.queue.release(own.view.memory);
  });
}

function opened(array, name = "this array", queue) {
  const own = held.get(array);
  if (own && !own.alive.has(own)) throw new Error(`${name} was destroyed`);
  if (own && queue && own.queue !== queue)
    throw new Error(`${name} is from another \`load\`; share it with \`fromBuffer\``);
  return own;
}

class GpuArray {
  /** It takes over one use of the view's memory. */
  constructor(own, dtype) {
    Object.assign(this, { shape: Object.freeze([...own.view.shape]), dtype, size: own.view.size });
    held.set(Object.freeze(this), own);
    own.alive.add(own);
    collector.register(this, own, this);
  }

  get buffer() {
    const { view, queue } = opened(this);
    view.memory.isShared = true;
    queue.submit();
    return view.memory.buffer;
  }

  async read() {
    const { view, queue } = opened(this);
    return new (DTYPES[this.dtype] ?? Uint8Array)(
      await queue.inTurn(() => queue.download(view.memory, 0, view.nbytes)),
    );
  }

  write(data) {
    const { view, queue } = opened(this);
    const bytes = bytesOf(data, this.dtype);
    if (bytes.length !== view.nbytes) {
      throw new RangeError(
        `the shape ${shown(this.shape)} has ${view.size} elements, not ${bytes.length / view.itemsize}`,
      );
    }
    queue.check();
    const kept = queue.busy ? bytes.slice() : bytes;
    queue.soon(() => queue.upload(view.memory, kept));
  }

  reshape(shape) {
    const own = opened(this);
    const view = own.view.reshape(...checkedShape(shape));
    view.memory.users++;
    return new GpuArray({ ...own, view }, this.dtype);
  }

  destroy() {
    collector.unregister(this);
    free(held.get(this));
  }
}

function checkedShape(shape) {
  if (Array.isArray(shape) && shape.every(Number.isSafeInteger)) return [...shape];
  throw new TypeError(`a shape is a list of integers, not ${Array.isArray(shape) ? `[${shape}]` : described(shape)}`);
}

function shapeOf(list) {
  if (!list.some(Array.isArray)) return [list.length];
  const rows = list.map((row) => (Array.isArray(row) ? shapeOf(row) : []));
  if (rows.some((row) => `${row}` !== `${rows[0]}`)) throw new RangeError("the rows of this list differ in length");
  return [list.length, ...rows[0]];
}

function bytesOf(data, dtype) {
  const Type = DTYPES[dtype];
  if (Array.isArray(data) && Type && !dtype.includes("float16")) {
    const items = data.flat(Infinity);
    const odd = items.findIndex((x) => !["number", "bigint", "boolean"].includes(typeof x));
    if (odd >= 0) throw new TypeError(`a list for ${dtype} must hold numbers, not ${described(items[odd])}`);
    data = Type.from(items, Type.name.startsWith("Big") ? BigInt : Number);
    const lost = /int|bool/.test(dtype) ? items.findIndex((x, k) => x != data[k]) : -1;
    if (lost >= 0) throw new RangeError(`${items[lost]} does not fit in ${dtype}`);
  }
  if (!ArrayBuffer.isView(data) || (Type && dtypeOf(data) !== dtype && data[Symbol.toStringTag] !== Type.name)) {
    throw new TypeError(`the data for ${dtype} must be a ${Type?.name ?? "typed array"}, not ${described(data)}`);
  }
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

class Gpu {
  #alive = new Set();
  #borrowed = new WeakMap();
  #queue;
  #shared;
  #records;
  #ownsDevice;

  constructor({ kernels, state, records, gather }, queue, weights, ownsDevice) {
    [this.#queue, this.#records, this.#ownsDevice] = [queue, records, ownsDevice];
    const stateView = (name) => {
      const own = held.get(this.state[name]); // a call from before its `destroy` may still use it
      if (own.isReleased) throw new Error(`\`${name}\` was destroyed`);
      return own.view;
    };
    this.#shared = { queue, gather, state: stateView };
    Object.assign(this, { device: queue.device, kernels: Object.create(null), state: Object.create(null) });
    for (const [name, signatures] of Object.entries(kernels))
      this.kernels[name] = (...args) => this.#call(name, signatures, args);
    for (const [name, dtype, shape] of state) {
      const array = (this.state[name] = this.#empty(shape, dtype));
      const { view } = held.get(array);
      const { bytes, shape: stored } = weights.get(name) ?? {};
      if (bytes?.length !== view.nbytes || !`${stored},`.startsWith(shape.length ? `${shape},` : "")) {
        throw new Error(`weights.safetensors has no \`${name}\` of ${dtype} with the shape ${shown(shape)}`);
      }
      queue.upload(view.memory, bytes);
    }
    Object.freeze(this.state);
  }

  #wrap(view, dtype) {
    return new GpuArray({ view, queue: this.#queue, alive: this.#alive }, dtype);
  }

  #layout(shape, dtype) {
    const size = dtype === "complex64" ? 8 : (DTYPES[dtype]?.BYTES_PER_ELEMENT ?? this.#records[dtype]);
    if (size > 0) return new View(null, checkedShape(shape), size);
    throw new TypeError(
      `a dtype is one of ${Object.keys({ ...DTYPES, ...this.#records }).join(", ")}, not ${described(dtype)}`,
    );
  }

  #empty(shape, dtype) {
    const view = this.#layout(shape, dtype);
    this.#queue.check();
    view.memory = this.#queue.allocate(view.nbytes);
    return this.#wrap(view, dtype);
  }

  /** Runs host code in its turn, and frees what that made. */
  #run(code) {
    return this.#queue.inTurn(async () => {
      const host = new Host(this.#shared);
      try {
        return await code(host);
      } finally {
        host.keepOnly();
        await this.#queue.settle();
      }
    });
  }

  async #call(name, signatures, args) {
    const [{ code, result }, inputs] = bind(
      name,
      signatures,
      args,
      (x, label) => opened(x, `\`${label}\``, this.#queue)?.view,
    );
    const made = [];
    const isWhole = ({ memory, nbytes, contiguous, offset }) =>
      contiguous &&
      !offset &&
      (nbytes === memory.bytes || inputs.some((x) => x.memory === memory && x.nbytes === nbytes));
    const finish =
      (host) =>
      (view, dtype, inner = []) => {
        const { memory, shape } = isWhole(view) ? view : host.copied(view, false);
        memory.users++;
        return made[
          made.push(this.#wrap(Object.assign(this.#layout([...shape, ...inner], dtype), { memory }), dtype)) - 1
        ];
      };
    try {
      return await this.#run(async (host) => result(await code(host, ...inputs), finish(host)));
    } catch (reason) {
      made.forEach((each) => each.destroy());
      throw reason;
    }
  }

  array(data, shape, dtype = Array.isArray(data) ? "float32" : dtypeOf(data)) {
    if (!Array.isArray(data) && !ArrayBuffer.isView(data))
      throw new TypeError(`\`array\` takes a typed array or a list, not ${described(data)}`);
    const { itemsize } = this.#layout([], dtype);
    if (Array.isArray(data) && dtype !== "complex64") shape ??= shapeOf(data);
    const array = this.#empty(shape ?? [bytesOf(data, dtype).length / itemsize], dtype);
    try {
      array.write(data);
    } catch (reason) {
      array.destroy();
      throw reason;
    }
    return array;
  }

  zeros(shape, dtype = "float32") {
    const array = this.#empty(shape, dtype);
    const { memory, nbytes } = held.get(array).view;
    this.#queue.soon(() => this.#queue.clear(memory, nbytes));
    return array;
  }

  fromBuffer(buffer, shape, dtype = "float32") {
    const view = this.#layout(shape, dtype);
    if ((buffer?.usage & 140) !== 140)
      throw new TypeError("`fromBuffer` needs a GPUBuffer for STORAGE, COPY_SRC and COPY_DST");
    if (ceilTo(view.nbytes, 4) > buffer.size)
      throw new RangeError(`${view.nbytes} bytes do not fit in a buffer of ${buffer.size}`);
    const own = [...this.#alive].find((each) => each.view.memory.buffer === buffer)?.view.memory;
    view.memory = own ?? this.#borrowed.get(buffer) ?? { buffer, users: 0, isShared: true };
    if (!own) this.#borrowed.set(buffer, view.memory);
    view.memory.users++;
    return this.#wrap(view, dtype);
  }

  fromImage(source) {
    this.#queue.check();
    const [shape, fill] = capture(this.#queue, source);
    const array = this.#empty(shape, "uint8");
    const { view } = held.get(array);
    this.#run((host) => fill(host, view)).catch((reason) => this.#queue.fail(reason));
    return array;
  }

  async draw(array, canvas) {
    const own = opened(array, "the image", this.#queue);
    if (!own) throw new TypeError(`\`draw\` takes an array, not ${described(array)}`);
    return this.#queue.inTurn(() => draw(this.#queue, own.view, array.dtype, canvas));
  }

  async synchronize() {
    await this.#queue.inTurn(() => this.#queue.download(null, 0, 0));
  }

  stats() {
    return { ...this.#queue.stats };
  }

  destroy() {
    this.#alive.forEach(free);
    const close = () => {
      this.#queue.close();
      if (this.#ownsDevice) this.device.destroy();
    };
    return this.#queue.inTurn(close).catch(close);
  }
}
