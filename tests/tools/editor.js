// Microsoft's test client as the editor. `editor.rs` runs it, with the binary in KSCRIPT and a stub's address in TARGET.
const assert = require("node:assert/strict");
const path = require("node:path");
const { test } = require("node:test");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const source = { path: path.resolve("tests/kernels/lanes.c") };
const lanes = { script: "tools/lanes.lua", cwd: path.resolve("tests") };

class Editor extends DebugClient {
  constructor() {
    super(process.env.KSCRIPT, "dap", "kscript");
    this.defaultTimeout = Number(process.env.PATIENCE ?? 60000);
    this.printed = "";
    this.on("output", (event) => (this.printed += event.body.output));
  }

  async ask(command, args) {
    return (await this.customRequest(command, args)).body;
  }

  async open(request, configuration, configure = async () => {}) {
    await this.start();
    const initialized = this.waitForEvent("initialized");
    await this.initializeRequest();
    await Promise.all([this.ask(request, configuration), initialized.then(configure)]);
  }

  // Makes a request that moves the program, and gives the stop's reason, its core and its line.
  async move(command, args = {}) {
    const [event] = await Promise.all([this.waitForEvent("stopped"), this.ask(command, { threadId: this.threadId, ...args })]);
    this.last = event.body;
    this.threadId = event.body.threadId;
    return [event.body.reason, this.threadId - 1, (await this.select(this.threadId)).line];
  }

  async select(threadId, index = 0) {
    this.frame = (await this.ask("stackTrace", { threadId })).stackFrames[index];
    return this.frame;
  }

  evaluate(expression, context = "watch") {
    return this.ask("evaluate", { expression, context, frameId: this.frame.id });
  }

