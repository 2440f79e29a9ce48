// The other side of `encoded` and `decoded` in node.py. It runs in Node and in a page.
const CLASSES = {
  bool: Uint8Array, uint8: Uint8Array, int8: Int8Array, int16: Int16Array, uint16: Uint16Array,
  float16: Uint16Array, bfloat16: Uint16Array, int32: Int32Array, uint32: Uint32Array,
  int64: BigInt64Array, uint64: BigUint64Array, float32: Float32Array, complex64: Float32Array,
};

export function decoded(value, gpu) {
  if (Array.isArray(value)) return value.map((each) => decoded(each, gpu));
  if (Object(value) !== value) return value;
  if (value.$ === "array") {
    const { buffer } = Uint8Array.from(atob(value.data), (letter) => letter.charCodeAt(0));
    return gpu.array(new CLASSES[value.dtype](buffer), value.shape, value.dtype);
  }
  if (value.$) return (value.$ === "bigint" ? BigInt : Number)(value.text);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, decoded(each, gpu)]));
}

export async function encoded(value) {
  if (typeof value === "bigint") return { $: "bigint", text: `${value}` };
  if (Object.is(value, -0)) return { $: "float", text: "-0" };
  if (typeof value === "number" && !Number.isSafeInteger(value)) return { $: "float", text: `${value}` };
  if (Object(value) !== value) return value ?? null;
  if (value.dtype && value.read) {
    const bytes = new Uint8Array((await value.read()).buffer);
    const data = btoa(Array.from(bytes, (each) => String.fromCharCode(each)).join(""));
    const isRecord = !CLASSES[value.dtype];
    return { $: "array", data, shape: isRecord ? [-1] : value.shape, dtype: isRecord ? "uint8" : value.dtype };
  }
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Promise.all(Array.from(value, encoded));
  return Object.fromEntries(await Promise.all(Object.entries(value).map(async ([key, x]) => [key, await encoded(x)])));
}
