// What a model bot reaches: a scripted model that takes a job's steps in order, and an MCP server that has them as tools.

import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "../agent-model.mjs";
import { STEPS } from "./job.mjs";

const require = createRequire(import.meta.url);
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = createRequire(require.resolve("@modelcontextprotocol/sdk/server/mcp.js"))("zod");

/** Each call takes this long, so that a kill at a random moment can fall within one. */
export const CALL_MS = 20;
const NEVER = new Promise(() => {});

/** Gives the configuration that names both. @param {Map<string, import("./job.mjs").Job>} jobs By their briefs. */
export async function startWorld(t, jobs) {
  const [model, tools] = await Promise.all([startModel(t, (messages) => reply(jobs, messages)), startTools(t, jobs)]);
  return `
    [models.main]
    base_url = "${model.url}"
    model = "scripted"
    [mcp.world]
    url = "${tools}"`;
}

/** The model remembers nothing: it asks for the first step whose result its messages lack. */
async function reply(jobs, messages) {
  const [brief] = JSON.stringify(messages).match(/Job \d+/);
  const results = messages.filter(({ role }) => role === "tool");
  const done = results.filter(({ content }) => /is done for|has confirmed that it ran/.test(content)).length;
  const [job, request] = [jobs.get(brief), `ask ${done + 1}`];
  job.calls.push(request);
  if (!(await job.passes(request, "after the call"))) await NEVER;
  await sleep(CALL_MS);
  return done < STEPS.length ? { name: `world__${STEPS[done]}`, args: { brief } } : `${brief} is done`;
}

async function startTools(t, jobs) {
  const http = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const server = new McpServer({ name: "world", version: "1" });
    for (const step of STEPS) {
      const tool = { inputSchema: { brief: z.string() }, annotations: { readOnlyHint: step !== "send" } };
      server.registerTool(step, tool, async ({ brief }) => {
        const job = jobs.get(brief);
        if (!(await job.passes(step, "after begin"))) await NEVER;
        const text = job.call(step);
        if (!(await job.passes(step, "after the call"))) await NEVER;
        await sleep(CALL_MS);
        return { content: [{ type: "text", text }] };
      });
    }
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  t.after(() => http.close().closeAllConnections());
  return `http://127.0.0.1:${http.address().port}/mcp`;
}
