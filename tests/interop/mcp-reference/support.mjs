// The programs in this folder, and a model bot that calls an MCP server's tools.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { startModel } from "../agent-model.mjs";
import { eventually, Server } from "../support.mjs";

export const inFolder = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The command that runs the package `@modelcontextprotocol/NAME`. */
export function program(name, ...args) {
  assert.ok(process.env.NODE_CURRENT, "tests/interop/run sets NODE_CURRENT");
  const script = inFolder(`node_modules/@modelcontextprotocol/${name}/dist/index.js`);
  return [process.env.NODE_CURRENT, "--import", inFolder("loopback-only.mjs"), script, ...args];
}

/**
 * Runs one turn of a bot whose `[mcp.ref]` has these `settings`. `plan` takes the names of that server's tools, and gives the
 * calls to make in order, each as `[name, args]`. Gives the `results`, the `tools` offered and the `server`.
 */
export async function runBot(t, settings, plan) {
  const run = { results: [] };
  const model = await startModel(t, (messages, tools) => {
    run.tools = tools.map((tool) => tool.function).filter(({ name }) => name.startsWith("ref__"));
    run.results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
    const next = plan(run.tools.map(({ name }) => name.slice("ref__".length)))[run.results.length];
    return next ? { name: `ref__${next[0]}`, args: next[1] ?? {} } : "That is all.";
  });
  run.server = await Server.start(
    t,
    `models.main = { base_url = "${model.url}", model = "scripted" }
    mcp.ref = { ${settings} }
    bots.user = { engine = "model", model = "main", tools = ["ref"], level = "full" }`,
    { WARDROOM_LOG: "warn" },
  );
  const root = await run.server.ask("user", "Try the tools");
  const { outcome, outcome_detail } = await eventually(async () => {
    const record = await run.server.get(`/v1/assignments/${root}?wait=5`);
    return record.outcome && record;
  });
  assert.equal(outcome, "done", outcome_detail);
  return run;
}
