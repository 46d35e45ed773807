// Traces, sent to a collector on loopback and decoded by OpenTelemetry's own Python package.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { startModel } from "./agent-model.mjs";
import { eventually, Server } from "./support.mjs";

const CAPTURE = { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "SPAN_ONLY" };
const MARKERS = ["BRIEF", "SYSTEM", "HANDOFF", "ARGUMENT", "RESULT", "ERROR", "ANSWER"].map((name) => `${name}_MARK`);

const spanId = (id) => createHash("sha256").update(id).digest("hex").slice(0, 16);

/** It answers with `status`, or never if that is null, and keeps the requests that it answered with 200. */
class Collector {
  status = 200;
  attempts = 0;
  taken = [];

  static async start(t) {
    const collector = new Collector();
    const http = createServer(async (request, response) => {
      const body = await buffer(request).catch(() => null);
      collector.attempts += 1;
      if (!body || !collector.status) return;
      if (collector.status !== 200) return response.writeHead(collector.status).end(JSON.stringify(request.headers));
      collector.taken.push({ path: request.url, headers: request.headers, body });
      response.end();
    });
    await once(http.listen(0, "127.0.0.1"), "listening");
    t.after(() => http.close().closeAllConnections());
    const endpoint = `http://127.0.0.1:${http.address().port}`;
    collector.env = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_BSP_SCHEDULE_DELAY: "20" };
    return collector;
  }

  has(text) {
    return this.taken.some(({ body }) => body.includes(text));
  }

  /** Each span once, since one may be sent again after a kill. */
  spans() {
    const input = this.taken.map(({ body }) => `${body.toString("base64")}\n`).join("");
    const decoder = fileURLToPath(new URL("traces/decode.py", import.meta.url));
    const decoded = execFileSync(process.env.PYTHON ?? "python3", [decoder], { input, maxBuffer: 1 << 28 });
    const spans = new Map();
    for (const span of JSON.parse(decoded)) {
      assert.deepEqual(span, spans.get(span.id) ?? span);
      spans.set(span.id, span);
    }
    return [...spans.values()];
  }

  /** The spans, once that of this root has come. */
  spansThrough(root) {
    return eventually(() => {
      const spans = this.has(root) ? this.spans() : [];
      return spans.some(({ id }) => id === spanId(root)) && spans;
    });
  }

  async awaitAttempts(more) {
    const wanted = this.attempts + more;
    await eventually(() => this.attempts >= wanted);
  }
}

/** The spans beneath `parent`, in the order in which they came. */
function outline(spans, parent = "") {
  return spans
    .filter((span) => span.parent === parent)
    .flatMap(({ id, name, attributes }) => [
      attributes["error.type"] ? `${name}: ${attributes["error.type"]}` : name,
      ...outline(spans, id).map((line) => `  ${line}`),
    ]);
}

/** A model bot hands work to a worker, and reports. */
async function startTeam(t, env) {
  const handOff = { name: "coordinate_bots", args: { bot_ids: ["clerk"], message: "HANDOFF_MARK" } };
  const model = await startModel(t, (messages) => (messages.length === 2 ? handOff : "ANSWER_MARK"));
  const config = `models.main = { base_url = "${model.url}", model = "scripted" }
    bots.lead = { engine = "model", model = "main", instructions = "SYSTEM_MARK" }
    bots.clerk = {}`;
  return Server.start(t, config, env);
}

async function claimWithSteps(server) {
  return (await server.post("/v1/turns/claim", { bots: ["clerk"], wait: 30, steps: true })).turns[0];
}

async function step(server, turn, name, more, result) {
  const { id } = await server.inTurn(turn, "steps", { key: name, name, kind: "tool", ...more });
  if (result) await server.inTurn(turn, `steps/${id}`, result);
  return id;
}

/** Runs the team's tree, and calls `halfway` after the worker's first step. */
async function runTeam(server, halfway = () => {}) {
  const root = await server.ask("lead", "BRIEF_MARK");
  const turn = await claimWithSteps(server);
  await eventually(async () => (await server.get(`/v1/assignments/${root}`)).status === "waiting");
  const lookup = await step(server, turn, "lookup", { input: { id: "ARGUMENT_MARK" } }, { output: "RESULT_MARK" });
  await halfway();
  await step(server, turn, "mail.send", { outward: true }, { error: "ERROR_MARK", result: "refused" });
  await step(server, turn, "tidy", { kind: "custom" });
  await server.complete(turn, "Done");
  return { root, lookup };
}

async function finishRoot(server) {
  const root = await server.ask("clerk", "Go");
  await server.complete(await server.claim("clerk"), "Done");
  return root;
}

