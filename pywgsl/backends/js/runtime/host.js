// What host code gets as `gpu`: it makes arrays and launches shaders, during one call.
import { fit, raise } from "./python.js";
import { ALIGNMENT, View, ceilTo, floorTo, pieces, shown } from "./views.js";

const [MAX_COLUMNS, COPY_AXES] = [65535, 12];
const WORDS = { f32: "setFloat32", i32: "setInt32", u32: "setUint32" };

export class Host {
  #made = new Set();

  /** `shared` has the `queue`, the `state` by name, and the host code of the kernel `gather`. */
  constructor(shared) {
    Object.assign(this, shared, { shared, limits: shared.queue.device.limits });
  }

  /** Frees the arrays that this call has made, but for those in the arguments. */
  keepOnly(...values) {
    const kept = new Set(values.flat(2).map((each) => each?.memory));
    for (const memory of this.#made) {
      if (!kept.has(memory) && this.#made.delete(memory)) this.queue.release(memory);
    }
  }

  /** Runs other host code, whose results then belong to this call. */
  call(code, ...args) {
    const inner = new Host(this.shared);
    const finish = (result) => {
      inner.keepOnly(result);
      inner.#made.forEach((memory) => this.#made.add(memory));
      return result;
    };
    const fail = (reason) => {
      finish();
      throw reason;
    };
    try {
      const result = code(inner, ...args);
      return result instanceof Promise ? result.then(finish, fail) : finish(result);
    } catch (reason) {
      fail(reason);
    }
  }

  #allocate(bytes) {
    const memory = this.queue.allocate(bytes);
    this.#made.add(memory);
    return memory;
  }

  /** It has no memory, and only serves to work out the strides of views. */
  phantom(shape) {
    return new View(null, shape, 1);
  }

  empty(shape, itemsize) {
    const array = new View(null, shape, itemsize);
    return Object.assign(array, { memory: this.#allocate(array.nbytes) });
  }

  zeros(shape, itemsize) {
    const array = this.empty(shape, itemsize);
    this.queue.clear(array.memory, array.nbytes);
    return array;
  }

  /** What `make` gives for `x` with its axes in the order in which they lie, put back in order. */
  #laidLike(x, make) {
    const axes = x.shape.map((_, k) => k);
    if (x.contiguous || x.isBroadcast) return make(x);
    const order = [...axes].sort((a, b) => Math.abs(x.strides[b]) - Math.abs(x.strides[a]));
    return make(x.transpose(...order)).transpose(...axes.map((k) => order.indexOf(k)));
  }

  unset(x, itemsize) {
    return this.#laidLike(x, ({ shape }) => this.empty(shape, itemsize));
  }

  zeroed(x, itemsize) {
    return this.#laidLike(x, ({ shape }) => this.zeros(shape, itemsize));
  }

  copied(x, keepsOrder) {
    if (keepsOrder) return this.#laidLike(x, (each) => this.copied(each, false));
    const copy = this.empty(x.shape, x.itemsize);
    if (x.contiguous && !(x.offset % 4)) this.queue.copy(x.memory, x.offset, copy.memory, 0, x.nbytes);
    else if (x.size) this.#gather(x, copy);
    return copy;
  }

  #gather(x, copy) {
    const unit = [4, 2, 1].find((n) => [x.offset, x.itemsize, ...x.strides].every((each) => each % n === 0));
    const axes = [[x.itemsize / unit, unit]]; // the fastest first, and as few as will do
    for (let k = x.shape.length - 1; k >= 0; k--) {
      const last = axes.at(-1);
      if (last[0] === 1) axes[axes.length - 1] = [x.shape[k], x.strides[k]];
      else if (x.strides[k] === last[0] * last[1]) last[0] *= x.shape[k];
      else if (x.shape[k] > 1) axes.push([x.shape[k], x.strides[k]]);
    }
    if (axes.length > COPY_AXES) raise("DeviceError", `a view of shape ${shown(x.shape)} has too many axes to copy`);
    const words = ({ memory }, low, high) => new View(memory, [Math.ceil((high - low) / 4)], 4, null, low);
    const listed = (part) => Array.from(Array(COPY_AXES), (_, k) => axes[k]?.[part] ?? 1);
    const [low, high] = x.span(ALIGNMENT);
    const arrays = [words(x, low, high), words(copy, 0, x.nbytes)];
    this.gather(this, ...arrays, x.offset - low, x.nbytes, unit, axes.length, ...listed(0), ...listed(1));
  }

  packed(x) {
    return x.contiguous ? x : this.copied(x, false);
  }

  apart(x, other) {
    return x.isApart(other) ? x : this.copied(x, false);
  }

  unshared(x, ...others) {
    return x.isUnshared(...others) ? x : this.copied(x, true);
  }

