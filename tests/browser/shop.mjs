// A shop's support bots: a scripted model in each wire format, and an MCP server whose tools it calls.

import { json } from "node:stream/consumers";
import { eventually, Server, site } from "./support.mjs";

export const INSTRUCTIONS = "You answer for the shop. Be brief. Never promise a refund.";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const ORDER = { type: "object", properties: { order: { type: "string" } } };
const TOOLS = [
  { name: "lookup", description: "Finds an order", inputSchema: ORDER, annotations: { readOnlyHint: true } },
  { name: "refund", description: "Refunds an order", inputSchema: ORDER },
];

function callTool({ name, arguments: { order } }) {
  const isError = order === "0";
  const text = isError ? "The order database timed out" : name === "lookup" ? "status: lost_in_depot" : "refunded";
  const photos = order === "7" ? [{ type: "image", mimeType: "image/png", data: PIXEL }] : [];
  return { content: [{ type: "text", text }, ...photos], isError };
}

async function serveTools(request, response) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method, params } = await json(request);
  if (id === undefined) return response.writeHead(202).end();
  const results = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "orders", version: "1" },
    }),
    "tools/list": () => ({ tools: TOOLS }),
    "tools/call": () => callTool(params),
  };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.() ?? {} }));
}

/** It looks an order up, and then says that it is on its way unless it is told that it was delivered or stolen. */
function reply(messages) {
  const last = JSON.stringify(messages.at(-1));
  if (!/"role":"tool"|tool_result|function_call_output/.test(last))
    return { name: "orders__lookup", args: { order: last.match(/order (\d+)/)?.[1] } };
  if (last.includes("stolen")) return { name: "orders__refund", args: { order: "4711" } };
  return { text: last.includes("delivered") ? "It was delivered." : "It is on its way." };
}

async function serveModel(request, response) {
  const body = await json(request);
  const messages = body.messages ?? body.input;
  const { text, name, args } = reply(messages);
  const id = `call_${messages.length}`;
  const anthropic = {
    type: "message",
    role: "assistant",
    content: [name ? { type: "tool_use", id, name, input: args } : { type: "text", text }],
    stop_reason: name ? "tool_use" : "end_turn",
    usage: { input_tokens: 1000, output_tokens: 200 },
  };
  const calls = name && [{ id, type: "function", function: { name, arguments: JSON.stringify(args) } }];
  const openai = {
    choices: [
      {
        index: 0,
        message: { role: "assistant", content: text, tool_calls: calls },
        finish_reason: name ? "tool_calls" : "stop",
      },
    ],
    usage: { prompt_tokens: 1000, completion_tokens: 200 },
  };
  const item = name
    ? { type: "function_call", call_id: id, name, arguments: JSON.stringify(args) }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
  const responses = {
    status: "completed",
    output: [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "sealed" }, item],
    usage: anthropic.usage,
  };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ "/v1/messages": anthropic, "/v1/responses": responses }[request.url] ?? openai));
}

/** Each request costs 0.002 USD. The bots `openai`, `responses` and `anthropic` are alike but for their format, and `support` shows its tools. */
export async function startShop(t, modelSettings = "") {
  const [model, tools] = [await site(t, serveModel), await site(t, serveTools)];
  const priced = `${modelSettings} base_url = "${model}/v1", model = "scripted", price_in = 1, price_out = 5`;
  const bot = `engine = "model", tools = ["orders"], level = "full", instructions = "${INSTRUCTIONS}"`;
  return Server.start(
    t,
    `limits.worker_lease = "1h"
    models.openai = { ${priced} }
    models.responses = { provider = "openai-responses", ${priced} }
    models.anthropic = { provider = "anthropic", ${priced} }
    mcp.orders = { url = "${tools}/mcp" }
    bots.openai = { model = "openai", ${bot} }
    bots.responses = { model = "responses", ${bot} }
    bots.anthropic = { model = "anthropic", ${bot} }
    bots.support = { model = "openai", show_tools = true, ${bot} }
    bots.worker = {}`,
  );
}

/** Sends a message, and gives its root once that has ended. */
export async function answered(server, bot, message, token) {
  const { id } = await server.post(`/v1/bots/${bot}/messages`, message, token);
  await eventually(async () => (await server.get(`/v1/assignments/${id}?wait=5`)).outcome);
  return id;
}

export async function claimWithSteps(server, bot) {
  return (await server.post("/v1/turns/claim", { bots: [bot], steps: true, wait: 30 })).turns[0];
}

/** A worker's step, begun and ended. Gives its id. */
export async function takeStep(server, turn, step, ending) {
  const { id } = await server.inTurn(turn, "steps", { kind: "tool", key: step.name, ...step });
  await server.inTurn(turn, `steps/${id}`, ending);
  return id;
}