test("a tree that came through a kill is one trace, with no content", async (t) => {
  const collector = await Collector.start(t);
  collector.status = null;
  const server = await startTeam(t, {
    ...collector.env,
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Bearer%20sesame",
    OTEL_SERVICE_NAME: "helpdesk",
  });
  // Nothing has been taken when the server is killed.
  const { root, lookup } = await runTeam(server, async () => {
    await server.kill();
    collector.status = 200;
    await server.boot();
  });

  const spans = await collector.spansThrough(root);
  assert.deepEqual(outline(spans), [
    "invoke_agent lead",
    "  turn lead",
    "    chat scripted",
    "    execute_tool coordinate_bots",
    "    chat scripted",
    "  invoke_agent clerk",
    "    turn clerk",
    "      execute_tool lookup",
    "      execute_tool mail.send: tool_error",
    "      tidy: interrupted",
    "  turn lead",
    "    chat scripted",
  ]);
  assert.equal(spans.length, 12);
  assert.equal(new Set(spans.map(({ trace }) => trace)).size, 1);
  for (const { start, end, parent, failed, attributes, resource } of spans) {
    const above = spans.find(({ id }) => id === parent) ?? { start: Date.now() - 600_000, end: Date.now() };
    assert.ok(above.start <= start && start <= end && end <= above.end);
    assert.equal(failed, "error.type" in attributes);
    assert.equal(resource["service.name"], "helpdesk");
  }
  const chat = spans.find(({ name }) => name === "chat scripted");
  assert.equal(chat.kind, "SPAN_KIND_CLIENT");
  assert.deepEqual(chat.attributes, {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "scripted",
    "gen_ai.agent.name": "lead",
    "gen_ai.conversation.id": (await server.get(`/v1/assignments/${root}`)).assignee.thread_id,
    "gen_ai.usage.input_tokens": 20,
    "gen_ai.usage.output_tokens": 10,
    "wardroom.assignment.id": root,
    "wardroom.step.id": `${root.replace("as_", "sp_")}-1`,
  });
  for (const marker of MARKERS) assert.ok(!collector.has(marker), marker);
  const { path, headers } = collector.taken[0];
  assert.deepEqual(
    [path, headers["content-type"], headers.authorization],
    ["/v1/traces", "application/x-protobuf", "Bearer sesame"],
  );

  const { id: fork } = await server.post(`/v1/steps/${lookup}/fork`, {});
  await server.complete(await claimWithSteps(server), "Done");
  const forked = (await collector.spansThrough(fork)).find(({ id }) => id === spanId(fork));
  assert.deepEqual(forked.links, [{ trace: chat.trace, id: spanId(lookup) }]);
});

test("a turn that is cut in an outward step ends its spans as errors", async (t) => {
  const collector = await Collector.start(t);
  const server = await Server.start(t, 'limits.worker_lease = "2s"\nbots.clerk = {}', collector.env);
  const root = await server.ask("clerk", "Go");
  await step(server, await claimWithSteps(server), "mail.send", { outward: true });
  assert.deepEqual(outline(await collector.spansThrough(root)), [
    "invoke_agent clerk: interrupted",
    "  turn clerk: lease_lapsed",
    "    execute_tool mail.send: uncertain",
  ]);
});

test("the standard variable adds content", async (t) => {
  const collector = await Collector.start(t);
  const { root } = await runTeam(await startTeam(t, { ...collector.env, ...CAPTURE }));
  const spans = await collector.spansThrough(root);
  for (const marker of MARKERS) assert.ok(collector.has(marker), marker);
  const named = (wanted) => spans.filter(({ name }) => name === wanted);
  assert.equal(named("execute_tool lookup")[0].attributes["gen_ai.tool.call.result"], "RESULT_MARK");
  assert.equal(named("execute_tool mail.send")[0].message, "ERROR_MARK");
  const { attributes } = named("chat scripted")[1];
  assert.match(JSON.parse(attributes["gen_ai.system_instructions"])[0].content, /SYSTEM_MARK$/);
  assert.deepEqual(
    JSON.parse(attributes["gen_ai.input.messages"]).map(({ role, parts }) => `${role} ${parts[0].type}`),
    ["user text", "assistant tool_call", "tool tool_call_response"],
  );
  assert.deepEqual(JSON.parse(attributes["gen_ai.output.messages"]), [
    { role: "assistant", parts: [{ type: "text", content: "ANSWER_MARK" }], finish_reason: "stop" },
  ]);
});

test("a room's steps have spans and never content", async (t) => {
  const collector = await Collector.start(t);
  const model = await startModel(t, null, () => ({ said: "ANSWER_MARK" }));
  const config = `models.main = { base_url = "${model.url}", model = "scripted" }\nrooms.model = "main"`;
  const server = await Server.start(t, config, { ...collector.env, ...CAPTURE });
  await server.post("/v1/rooms", { goal: "Picnic with BRIEF_MARK on Saturday", name: "Ann", seats: 2 });
  const root = await eventually(async () => (await server.get("/v1/roots")).roots.at(-1)?.id);

  assert.ok((await collector.spansThrough(root)).some(({ name }) => name === "chat scripted"));
  const { input } = await server.get(`/v1/steps/${root.replace("as_", "sp_")}-1`);
  assert.match(JSON.stringify(input), /BRIEF_MARK/);
  for (const text of [...MARKERS, "messages"]) assert.ok(!collector.has(text), text);
});

