// Reads a JSON list of shaders, and prints a list with Tint's error for each, or "".
import { json } from "node:stream/consumers";
import { create } from "webgpu";

const gpu = create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });
const errors = [];
for (const code of await json(process.stdin)) {
  device.pushErrorScope("validation");
  // Limits are only checked when the pipeline is made.
  const module = device.createShaderModule({ code });
  for (const [, entryPoint] of code.matchAll(/^@compute .*\nfn ([^(]+)/gm)) {
    device.createComputePipeline({ layout: "auto", compute: { module, entryPoint } });
  }
  errors.push((await device.popErrorScope())?.message ?? "");
}
// The use of `gpu` keeps it from being collected while the device still needs it.
process.stdout.write(JSON.stringify(errors), () => process.exit(gpu ? 0 : 1));
