// Checks a call's arguments against a kernel's parameters, and lists them as its host code takes them.
import { fit } from "./python.js";
import { View, product, shown } from "./views.js";

class Mismatch {
  constructor(name, wanted, value, reached) {
    Object.assign(this, { name, wanted, value, reached });
  }
}

export function described(value) {
  if (value?.dtype) return `an array of ${value.dtype} with the shape ${shown(value.shape)}`;
  if (Array.isArray(value)) return `a list of ${value.length}`;
  if (Object(value) === value) return `a ${value.constructor?.name ?? "plain object"}`;
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

/** Gives the first of a kernel's signatures that fits, and its inputs. `viewOf` opens an array. */
export function bind(kernel, signatures, args, viewOf) {
  const { parameters } = signatures.reduce((a, b) => (b.parameters.length > a.parameters.length ? b : a));
  const least = Math.min(...signatures.map((x) => x.parameters.findLastIndex((each) => !("default" in each)) + 1));
  if (args.length < least || args.length > parameters.length) {
    const count = least < parameters.length ? `${least} to ${parameters.length}` : least;
    const names = parameters.map((each) => each.name).join(", ");
    throw new TypeError(
      `\`${kernel}\` takes ${count} argument${count === 1 ? "" : "s"} (${names}), not ${args.length}`,
    );
  }
  let nearest = [];
  for (const signature of signatures.filter((each) => each.parameters.length >= args.length)) {
    const call = { inputs: [], reached: 0, viewOf };
    try {
      signature.parameters.forEach((x, k) => take(x, args[k] === undefined ? x.default : args[k], x.name, call));
      return [signature, call.inputs];
    } catch (miss) {
      if (!(miss instanceof Mismatch)) throw miss;
      if (!(miss.reached <= nearest[0]?.reached)) nearest = [];
      if (!(miss.reached < nearest[0]?.reached)) nearest.push(miss);
    }
  }
  const [{ name, value }] = nearest;
  const wanted = [...new Set(nearest.map((each) => each.wanted))].join(" or ");
  const hint = value instanceof Promise ? "; await it" : "";
  throw new TypeError(`\`${name}\` of \`${kernel}\` must be ${wanted}, not ${described(value)}${hint}`);
}

function isConstant(value, constant) {
  if (Object(constant) !== constant) return [constant].includes(value); // which also finds NaN
  const keys = Object.keys(constant);
  return (
    Object(value) === value &&
    Object.keys(value).length === keys.length &&
    keys.every((key) => isConstant(value[key], constant[key]))
  );
}

function take(kind, value, name, call) {
  const need = (holds, wanted) => {
    if (!holds) throw new Mismatch(name, wanted, value, call.reached);
    call.reached++;
  };
  if ("constant" in kind) {
    const text = typeof kind.constant === "number" ? `${kind.constant}` : JSON.stringify(kind.constant);
    return need(isConstant(value, kind.constant), text ?? "left out");
  }
  if (kind.items) {
    const parts = kind.fields && !Array.isArray(value) && value ? kind.fields.map((x) => value[x]) : value;
    need(
      Array.isArray(parts) && parts.length === kind.items.length,
      kind.fields ? `{ ${kind.fields.join(", ")} }` : `a list of ${kind.items.length}`,
    );
    return kind.items.forEach((item, k) =>
      take(item, parts[k], name + (kind.fields ? `.${kind.fields[k]}` : `[${k}]`), call),
    );
  }
  if (kind.dtype) {
    const { dtype, rank, inner = [] } = kind;
    const view = call.viewOf(value, name);
    const axes = [...Array.from(Array(rank), (_, k) => `n${k}`), ...inner];
    const fits =
      view && value.dtype === dtype && view.shape.length === axes.length && `${view.shape.slice(rank)}` === `${inner}`;
    need(fits, `an array of ${dtype} with the shape ${shown(axes)}${view ? "" : ", from `gpu.array`"}`);
    return call.inputs.push(new View(view.memory, view.shape.slice(0, rank), view.itemsize * product(inner)));
  }
  const number = (x, [length, ...shape]) => {
    if (length) {
      need(x?.length === length && typeof x === "object", `a list of ${kind.shape.join(" lists of ")} numbers`);
      return Array.from(x, (each) => number(each, shape));
    }
    if (kind.type === "complex") {
      const { real, imag } = typeof x === "number" ? { real: x, imag: 0 } : (x ?? {});
      need(typeof real === "number" && typeof imag === "number", "a number or { real, imag }");
      return { real, imag };
    }
    if (kind.type === "bool") {
      need([true, false, 0, 1].includes(x), "a boolean");
      return Boolean(x);
    }
    if (kind.type === "f32") {
      need(typeof x === "number", "a number");
      return kind.shape ? Math.fround(x) : x;
    }
    need(Number.isSafeInteger(x) || typeof x === "bigint", "an integer");
    return fit(x, kind.type, `\`${name}\``);
  };
  call.inputs.push(number(value, kind.shape ?? []));
}
