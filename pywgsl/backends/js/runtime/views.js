// Arrays as host code sees them, with NumPy's views. Strides and offsets are in bytes.
import { raise } from "./python.js";

export const ALIGNMENT = 256;
export const floorTo = (n, unit) => Math.floor(n / unit) * unit;
export const ceilTo = (n, unit) => Math.ceil(n / unit) * unit;
export const product = (shape) => shape.reduce((a, b) => a * b, 1);
export const shown = (shape) => `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;
export const slice = (start = null, stop = null, step = null) => ({ start, stop, step });

export class View {
  constructor(memory, shape, itemsize, strides, offset = 0) {
    if (shape.some((n) => n < 0)) raise("ValueError", `a shape cannot be negative: ${shown(shape)}`);
    if (shape.some((n) => n >= 2 ** 31)) {
      raise("DeviceError", `an array of shape ${shown(shape)} is more than a 32-bit index can reach`);
    }
    strides ??= shape.map((_, axis) => product(shape.slice(axis + 1).map((n) => n || 1)) * itemsize);
    Object.assign(this, { memory, shape, itemsize, strides, offset, size: product(shape) });
  }

  /** Another view of the same memory. */
  with(shape, strides, offset = this.offset, itemsize = this.itemsize) {
    return new View(this.memory, shape, itemsize, strides, offset);
  }

  get nbytes() {
    return this.size * this.itemsize;
  }

  get contiguous() {
    const { strides } = this.with(this.shape);
    return !this.size || this.shape.every((n, axis) => n === 1 || strides[axis] === this.strides[axis]);
  }

  get isBroadcast() {
    return this.size > 0 && this.shape.some((n, axis) => n > 1 && !this.strides[axis]);
  }

  /** Its first byte rounded down to a multiple of `unit`, and the one after its last. */
  span(unit) {
    if (!this.size) return [0, 0];
    const reach = (pick) => this.shape.reduce((at, n, k) => at + pick(0, (n - 1) * this.strides[k]), this.offset);
    return [floorTo(reach(Math.min), unit), reach(Math.max) + this.itemsize];
  }

  /** Each part is an int, a `slice`, or null for a new axis. */
  index(...parts) {
    const [shape, strides] = [[], []];
    let [axis, offset] = [0, this.offset];
    for (const part of parts) {
      const [length, stride] = [this.shape[axis], this.strides[axis]];
      const wrapped = (k) => (k < 0 ? k + length : k);
      if (typeof part === "number") {
        if (part < -length || part >= length) {
          raise("IndexError", `index ${part} is out of range for axis ${axis}, whose length is ${length}`);
        }
        offset += wrapped(part) * stride;
      } else if (part) {
        const step = part.step ?? 1;
        if (!step) raise("ValueError", "slice step cannot be zero");
        const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
        const bound = (k, end) => (k === null ? end : Math.min(Math.max(wrapped(k), low), high));
        const [start, stop] = [bound(part.start, step > 0 ? low : high), bound(part.stop, step > 0 ? high : low)];
        shape.push(Math.max(Math.ceil((stop - start) / step), 0));
        strides.push(step * stride);
        if (shape.at(-1)) offset += start * stride;
      } else {
        shape.push(1);
        strides.push(0);
      }
      if (part !== null) axis++;
    }
    return this.with([...shape, ...this.shape.slice(axis)], [...strides, ...this.strides.slice(axis)], offset);
  }

  reshape(...wanted) {
    const known = -product(wanted);
    const canInfer = known > 0 && wanted.indexOf(-1) === wanted.lastIndexOf(-1);
    const shape = wanted.map((n) => (n === -1 && canInfer ? Math.floor(this.size / known) : n));
    if (product(shape) !== this.size || shape.some((n) => n < 0)) {
      raise("ValueError", `an array of ${this.size} elements cannot take the shape ${shown(wanted)}`);
    }
    if (this.contiguous) return this.with(shape);
    const axes = this.shape.map((n, k) => [n, this.strides[k]]).filter(([n]) => n !== 1);
    let [left, stride, strides] = [1, this.itemsize, []];
    for (const length of [...shape].reverse()) {
      while (left % length) {
        const [more, step] = axes.pop();
        if (left === 1) stride = step;
        else if (step !== stride * left)
          raise("ValueError", `this view cannot take the shape ${shown(shape)} without a copy`);
        left *= more;
      }
      strides.unshift(stride);
      [left, stride] = [left / length, stride * length];
    }
    return this.with(shape, strides);
  }

  transpose(...order) {
    const picked = (values) => order.map((axis) => values.at(axis));
    if (new Set(picked(order.map((_, k) => k)).concat(undefined)).size <= order.length) {
      raise("ValueError", `${shown(order)} is not an order of ${order.length} axes`);
    }
    return this.with(picked(this.shape), picked(this.strides));
  }

  broadcastTo(...shape) {
    const added = shape.length - this.shape.length;
    if (added < 0 || this.shape.some((n, k) => n !== 1 && n !== shape[added + k])) {
      raise("ValueError", `the shape ${shown(this.shape)} cannot be broadcast to ${shown(shape)}`);
    }
    return this.with(
      shape,
      shape.map((_, k) => (k < added || this.shape[k - added] === 1 ? 0 : this.strides[k - added])),
    );
  }

  /** The same bytes, as elements of another size. */
  view(itemsize) {
    if (itemsize === this.itemsize) return this;
    const length = (this.shape.at(-1) * this.itemsize) / itemsize;
    if (length % 1 || (this.shape.at(-1) > 1 && this.strides.at(-1) !== this.itemsize)) {
      raise("ValueError", `this view needs a contiguous last axis whose bytes divide by ${itemsize}`);
    }
    return this.with(
      [...this.shape.slice(0, -1), length],
      [...this.strides.slice(0, -1), itemsize],
      this.offset,
      itemsize,
    );
  }

  field(offset, itemsize) {
    return this.with(this.shape, this.strides, this.offset + offset, itemsize);
  }

  matching(what, shape) {
    if (`${shape}` === `${this.shape}`) return this;
    raise("ValueError", `${what} must have the shape ${shown(shape)}, not ${shown(this.shape)}`);
  }

  isSame(other) {
    const layout = (x) => `${[x.offset, x.itemsize, x.shape, x.strides.filter((_, k) => x.shape[k] > 1)]}`;
    return this.memory === other.memory && layout(this) === layout(other);
  }

  isUnshared(...others) {
    return others.every((other) => other.memory !== this.memory);
  }

  isApart(other) {
    return this.isUnshared(other) || this.isSame(other);
  }
}

/** Halves arrays until each spans `most` bytes at most. Axes with the same letter are cut alike. */
export function pieces(arrays, labels, most) {
  let best = { bytes: 0 };
  arrays.forEach((x, k) => {
    const [low, high] = x.span(ALIGNMENT);
    [...labels[k]].forEach((letter, axis) => {
      const [length, bytes] = [x.shape[axis], Math.abs(x.strides[axis]) * x.shape[axis]];
      if (high - low > most && letter !== "." && length > 1 && bytes > best.bytes) best = { bytes, letter, length };
    });
  });
  if (!best.bytes) return [arrays];
  const middle = floorTo(best.length / 2, ALIGNMENT) || floorTo(best.length / 2, 1);
  return [slice(0, middle), slice(middle)].flatMap((half) => {
    const cut = (x, axis) => (axis < 0 ? x : x.index(...Array(axis).fill(slice()), half));
    return pieces(
      arrays.map((x, k) => cut(x, labels[k].indexOf(best.letter))),
      labels,
      most,
    );
  });
}
