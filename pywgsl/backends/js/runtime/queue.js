// The device's side: pooled buffers, pipelines, batches of commands, and errors.
import { error, raise } from "./python.js";
import { ALIGNMENT, ceilTo } from "./views.js";

// WebGPU's flags, which Node has no globals for.
const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, INDIRECT] = [1, 4, 8, 64, 128, 256];
const ACCESS = { read: "read-only-storage", read_write: "storage" };
const [BATCH, BATCHES_AHEAD, POOL_BYTES, POOL_BUFFERS, REPORT_BYTES] = [256, 16, 2 ** 28, 1024, 4096];
const SCOPES = ["internal", "validation", "out-of-memory"];

export class Queue {
  stats = { buffers: 0, bytes: 0, pooledBuffers: 0, pooledBytes: 0, pipelines: 0, submits: 0 };
  busy = 0;
  #last = Promise.resolve();
  #pool = new Map();
  #commands = [];
  #trash = [];
  #programs = new Map();
  #reporters = [];
  #running = [];
  #checks;
  #failure;
  #ending;
  #timer;
  #report;
  #uniforms;
  #mayReport;
  #isUrgent;

  constructor(device, read) {
    Object.assign(this, { device, read, largestBinding: device.limits.maxStorageBufferBindingSize });
    device.lost.then(({ reason, message }) => (this.#ending ??= `the GPU device was lost (${reason}): ${message}`));
  }

  check() {
    if (this.#ending) raise("DeviceError", this.#ending);
  }

  /** For work that nobody awaits. The next download throws it. */
  fail(reason) {
    this.#failure ??= reason;
  }

  /** Runs `action` after all that was asked for earlier. */
  inTurn(action) {
    this.busy++;
    const result = this.#last.then(async () => {
      try {
        this.check();
        return await action();
      } finally {
        while (this.#running.length > BATCHES_AHEAD) await this.#running.shift();
        if (this.#isUrgent) this.submit();
        this.busy--;
      }
    });
    this.#last = result.catch(() => {});
    return result;
  }

  /** The same for what nobody awaits. It runs at once if nothing is before it. */
  soon(action) {
    if (this.busy) this.inTurn(action).catch((reason) => this.fail(reason));
    else action();
  }

  /** WebGPU would only log an error. The next download throws it. */
  guarded(action) {
    SCOPES.forEach((each) => this.device.pushErrorScope(each));
    try {
      return action();
    } finally {
      const found = SCOPES.map(() =>
        this.device.popErrorScope().then(
          (x) => (this.#failure ??= x),
          () => {},
        ),
      );
      this.#checks = Promise.all([this.#checks, ...found]).then(() => {});
    }
  }

  allocate(bytes, usage = STORAGE | INDIRECT | COPY_SRC | COPY_DST) {
    const most = this.device.limits.maxBufferSize;
    if (bytes > most) raise("DeviceError", `${bytes} bytes are over this device's maxBufferSize of ${most}`);
    const size = Math.min(ceilTo(bytes || 1, Math.max(2 ** Math.floor(Math.log2(bytes) - 2), ALIGNMENT)), most);
    const key = `${usage} ${size}`;
    const pooled = this.#pool.get(key)?.pop();
    if (pooled) this.#count("pooledBuffers", "pooledBytes", size, -1);
    this.#count("buffers", "bytes", size, 1);
    return { buffer: pooled ?? this.guarded(() => this.device.createBuffer({ size, usage })), key, bytes, users: 1 };
  }

  release(memory) {
    const { buffer, key, isShared } = memory;
    if (--memory.users || !key || this.#ending) return;
    this.#count("buffers", "bytes", buffer.size, -1);
    if (isShared) return this.discard(buffer);
    const { pooledBytes, pooledBuffers } = this.stats;
    if (pooledBytes + buffer.size > POOL_BYTES || pooledBuffers >= POOL_BUFFERS) this.emptyPool();
    this.#count("pooledBuffers", "pooledBytes", buffer.size, 1);
    if (!this.#pool.get(key)?.push(buffer)) this.#pool.set(key, [buffer]);
  }

  #count(buffers, bytes, size, sign) {
    this.stats[buffers] += sign;
    this.stats[bytes] += sign * size;
  }

  emptyPool() {
    for (const buffers of this.#pool.values()) buffers.forEach((each) => this.discard(each));
    this.#pool.clear();
    this.stats.pooledBuffers = this.stats.pooledBytes = 0;
  }

  /** Destroys a buffer or a texture, once no command can need it. */
  discard(thing) {
    if (this.#commands.length) this.#trash.push(thing);
    else thing.destroy();
  }

  /** A command has a `program` to launch, or a function to `encode` it. */
  add(command, ...memories) {
    this.#isUrgent ||= memories.some((each) => each.isShared);
    if (this.#commands.push(command) % BATCH === 0) this.submit();
    this.#timer ??= setTimeout(() => ((this.#timer = null), this.submit()));
  }

  copy(source, from, target, to, bytes) {
    const encode = (encoder) => encoder.copyBufferToBuffer(source.buffer, from, target.buffer, to, ceilTo(bytes, 4));
    if (bytes) this.add({ encode }, source, target);
  }

  clear(memory, bytes) {
    if (bytes) this.add({ encode: (encoder) => encoder.clearBuffer(memory.buffer, 0, ceilTo(bytes, 4)) }, memory);
  }

  /** The pipeline for a form of a shader. It is fetched and compiled when it is first asked for. */
  program(form) {
    if (!this.#programs.has(form)) {
      const program = { form, number: form.errors ? this.#reporters.push(form) - 1 : 0 };
      program.ready = this.#compile(program, form).catch((reason) => {
        this.#programs.delete(form);
        program.failure = reason;
      });
      this.#programs.set(form, program);
    }
    return this.#programs.get(form);
  }

  async #compile(program, { file, tables, entryPoint, uniforms, bindings, errors }) {
    const { device } = this;
    const [source, constants] = await Promise.all([this.read(file), tables && this.read(tables)]);
    const types = [...(uniforms ? ["uniform"] : []), ...bindings.map(([, access]) => ACCESS[access])];
    program.extras = [];
    if (tables) {
      program.extras.push(
        this.guarded(() => device.createBuffer({ size: ceilTo(constants.byteLength, 16), usage: STORAGE | COPY_DST })),
      );
      this.#write(program.extras[0], 0, new Uint8Array(constants));
      types.push(ACCESS.read);
    }
    if (errors) {
      program.extras.push(
        (this.#report ??= device.createBuffer({ size: REPORT_BYTES, usage: STORAGE | COPY_SRC | COPY_DST })),
      );
      types.push(ACCESS.read_write);
    }
    const entries = types.map((type, k) => ({ binding: k + !uniforms, visibility: 4, buffer: { type } }));
    device.pushErrorScope("validation");
    program.layout = device.createBindGroupLayout({ entries });
    const layout = device.createPipelineLayout({ bindGroupLayouts: [program.layout] });
    const module = device.createShaderModule({ label: file.name, code: new TextDecoder().decode(source) });
    const made = device.createComputePipelineAsync({ label: entryPoint, layout, compute: { module, entryPoint } });
    const [scope, { value, reason }] = await Promise.allSettled([device.popErrorScope(), made]);
    this.check();
    if (!value) raise("DeviceError", `${file.name} cannot be compiled: ${(scope.value ?? reason).message}`);
    program.pipeline = value;
    this.stats.pipelines++;
  }

  /** Waits until every command can be submitted. Those from a shader that failed on are dropped. */
  async settle() {
    const waiting = this.#commands.filter(({ program }) => program && !program.pipeline);
    for (const program of new Set(waiting.map((each) => each.program))) await program.ready;
    const failed = waiting.find(({ program }) => program.failure);
    if (failed) {
      this.#commands.length = this.#commands.indexOf(failed);
      throw failed.program.failure;
    }
  }

  submit() {
    const { device } = this;
    const waiting = this.#commands.findIndex(({ program }) => program && !program.pipeline);
    const commands = this.#commands.splice(0, waiting < 0 ? Infinity : waiting);
    // Any number may have waited for a shader, and the uniforms of a submit share one buffer.
    for (let k = 0; k < commands.length && !this.#ending; k += BATCH) {
      this.guarded(() => device.queue.submit([this.#encoded(commands.slice(k, k + BATCH))]));
      const done = device.queue.onSubmittedWorkDone().catch(() => {});
      this.#running.push(done);
      done.then(() => (this.#running = this.#running.filter((each) => each !== done)));
      this.stats.submits++;
    }
    if (waiting >= 0) return;
    this.#isUrgent = false;
    this.#trash.splice(0).forEach((each) => each.destroy());
  }

  #encoded(commands) {
    const { device } = this;
    const room = ({ uniforms }) => ceilTo(uniforms?.byteLength ?? 0, ALIGNMENT);
    const bytes = new Uint8Array(commands.reduce((total, each) => total + room(each), ALIGNMENT));
    if (!(this.#uniforms?.size >= bytes.length)) {
      this.#uniforms?.destroy();
      this.#uniforms = device.createBuffer({ size: ceilTo(bytes.length, 2 ** 17), usage: UNIFORM | COPY_DST });
    }
    const encoder = device.createCommandEncoder();
    let [pass, offset] = [null, 0];
    for (const command of commands) {
      const { program, uniforms, bound, workgroups, encode } = command;
      if (encode) {
        pass = pass?.end();
        encode(encoder);
        continue;
      }
      const resources = [...bound, ...program.extras.map((buffer) => ({ buffer }))];
      const entries = resources.map((resource, k) => ({ binding: k + 1, resource }));
      if (uniforms) {
        entries.push({ binding: 0, resource: { buffer: this.#uniforms, offset, size: room(command) } });
        bytes.set(new Uint8Array(uniforms), offset);
        offset += room(command);
      }
      pass ??= encoder.beginComputePass();
      pass.setPipeline(program.pipeline);
      pass.setBindGroup(0, device.createBindGroup({ layout: program.layout, entries }));
      if (Array.isArray(workgroups)) pass.dispatchWorkgroups(...workgroups);
      else pass.dispatchWorkgroupsIndirect(workgroups.memory.buffer, workgroups.offset);
      this.#mayReport ||= Boolean(program.form.errors);
    }
    pass?.end();
    device.queue.writeBuffer(this.#uniforms, 0, bytes);
    return encoder.finish();
  }

  /** All commands have to be settled. */
  upload(memory, bytes) {
    this.submit();
    this.#write(memory.buffer, 0, bytes);
  }

  #write(buffer, offset, bytes) {
    const whole = bytes.length - (bytes.length % 4);
    this.guarded(() => this.device.queue.writeBuffer(buffer, offset, bytes, 0, whole));
    if (whole < bytes.length)
      this.#write(
        buffer,
        whole,
        Uint8Array.from(Array(4), (_, k) => bytes[whole + k]),
      );
  }

  /** Gives an ArrayBuffer, or throws what went wrong on the device before. */
  async download(memory, offset, bytes) {
    await this.settle();
    const stages = [this.allocate(bytes, MAP_READ | COPY_DST)];
    const reports = this.#mayReport || this.#commands.some((each) => each.program?.form.errors);
    if (bytes) this.copy(memory, offset, stages[0], 0, bytes);
    else this.clear(stages[0], 4); // so that mapping it waits for all that came before
    if (reports) {
      stages.push(this.allocate(REPORT_BYTES, MAP_READ | COPY_DST));
      this.copy({ buffer: this.#report }, 0, stages[1], 0, REPORT_BYTES);
      this.clear({ buffer: this.#report }, REPORT_BYTES);
    }
    this.submit();
    this.#mayReport = false;
    try {
      const outcomes = await Promise.allSettled([...stages.map((x) => x.buffer.mapAsync(MAP_READ)), this.#checks]);
      const failure = this.#failure ?? outcomes.find((each) => each.reason)?.reason;
      this.#failure = null;
      if (failure) {
        stages.forEach((each) => (each.isShared = true)); // so that they are not used again
        await new Promise((resolve) => setTimeout(resolve, 100)); // the news of a loss may follow
      }
      this.check();
      if (failure) throw error("DeviceError", failure.message, { cause: failure });
      const report = reports ? new Uint32Array(stages[1].buffer.getMappedRange().slice(0)) : [];
      if (report[0]) throw this.#reporters[report[1]].errors[report[2] - 1](report);
      return stages[0].buffer.getMappedRange().slice(0, bytes);
    } finally {
      for (const stage of stages) {
        if (stage.buffer.mapState === "mapped") stage.buffer.unmap();
        this.release(stage);
      }
    }
  }

  close() {
    this.submit();
    this.emptyPool();
    const extras = [...this.#programs.values()].flatMap((each) => each.extras ?? []);
    for (const buffer of [this.#uniforms, ...extras]) buffer?.destroy();
    this.#ending ??= "this library was destroyed";
  }
}
