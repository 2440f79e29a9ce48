// Python's numbers and texts. An int or a float is a number, an i64 or a u64 a bigint, a complex
// number { real, imag }, a vector an array, and a matrix an array of rows.

/** An Error with the name of a Python exception. */
export const error = (name, message, more) => Object.assign(new Error(message), { name }, more);

export function raise(name, message) {
  throw error(name, message);
}

/** `int(x)`. It also guards each result that could have lost digits. */
export function int(x) {
  const whole = Math.trunc(Number(x)) + 0;
  if (Number.isSafeInteger(whole)) return whole;
  long(x);
  raise("OverflowError", `${x} is past 2**53, where JavaScript's integers end`);
}

export function long(x) {
  if (x !== x) raise("ValueError", "cannot convert float NaN to integer");
  if (x === Infinity || x === -Infinity) raise("OverflowError", "cannot convert float infinity to integer");
  return BigInt(typeof x === "number" ? Math.trunc(x) : x);
}

export const float = (x) => Number(x) + 0;
export const u32 = (x) => Number(BigInt.asUintN(32, BigInt(x)));
export const u64 = (x) => BigInt.asUintN(64, x);

/** `x` as an integer of a type such as "u8". */
export function fit(x, type, subject) {
  const [whole, bits] = [long(x), Number(type.slice(1))];
  if ((type[0] === "i" ? BigInt.asIntN : BigInt.asUintN)(bits, whole) === whole) {
    return bits > 32 ? whole : Number(whole);
  }
  raise("OverflowError", `${subject ? `${subject} is ${x}, which` : x} does not fit in ${type}`);
}

export function mod(a, b) {
  if (!b) raise("ZeroDivisionError", "integer modulo by zero");
  const rest = a % b;
  return rest && rest < 0 !== b < 0 ? rest + b : rest;
}

export function floorDiv(a, b) {
  if (!b) raise("ZeroDivisionError", "integer division or modulo by zero");
  return typeof a === "bigint" ? (a - mod(a, b)) / b : Math.floor(a / b);
}

export const copySign = (x, sign) => (signBit(sign) ? -Math.abs(x) : Math.abs(x));
export const signBit = (x) => x < 0 || Object.is(x, -0);
export const floatMod = (a, b) => (!b || a % b !== a % b ? NaN : mod(a, b) || copySign(0, b));

export function floatFloorDiv(a, b) {
  if (!b) return a / b;
  const rest = a % b;
  const whole = (a - rest) / b - (rest && rest < 0 !== b < 0 ? 1 : 0);
  return whole === 0 ? copySign(0, a / b) : Math.round(whole);
}

export const floatPower = (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b);
export const round = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));
export const min = (a, b) => (a !== a || b < a ? b : a);
export const max = (a, b) => (a !== a || b > a ? b : a);
export const abs = (x) => (x < 0 ? -x : x);

// These take numbers or bigints, and give bigints.
const exactly =
  (f) =>
  (...args) =>
    f(...args.map(BigInt));
const count = (n) => (n < 0 || n > 4096 ? raise("ValueError", "the shift count is negative or too large") : n);
export const shiftLeft = exactly((a, n) => a << count(n));
export const shiftRight = exactly((a, n) => a >> count(n));
export const gcd = exactly((a, b) => (b ? gcd(b, a % b) : abs(a)));
export const lcm = exactly((a, b) => a && abs(a * b) / gcd(a, b));

export const power = exactly((a, n) => {
  if (n < 0) raise("ValueError", "an integer cannot be raised to a negative power");
  return abs(a) > 1 && n > 4096 ? raise("OverflowError", "the power is too large") : a ** n;
});

export const unsignedPower = exactly((a, n) =>
  n < 2 ? power(a, n) : u64(unsignedPower(u64(a * a), n / 2n) * a ** (n % 2n)),
);

export const isqrt = exactly((n) => {
  if (n < 0) raise("ValueError", "isqrt() argument must be nonnegative");
  let root = n;
  while (root * root > n) root = (root + n / root) / 2n;
  return root;
});

export const bitLength = (x) => (x ? abs(x).toString(2).length : 0);
export const binary = (x, bits) => BigInt.asUintN(bits, BigInt(x)).toString(2).padStart(bits, "0");

export function* range(start, stop, step) {
  if (!step) raise("ValueError", "range() arg 3 must not be zero");
  for (let k = start; step > 0 ? k < stop : k > stop; k += step) yield k;
}

export function index(k, length, subject) {
  if (-length <= k && k < length) return k < 0 ? k + length : k;
  raise("IndexError", `index ${k} is out of range for ${subject}, whose length is ${length}`);
}

/** A function of scalars, component by component. A scalar argument serves them all. */
export function each(f, ...args) {
  const parts = args.find(Array.isArray);
  return parts?.map((_, k) => each(f, ...args.map((x) => (Array.isArray(x) ? x[k] : x)))) ?? f(...args);
}

