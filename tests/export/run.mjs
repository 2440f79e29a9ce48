// Runs the job that node.py sends. WebGPU's globals are left unset, as a user may leave them.
import { json } from "node:stream/consumers";
import { create } from "../tint/node_modules/webgpu/index.js";
import { decoded, encoded } from "./wire.mjs";

const { folder, body, args } = await json(process.stdin);
const instance = (globalThis.keptAlive = create([]));
const requestDevice = async (options) => (await instance.requestAdapter()).requestDevice(options);
const { load } = await import(`${folder}/index.js`);
const device = await requestDevice({ requiredFeatures: ["subgroups"] });
const gpu = await load({ device });

/** The name and message of what an action throws or rejects with. */
async function failure(action) {
  try {
    await action();
  } catch (error) {
    return error instanceof Error ? `${error.name}: ${error.message}` : `no Error: ${error}`;
  }
}

const scope = { gpu, kernels: gpu.kernels, args: decoded(args, gpu), load, device, requestDevice, failure, folder };
const action = new (async () => {}).constructor(...Object.keys(scope), body);
const text = JSON.stringify(await encoded(await action(...Object.values(scope))));
process.stdout.write(`\0${text}`, () => process.exit(0));