  /** A copy with the same strides, of all the bytes that it spans. */
  saved(x) {
    if (!x) return null;
    const [low, high] = x.span(4);
    const copy = new View(this.#allocate(high - low), x.shape, x.itemsize, x.strides, x.offset - low);
    this.restore(copy, x);
    return copy;
  }

  restore(x, source) {
    if (!x || !source || x.memory === source.memory) return;
    const [low, high] = x.span(4);
    this.queue.copy(source.memory, source.span(4)[0], x.memory, low, high - low);
  }

  pieces(labels, ...arrays) {
    return pieces(arrays, labels, floorTo(this.queue.largestBinding, 4));
  }

  /** Waits for the device, and gives the scalars of an element. `Type` is a class of typed arrays. */
  async fetch(x, position, Type) {
    return new Type(await this.queue.download(x.memory, x.offset + position * x.itemsize, x.itemsize));
  }

  /** An array of rank 0 that holds these scalars. */
  async constant(scalars) {
    const array = this.empty([], scalars.byteLength);
    await this.queue.settle();
    this.queue.upload(array.memory, new Uint8Array(scalars.buffer));
    return array;
  }

  /** `count` is that of the loop, or an array with the counts of workgroups. */
  launch({ name, writes = [], collects = [], forms }, count, numbers, arrays) {
    const names = Object.keys(arrays);
    const refuse = (type, text) => raise(type, `in \`${name}\`, ${text}`);
    const clashes = writes.flatMap((a) =>
      names.filter((b) => a !== b && !arrays[a].isUnshared(arrays[b])).map((b) => [a, b]),
    );
    const isPlain = (x) => x.contiguous && x.span(1)[0] % ALIGNMENT === 0;
    const form = forms.find(
      ({ strided = {}, together = [], small = {} }) =>
        names.every((x) => (strided[x] > 0 || isPlain(arrays[x])) && !(arrays[x].nbytes > small[x])) &&
        clashes.every((pair) => together.some((group) => pair.every((x) => group.includes(x)))),
    );
    if (!form) refuse("ValueError", `${clashes[0].map((x) => `\`${x}\``).join(" and ")} share memory; pass a copy`);
    for (const x of writes) {
      if (arrays[x].isBroadcast && !collects.includes(x))
        refuse("ValueError", `\`${x}\` is written, but is a broadcast view`);
    }
    if (count <= 0) return;

    const [placed, moved] = [{}, []];
    for (const x of names.filter(
      (each) => Object.hasOwn(form.strided ?? {}, each) || form.bindings.some(([y]) => y === each),
    )) {
      const group = form.together?.find((each) => each.includes(x)) ?? [x];
      if (!Object.hasOwn(placed, x)) this.#place(group, arrays, form, placed, moved, refuse);
    }
    let workgroups = count;
    if (typeof count === "number") {
      const groups = Math.ceil(form.threads(count, numbers) / (form.grouped ? 1 : form.workgroupSize));
      const rows = Math.ceil(groups / MAX_COLUMNS);
      workgroups = [Math.ceil(groups / rows), rows];
      if (Math.max(count, workgroups[0] * rows * (form.grouped ? 1 : form.workgroupSize)) >= 2 ** 31) {
        refuse("DeviceError", `a loop of ${count} is more than a 32-bit index can count`);
      }
    }
    const program = this.queue.program(form);
    const fields = form.uniforms?.(count, numbers, placed, program.number);
    const uniforms = fields && new DataView(new ArrayBuffer(4 * fields.length));
    fields?.forEach(([field, type, value], k) => {
      const fits = type === "f32" || value === (type === "i32" ? value | 0 : value >>> 0);
      uniforms[WORDS[type]](4 * k, fits ? value : fit(value, type, `\`${field}\` in \`${name}\``), true);
    });
    for (const { memory, low, bytes, arena, at } of moved) this.queue.copy(memory, low, arena, at, bytes);
    const bound = form.bindings.map(([x]) => placed[x].binding);
    this.queue.add({ program, uniforms: uniforms?.buffer, bound, workgroups }, ...names.map((x) => arrays[x].memory));
    for (const { memory, low, bytes, arena, at } of moved) {
      if (writes.some((x) => arrays[x].memory === memory)) this.queue.copy(arena, at, memory, low, bytes);
    }
    for (const arena of new Set(moved.map((each) => each.arena))) {
      this.#made.delete(arena);
      this.queue.release(arena);
    }
  }

  /**
   * Finds one binding for a group of arrays. If they lie in several buffers, or in one that ends
   * within a vector that the shader may load, they are moved to a buffer of their own meanwhile.
   */
  #place(group, arrays, form, placed, moved, refuse) {
    const spans = new Map();
    for (const array of group.map((x) => arrays[x]).filter((each) => each.size)) {
      const [low, high] = array.span(ALIGNMENT);
      const known = spans.get(array.memory) ?? { memory: array.memory, low, high };
      spans.set(array.memory, { ...known, low: Math.min(low, known.low), high: Math.max(high, known.high) });
    }
    let total = 0;
    for (const span of spans.values()) {
      Object.assign(span, { at: ceilTo(total, ALIGNMENT), bytes: span.high - span.low });
      total = span.at + span.bytes;
    }
    const most = Math.min(this.queue.largestBinding, 2 ** 31 - ALIGNMENT);
    if (total > most) {
      refuse(
        "DeviceError",
        `\`${group[0]}\` spans ${total} bytes, over this device's maxStorageBufferBindingSize of ${most}`,
      );
    }
    let [{ memory, low } = { memory: arrays[group[0]].memory, low: 0 }] = spans.values();
    const size = ceilTo(total || 1, 16);
    if (spans.size > 1 || low + size > memory.buffer.size) {
      [memory, low] = [this.#allocate(size), 0];
      moved.push(...[...spans.values()].map((span) => ({ ...span, arena: memory })));
    }
    for (const x of group) {
      const { shape, strides, offset, size: count } = arrays[x];
      const [span, unit] = [spans.get(arrays[x].memory), form.strided?.[x]];
      const steps = [
        count ? offset - span.low + span.at : 0,
        ...strides.map((n, k) => (count && shape[k] > 1 ? n : 0)),
      ];
      if (steps.some((n) => n % unit)) refuse("ValueError", `the elements of \`${x}\` are not aligned`);
      const [first, ...rest] = steps.map((n) => n / unit);
      placed[x] = { offset: first, strides: rest, binding: { buffer: memory.buffer, offset: low, size } };
    }
  }

  print(text) {
    const lines = ((this.shared.line ?? "") + text).split("\n");
    this.shared.line = lines.pop();
    for (const line of lines) console.log("%s", line);
  }
}
