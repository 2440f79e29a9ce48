// Reads a JSON list of shaders, and prints a list with the error of translating each to MSL, or "".
import { json } from "node:stream/consumers";
import { translate } from "naga-wasm";

const errors = [];
for (const code of await json(process.stdin)) {
  const source = code.replace("enable subgroups;", ""); // which wgpu's dialect leaves out
  try {
    const msl = translate({ from: "wgsl", to: "msl", source, options: { langVersion: [2, 4] } });
    const missing = code.split("@compute").length - JSON.stringify(msl).split("kernel void").length;
    errors.push(missing ? `${missing} entry points were left out` : "");
  } catch (error) {
    errors.push(String(error.formatted ?? error.message ?? error));
  }
}
process.stdout.write(JSON.stringify(errors));