test("work that is handed into a room has no content", async (t) => {
  const collector = await Collector.start(t);
  const server = await Server.start(t, "bots.lead = {}\nbots.clerk = {}", { ...collector.env, ...CAPTURE });
  const { token } = await server.post("/v1/rooms", { goal: "Picnic", name: "Ann", seats: 4, as_me: true });
  for (const bot of ["lead", "clerk"]) await server.post("/v1/room/bots", { bot }, token);
  const room_id = (await server.get("/v1/rooms")).rooms[0].id;
  const root = await server.ask("lead", "Go");
  const lead = await server.claim("lead");
  const handed = await server.inTurn(lead, "tools/coordinate_bots", { bot_ids: ["clerk"], message: "Ask", room_id });
  assert.ok(handed.ok, handed.reason);
  await server.complete(lead, "Handed out");
  const clerk = await claimWithSteps(server);
  await step(server, clerk, "read", {}, { output: "RESULT_MARK" });
  await server.complete(clerk, "ANSWER_MARK");
  await server.complete(await server.claim("lead"), "ANSWER_MARK");

  assert.ok((await collector.spansThrough(root)).some(({ name }) => name === "execute_tool read"));
  for (const marker of MARKERS) assert.ok(!collector.has(marker), marker);
});

test("a backlog waits for a busy collector, a refusal is not repeated, and no key is logged", async (t) => {
  const collector = await Collector.start(t);
  collector.status = 503;
  const env = { ...collector.env, OTEL_EXPORTER_OTLP_HEADERS: "x-key=sesame", WARDROOM_LOG: "wardroom=debug" };
  const server = await Server.start(t, "bots.clerk = {}", { ...env, ...CAPTURE });
  const root = await server.ask("clerk", "Go");
  const turn = await claimWithSteps(server);
  // These make more than one page of events, and more than one request of a page.
  for (let n = 0; n < 600; n++) await step(server, turn, `step ${n}`, {}, { output: "x".repeat(5000) });
  await server.complete(turn, "Done");
  await collector.awaitAttempts(1);
  collector.status = 200;
  assert.equal((await collector.spansThrough(root)).length, 602);
  assert.ok(collector.taken.every(({ body }) => body.length < 1.1 * 2 ** 20));

  collector.status = 401;
  const refused = await finishRoot(server);
  await eventually(() => server.log.includes("spans are dropped: the collector answered 401"));
  collector.status = 200;
  const spans = await collector.spansThrough(await finishRoot(server));
  assert.ok(!spans.some(({ id }) => id === spanId(`${refused.replace("as_", "tn_")}-1`)));
  assert.equal(server.log.match(/spans wait/g).length, 1);
  assert.ok(!server.log.includes("sesame"));
});

test("a stop sends the last spans, and what happens while traces are off is never sent", async (t) => {
  const collector = await Collector.start(t);
  const env = { ...collector.env, OTEL_BSP_SCHEDULE_DELAY: "3600000" };
  const server = await Server.start(t, "bots.clerk = {}", env);
  const roots = [];
  for (const more of [{ OTEL_SDK_DISABLED: "true" }, { OTEL_TRACES_SAMPLER: "always_off" }, {}, {}]) {
    roots.push(await finishRoot(server));
    await server.kill("SIGTERM");
    server.env = { ...env, ...more };
    await server.boot();
  }
  assert.deepEqual(
    roots.map((root) => collector.has(root)),
    [true, false, false, true],
  );
});

test("spans go on after retention has deleted the latest events", async (t) => {
  const collector = await Collector.start(t);
  const server = await Server.start(t, 'bots.clerk = {}\n[retention]\nkeep = "3s"', collector.env);
  await collector.spansThrough(await finishRoot(server));
  await eventually(async () => (await server.get("/v1/roots")).roots.length === 0);
  assert.equal((await collector.spansThrough(await finishRoot(server))).length, 4);
});

test("an unsupported protocol is named, and the server runs without traces", async (t) => {
  const collector = await Collector.start(t);
  const env = { ...collector.env, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc", WARDROOM_LOG: "warn" };
  const server = await Server.start(t, "bots.clerk = {}", env);
  const said = /no traces are sent: OTEL_EXPORTER_OTLP_PROTOCOL is "grpc", and must be http\/protobuf/;
  await assert.rejects(server.command("check"), { code: 1, stderr: said });
  await finishRoot(server);
  await server.kill("SIGTERM");
  assert.match(server.log, said);
  assert.equal(collector.attempts, 0);
});