export const dot = (a, b) => a.reduce((total, x, k) => total + x * b[k], 0);
export const transpose = (m) => m[0].map((_, k) => m.map((row) => row[k]));
export const cross = (a, b) => [1, 2, 0].map((j, k) => a[j] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[j]);
export const equal = (a, b) => [each((x, y) => x === y, a, b)].flat(2).every(Boolean);

export const isSame = (a, b) => `${Object.values(Object(a))}|${a}` === `${Object.values(Object(b))}|${b}`;

export function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const size =
    exponent === 31 ? (fraction ? NaN : Infinity) : (fraction + (exponent > 0)) * 2 ** ((exponent || 1) - 15);
  return bits >> 15 ? -size : size;
}

export function matmul(a, b) {
  if (Array.isArray(a[0])) return a.map((row) => matmul(row, b));
  return Array.isArray(b[0]) ? transpose(b).map((column) => dot(a, column)) : dot(a, b);
}

export function determinant([row, ...rest]) {
  const minor = (k) => (rest.length ? determinant(rest.map((x) => x.filter((_, j) => j !== k))) : 1);
  return dot(
    row,
    row.map((_, k) => (-1) ** k * minor(k)),
  );
}

/** The bytes of some scalars, read as others. The types are classes of typed arrays. */
export const bitcast = (values, From, To) => [...new To(From.from(values).buffer)];

/** Python's `format`. `kind` is "int", "bool", "float", "f32" or "complex". */
export function format(value, kind, spec = "") {
  if (kind === "complex") {
    const [real, imag] = [value.real, value.imag].map((x) => format(x, "float", spec).replace(/\.0$/, ""));
    const both = `${real}${/^[-+]/.test(imag) ? "" : "+"}${imag}j`;
    return spec ? both : Object.is(value.real, 0) ? `${imag}j` : `(${both})`;
  }
  if (kind === "bool" && !spec) return value ? "True" : "False";
  const [, fill, align, sign, prefixed, zero, width, comma, places, type] =
    /^(?:(.)?([<>=^]))?([-+ ])?z?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?(.?)$/su.exec(spec);
  const isFloat = kind[0] === "f" || /[efg%]/i.test(type);
  const radix = { b: 2, o: 8, x: 16, X: 16 }[type];
  let text = isFloat
    ? floatText(Math.abs(Number(value)), kind, type.toLowerCase(), places && Math.min(places, 99))
    : abs(BigInt(value)).toString(radix);
  let head = (isFloat ? signBit(value) : value < 0) ? "-" : (sign ?? "").replace("-", "");
  if (comma) text = text.replace(/^\d+/, (x) => x.replace(/\B(?=(\d{3})+$)/g, comma));
  if (/[A-Z]/.test(type)) text = text.toUpperCase();
  if (prefixed && radix) head += `0${type}`;
  const gap = Math.max(width - head.length - text.length, 0);
  const pad = (n) => (fill ?? zero ?? " ").repeat(n);
  const where = align ?? (zero ? "=" : ">");
  const before = { ">": gap, "^": gap >> 1 }[where] ?? 0;
  return where === "=" ? head + pad(gap) + text : pad(before) + head + text + pad(gap - before);
}

function floatText(x, kind, type, places) {
  if (type === "%") return `${floatText(x * 100, kind, "f", places)}%`;
  if (!Number.isFinite(x)) return x ? "inf" : "nan";
  if (type === "f") return rounded(x, "toFixed", places ?? 6);
  if (type === "e") return rounded(x, "toExponential", places ?? 6);
  let digits = places ?? (type ? 6 : 1);
  const isShortest = !type && places === undefined;
  const back = kind === "f32" ? Math.fround : Number;
  while (isShortest && digits < 17 && back(x.toPrecision(digits)) !== x) digits++;
  const [mantissa, exponent] = rounded(x, "toExponential", Math.max(digits, 1) - 1).split("e");
  const trimmed = (text) => text.replace(/\.0*$|(\..*?)0+$/, "$1");
  const limit = isShortest ? 16 : Math.max(digits, 1) - !type;
  if (exponent < -4 || exponent >= limit) return `${trimmed(mantissa)}e${exponent}`;
  return String(Number(`${mantissa}e${exponent}`)).replace(/^\d+$/, type ? "$&" : "$&.0");
}

/** JavaScript rounds a tie up, and Python to the even digit. */
function rounded(x, method, places) {
  if (method === "toFixed" && x >= 1e21) return BigInt(x) + (0).toFixed(places).slice(1);
  const tie = x[method](100).match(`^(\\d+\\.\\d{${places}})50*(e.*)?$`);
  const isEven = tie && /[02468]\.?$/.test(tie[1]);
  const text = isEven ? tie[1].replace(/\.$/, "") + (tie[2] ?? "") : x[method](places);
  return text.replace(/(e.)(\d)$/, "$10$2");
}
