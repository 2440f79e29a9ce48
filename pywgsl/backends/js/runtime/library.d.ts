// Kernels that pywgsl exported.
//
//   const gpu = await load();
//   const y = await gpu.kernels.name(gpu.array(new Float32Array([3, 4]), [2]));
//   console.log(await y.read());

declare global {
  // These merge with WebGPU's own types, where a project has them.
  interface GPUDevice {}
  interface GPUBuffer {}
}

/** The typed array for each dtype. Both kinds of 16-bit floats are held as their bits. */
export interface Data extends Records {
  bool: Uint8Array;
  int8: Int8Array;
  uint8: Uint8Array;
  int16: Int16Array;
  uint16: Uint16Array;
  int32: Int32Array;
  uint32: Uint32Array;
  int64: BigInt64Array;
  uint64: BigUint64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  /** Each real part, and then its imaginary part. */
  complex64: Float32Array;
}

export type DType = keyof Data;
export type Complex = { real: number; imag: number };
export type Shape = readonly number[];
export type List = readonly (number | bigint | boolean | List)[];
export type Values = ArrayBufferView | List;
type Plain = Exclude<DType, "bool" | "float16" | "bfloat16" | "complex64" | keyof Records>;
type DTypeOf<T> = T extends List
  ? "float32"
  : T extends Uint8ClampedArray
    ? "uint8"
    : { [D in Plain]: T extends Data[D] ? D : never }[Plain];

/** An array on the GPU, in C order. */
export interface GpuArray<D extends DType = DType> {
  readonly shape: Shape;
  readonly dtype: D;
  /** The number of elements. */
  readonly size: number;
  /** It holds the elements from its start, and has all the work that you have awaited. */
  readonly buffer: GPUBuffer;
  /** Waits for the work before it. It rejects if a kernel raised meanwhile. */
  read(): Promise<Data[D]>;
  /** Replaces all elements, after the calls before it. */
  write(data: Values): void;
  /** The same memory with another shape, of which one length may be -1. */
  reshape(shape: Shape): GpuArray<D>;
  /** Gives the memory back to the pool, once the calls before it are done. */
  destroy(): void;
}

export interface Gpu {
  readonly device: GPUDevice;
  /** Calls run in the order in which they are made, whether or not they are awaited. */
  readonly kernels: Kernels;
  /** The arrays that the kernels captured. They keep what is written to them. */
  readonly state: State;
  /** Uploads an array. By default a list is float32, with an axis for each level of nesting. */
  array<T extends Values>(data: T, shape?: Shape): GpuArray<DTypeOf<T>>;
  array<D extends DType>(data: Values, shape: Shape | undefined, dtype: D): GpuArray<D>;
  zeros<D extends DType = "float32">(shape: Shape, dtype?: D): GpuArray<NoInfer<D>>;
  /** Wraps a buffer of this device, whose usage has STORAGE, COPY_SRC and COPY_DST. */
  fromBuffer<D extends DType = "float32">(buffer: GPUBuffer, shape: Shape, dtype?: D): GpuArray<NoInfer<D>>;
  /** The RGBA bytes of an image, a video, a canvas or a frame, with the shape [height, width, 4]. */
  fromImage(source: object): GpuArray<"uint8">;
  /** Shows [h, w], [h, w, 3] or [h, w, 4], as bytes or floats from 0 to 1. It sizes the canvas. */
  draw(image: GpuArray<"uint8" | "float32">, canvas: { width: number; height: number }): Promise<void>;
  /** Waits for all work. It rejects if a kernel raised. */
  synchronize(): Promise<void>;
  stats(): Record<"buffers" | "bytes" | "pooledBuffers" | "pooledBytes" | "pipelines" | "submits", number>;
  /** Frees every array, and the device unless `load` was given it. */
  destroy(): Promise<void>;
}

export interface Options {
  /** A device to use instead of a new one. */
  device?: GPUDevice;
  /** The URL of the folder with the shaders and weights, if they are not beside this module. */
  base?: string | URL;
  /** Reads a file where `fetch` cannot. */
  read?: (url: URL) => ArrayBuffer | ArrayBufferView | Promise<ArrayBuffer | ArrayBufferView>;
}

export function load(options?: Options): Promise<Gpu>;
