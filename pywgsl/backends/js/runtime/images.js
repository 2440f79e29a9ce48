// Pictures that go to an array and back to a canvas, without leaving the GPU.
import { View, ceilTo, shown } from "./views.js";

const TEXTURE_USAGE = 1 | 2 | 16; // COPY_SRC, COPY_DST and RENDER_ATTACHMENT

const DRAW = `
@group(0) @binding(0) var<storage, read> words: array<u32>;
override width: u32;
override channels: u32;
override floats: bool;

fn value(k: u32) -> f32 {
    if floats { return saturate(bitcast<f32>(words[k])); }
    return unpack4x8unorm(words[k / 4])[k % 4];
}

@vertex fn corner(@builtin(vertex_index) k: u32) -> @builtin(position) vec4f {
    return vec4f(f32(k / 2) * 4 - 1, f32(k % 2) * 4 - 1, 0, 1);
}

@fragment fn pixel(@builtin(position) at: vec4f) -> @location(0) vec4f {
    let k = (u32(at.y) * width + u32(at.x)) * channels;
    let step = u32(channels > 1);
    let alpha = select(1, value(k + channels - 1), channels == 4);
    return vec4f(value(k), value(k + step), value(k + 2 * step), 1) * alpha;
}`;

function checkSize({ limits }, width, height) {
  if (!(Math.min(width, height) > 0 && Math.max(width, height) <= limits.maxTextureDimension2D)) {
    throw new RangeError(
      `an image needs sides from 1 to ${limits.maxTextureDimension2D} (maxTextureDimension2D), not ${width} by ${height}`,
    );
  }
}

/** Copies the picture at once. Gives its shape, and host code that puts it in an array. */
export function capture(queue, source) {
  const width = source?.videoWidth ?? source?.naturalWidth ?? source?.displayWidth ?? source?.width;
  const height = source?.videoHeight ?? source?.naturalHeight ?? source?.displayHeight ?? source?.height;
  if (width === undefined) throw new TypeError("`fromImage` takes an image, a video, a canvas or a frame");
  checkSize(queue.device, width, height);
  const size = [width, height];
  const texture = queue.guarded(() => {
    const made = queue.device.createTexture({ size, format: "rgba8unorm", usage: TEXTURE_USAGE });
    queue.device.queue.copyExternalImageToTexture({ source }, { texture: made }, size);
    return made;
  });
  const fill = (gpu, target) => {
    const bytesPerRow = ceilTo(4 * width, 256);
    const { memory } = gpu.empty([height, bytesPerRow], 1);
    queue.add({
      encode: (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer: memory.buffer, bytesPerRow }, size),
    });
    queue.discard(texture);
    gpu.restore(target, gpu.packed(new View(memory, size.toReversed(), 4, [bytesPerRow, 4])));
  };
  return [[height, width, 4], fill];
}

const drawers = new WeakMap();

export function draw(queue, view, dtype, canvas) {
  const { device } = queue;
  const [height, width, channels = 1] = view.shape;
  if (!["float32", "uint8"].includes(dtype) || ![2, 3].includes(view.shape.length) || ![1, 3, 4].includes(channels)) {
    throw new TypeError(
      `an image is float32 or uint8, with the shape (h, w), (h, w, 3) or (h, w, 4), not ${dtype} ${shown(view.shape)}`,
    );
  }
  checkSize(device, width, height);
  const context = canvas?.getContext?.("webgpu");
  if (!context) throw new TypeError("`draw` needs a canvas that has no other kind of context");
  const [format, key] = [navigator.gpu.getPreferredCanvasFormat(), `${[width, channels, dtype]}`];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  queue.submit();
  queue.guarded(() => {
    let drawer = drawers.get(canvas);
    if (drawer?.device !== device) context.configure({ device, format, alphaMode: "premultiplied" });
    if (drawer?.device !== device || drawer.key !== key) {
      const module = device.createShaderModule({ code: DRAW });
      const fragment = {
        module,
        targets: [{ format }],
        constants: { width, channels, floats: +(dtype === "float32") },
      };
      drawers.set(
        canvas,
        (drawer = {
          device,
          key,
          pipeline: device.createRenderPipeline({ layout: "auto", vertex: { module }, fragment }),
        }),
      );
    }
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginRenderPass({
      colorAttachments: [{ view: context.getCurrentTexture().createView(), loadOp: "clear", storeOp: "store" }],
    });
    const entries = [{ binding: 0, resource: { buffer: view.memory.buffer, size: ceilTo(view.nbytes, 4) } }];
    pass.setPipeline(drawer.pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: drawer.pipeline.getBindGroupLayout(0), entries }));
    pass.draw(3);
    pass.end();
    device.queue.submit([encoder.finish()]);
  });
}