  async children({ variablesReference }, more) {
    const { variables } = await this.ask("variables", { variablesReference, ...more });
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async scope(name) {
    return (await this.ask("scopes", { frameId: this.frame.id })).scopes.find((scope) => scope.name === name);
  }

  async finish() {
    const [exited] = await Promise.all([this.waitForEvent("exited"), this.waitForEvent("terminated"), this.ask("continue", { threadId: 1 })]);
    return exited.body.exitCode;
  }
}

function session(name, work) {
  test(name, { timeout: 120000 }, async () => {
    const editor = new Editor();
    await work(editor).finally(() => editor.stop());
  });
}

session("a kernel on four cores, from its entry to its end", async (editor) => {
  await editor.open("launch", { ...lanes, stopAtEntry: true }, async () => {
    const wanted = [{ line: 21, condition: "range.first == 56" }, { line: 22, logMessage: "{range.first}: {tile[1]} {nothing}", hitCondition: "% 6" }, { line: 900 }];
    const { breakpoints } = await editor.ask("setBreakpoints", { source, breakpoints: wanted });
    assert.deepEqual(breakpoints.map((point) => point.verified), [true, true, false]);
  });
  assert.deepEqual(await editor.move("configurationDone"), ["entry", 0, 17]);
  assert.equal(editor.frame.source.path, source.path);
  assert.deepEqual(await editor.move("continue"), ["breakpoint", 2, 21]);
  assert.match(editor.printed, /^40: 82 <.*nothing.*>\n$/);
  assert.deepEqual((await editor.ask("threads")).threads.map((thread) => thread.name), ["core 0 (waiting)", "core 1 (waiting)", "core 2", "core 3"]);

  const locals = await editor.children(await editor.scope("Locals"));
  assert.deepEqual([locals.round.value, locals.range.value], ["1", "{first = 56, count = 8}"]);
  assert.equal((await editor.children(locals.range)).first.evaluateName, "range.first");
  const tile = await editor.evaluate("tile", "hover");
  assert.deepEqual(Object.values(await editor.children(tile, { start: 6, count: 5 })).map((lane) => lane.value), ["62", "63"]);
  await assert.rejects(editor.evaluate("round++", "hover"), /assigns/);
  assert.equal((await editor.select(1)).line, 25);
  assert.equal((await editor.evaluate("tile[0]")).result, "32");
  const { data } = await editor.ask("readMemory", { memoryReference: tile.memoryReference, offset: 4, count: 4 });
  assert.equal(Buffer.from(data, "base64").readFloatLE(), 57);

  assert.deepEqual(await editor.move("stepIn"), ["step", 2, 11]);
  const changed = await editor.ask("setVariable", { ...(await editor.scope("Locals")), name: "factor", value: "round" }).catch((error) => error);
  assert.match(changed.message, /round/);
  assert.equal((await editor.ask("setVariable", { ...(await editor.scope("Locals")), name: "factor", value: "1 + 2" })).value, "3");
  await editor.move("next");
  assert.deepEqual(await editor.move("next"), ["step", 2, 13]);
  assert.equal((await editor.children((await editor.children(await editor.scope("Locals"))).lanes))["[1]"].value, "171");
  const vectors = await editor.children(await editor.scope("Vector registers"));
  assert.deepEqual([vectors.vl.value, (await editor.children(vectors.v8))["[1]"].value], ["8", "171"]);
  assert.equal((await editor.children(await editor.scope("Registers"), { format: { hex: true } })).a7.value, "0x7004");

  const memoryReference = editor.frame.instructionPointerReference;
  const { instructions } = await editor.ask("disassemble", { memoryReference, instructionOffset: -400, instructionCount: 410 });
  assert.deepEqual([instructions.length, instructions[400].address, instructions[400].line], [410, memoryReference, 13]);
  assert.ok(instructions.some(({ instruction, line }) => instruction.startsWith("vfmul") && line === 12));
  await editor.move("next", { granularity: "instruction" });
  assert.equal(editor.frame.instructionPointerReference, instructions[401].address);
  await editor.move("stepBack", { granularity: "instruction" });
  assert.deepEqual(await editor.move("stepBack"), ["step", 2, 12]);
  assert.deepEqual(await editor.move("stepOut"), ["step", 2, 22]);
  assert.deepEqual(await editor.move("reverseContinue"), ["breakpoint", 2, 21]);

  await editor.ask("setBreakpoints", { source, breakpoints: [] });
  await editor.ask("setFunctionBreakpoints", { breakpoints: [{ name: "scale", hitCondition: "== 3" }] });
  assert.deepEqual(await editor.move("continue"), ["function breakpoint", 3, 11]);
  const { dataId } = await editor.ask("dataBreakpointInfo", { name: "finished" });
  await editor.ask("setDataBreakpoints", { breakpoints: [{ dataId }] });
  assert.deepEqual(await editor.move("continue"), ["data breakpoint", 2, 27]);
  assert.deepEqual(await editor.move("continue"), ["breakpoint", 2, 29]);
  assert.match(editor.printed, /all done\n/);
  assert.equal(await editor.finish(), 0);
});

session("the debug console is Lua and the commands", async (editor) => {
  await editor.open("launch", { ...lanes, stopAtEntry: true });
  await editor.move("configurationDone");
  const input = async (text) => (await editor.evaluate(text, "repl")).result;
  assert.equal(await input("io.write('cores: ') print(#dbg:cores())"), "cores: 4");
  assert.equal(await input("p hasty + 1"), "(int) 1");
  assert.equal(await input("hasty + 2"), "2");
  assert.equal(await input("hasty == 0"), "true");
  assert.equal(await input("1 / 2"), "0.5");
  assert.match(await input("hasty = 9"), /set hasty = 9/);
  await assert.rejects(input("error('mine')"), /mine/);
  assert.deepEqual(await editor.move("evaluate", { expression: "n", context: "repl" }), ["step", 0, 18]);
  assert.deepEqual((await editor.ask("completions", { text: "p rou", column: 6 })).targets, [{ label: "round", length: 3 }]);
});

session("a hit is counted once, and the console's changes reach the editor", async (editor) => {
  const breakpoints = [{ line: 21, hitCondition: "== 2" }, { line: 22, logMessage: "{range.first}" }];
  await editor.open("launch", { ...lanes, seed: 1 }, () => editor.ask("setBreakpoints", { source, breakpoints }));
  assert.deepEqual(await editor.move("configurationDone"), ["breakpoint", 0, 21]);
  assert.match(editor.printed, /`seed` is not used/);
  assert.deepEqual(await editor.move("continue"), ["breakpoint", 2, 29]);
  const printed = editor.printed;
  assert.deepEqual(await editor.move("reverseContinue"), ["breakpoint", 0, 21]);
  assert.equal((await editor.evaluate("round")).result, "1");
  assert.deepEqual(await editor.move("evaluate", { expression: "core 3", context: "repl" }), ["goto", 3, 16]);
  await Promise.all([editor.waitForEvent("breakpoint"), editor.evaluate("delete 1", "repl")]);
  await Promise.all([editor.waitForEvent("continued"), editor.move("evaluate", { expression: "c", context: "repl" })]);
  assert.equal(editor.printed, printed);
});

session("a finding is an exception", async (editor) => {
  await editor.open("launch", { ...lanes, args: ["1"] }, () => editor.ask("setExceptionBreakpoints", { filters: ["findings"] }));
  assert.deepEqual(await editor.move("configurationDone"), ["exception", 0, 19]);
  const { exceptionId, details } = await editor.ask("exceptionInfo", { threadId: 1 });
  assert.equal(exceptionId, "dma-race");
  assert.match(details.stackTrace, /lanes.c:22/);
});

session("a kernel that hangs takes requests and a pause", async (editor) => {
  await editor.open("launch", { program: "tests/kernels/crew.elf", cores: 4, checks: false, environment: [{ name: "A", value: "b" }] });
  assert.deepEqual(await editor.move("configurationDone"), ["breakpoint", 0, 41]);
  await editor.ask("continue", { threadId: 1 });
  assert.equal((await editor.ask("threads")).threads.length, 4);
  assert.equal((await editor.move("pause"))[0], "pause");
  const breakpoints = [{ instructionReference: (await editor.select(2)).instructionPointerReference }];
  await editor.ask("continue", { threadId: 1 });
  assert.deepEqual(await editor.move("setInstructionBreakpoints", { breakpoints }), ["instruction breakpoint", 1, 17]);
});

session("an attached target", async (editor) => {
  const crew = { path: path.resolve("tests/kernels/crew.c") };
  await editor.open("attach", { target: process.env.TARGET, program: "tests/kernels/crew.elf" }, () =>
    editor.ask("setBreakpoints", { source: crew, breakpoints: [{ line: 26, condition: "result == 49" }] }));
  assert.equal((await editor.move("configurationDone"))[0], "entry");
  assert.deepEqual(await editor.move("continue"), ["breakpoint", 0, 26]);
  assert.equal((await editor.evaluate("*sample")).result, "{index = 7, weight = 3.5}");
  await assert.rejects(editor.ask("stepBack", { threadId: 1 }), /needs the simulator/);
});
